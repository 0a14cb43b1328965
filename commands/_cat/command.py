"""Reading the files, and keeping what does not fit as it was when read."""

import contextlib
import itertools
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from ...catalog import EXCERPTER, STORE, Module, Needs, Option, Positional, Request, command
from ...delivery import (
    Budget,
    Capture,
    Excerpter,
    OmittedOutput,
    Output,
    Page,
    Store,
    Style,
    escape_controls,
    plural,
    to_bytes,
    to_text,
)
from ...scopes import OffcutError, UsageError
from .._style import Intent
from .plan import Item, marker, share_out, whole_item
from .sources import Opener, Source

MAX_ITEMS = 100

FileItems = Annotated[
    list[str], Positional("Files; PATH:A-B is lines A to B, and PATH::Class.method a definition", metavar="PATH[:A-B]")
]


class Cat:
    def __init__(self, store: Store, excerpter: Excerpter | None) -> None:
        self._store = store
        self._excerpter = excerpter

    @command(read_only=True, observe_read=True, needs=Needs.FILES)
    def cat(
        self,
        request: Request,
        paths: FileItems,
        numbered: Annotated[bool, Option("Number the lines", "-n")] = False,
        outline: Annotated[bool, Option("List definitions or headings, with their lines")] = False,
        intent: Intent = "",
    ) -> Output:
        """Read files, ranges of their lines or definitions, under one budget that is shared fairly.

        Each file that is cut gets a reference of its own.
        """
        if len(paths) > MAX_ITEMS:
            raise UsageError(f"cat: name 1 to {MAX_ITEMS} files, not {len(paths)}")
        budget, errors = request.budget, ""
        head_size = max(budget.bytes, budget.channel.success_bytes) + budget.channel.filter_reach
        sources: list[Source] = []
        with contextlib.ExitStack() as held:
            opener = Opener(request.cwd, head_size, held, wants_outline=outline, is_raw=budget.raw)
            for name in paths:
                try:
                    sources += opener.open(name)
                except OffcutError as error:
                    errors += escape_controls(f"cat: {name[:200]}: {error}") + "\n"
            if not budget.raw:
                style = Style(excerpter=self._excerpter, intent=intent, numbered=numbered and not outline)
                return self._fitted(sources, errors, max(len(paths), len(sources)) > 1, style, request)
            for data in (data for source in sources for data in _from(source, 0)):
                request.progress(data, "stdout")
            return Output("", errors, 1 if errors else 0)

    def _fitted(self, sources: Sequence[Source], errors: str, headed: bool, style: Style, request: Request) -> Output:
        budget, page, numbered = request.budget, Page(request.budget), style.numbered
        code, failure_class = (1, "error") if errors else (0, "")
        items = [_item(source, headed) for source in sources]
        if all(item.could_fit for item in items):
            whole = [whole_item(page, item, numbered) for item in items]
            if not items or budget.passes("".join(each.text for each in whole), page.passage(errors).text, code):
                for passage in whole:
                    page.write(passage)
                page.write(errors, "stderr")
                return page.output(code, failure_class)
        page.write(_abridged(errors, budget), "stderr")
        sections = share_out(page, items, page.reserve(will_point=True), style)
        for section, item, source in zip(sections, items, sources, strict=False):
            page.write(section.shown)
            if section.room_for_a_view:
                everything = self._keep(_from(source, 0), item.first, request, style._replace(command=item.command))
                everything.show_on(page, section.room_for_a_view)
            elif section.omitted:
                shown = item.text[: section.shown.length]
                rest = self._keep(_from(source, len(to_bytes(shown))), item.first + shown.count("\n"), request)
                page.point(marker(section.omitted, rest, numbered))
        if others := list(zip(items, sources, strict=True))[len(sections) :]:
            rest = self._keep(_joined(others), 0 if headed else items[0].first, request)
            page.point(marker(plural(len(others), "file"), rest, numbered))
        return page.output(code, failure_class)

    def _keep(self, chunks: Iterable[bytes], source_row: int, request: Request, style: Style | None = None) -> Capture:
        description = OmittedOutput(stdout_kind="rows", source_row=source_row)
        label = " ".join(["cat", *request.args])
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, style=style, description=description
        ) as capture:
            for chunk in chunks:
                request.cancellation.raise_if_cancelled()
                capture.write(chunk)
            return capture


def _item(source: Source, headed: bool) -> Item:
    heading = f"==> {escape_controls(source.label)} <==\n" if headed else ""
    command = source.name and shlex.join(["cat", f"./{source.name}"])
    return Item(heading, to_text(source.head), source.first, source.could_fit, command, to_text(source.before))


def _abridged(errors: str, budget: Budget) -> str:
    if budget.cost(errors) <= budget.tokens / 4:
        return errors
    first, count = budget.prefix(errors, budget.tokens / 4 - 12).rpartition("\n")[0], errors.count("\n")
    return f"{first}\ncat: {count} items failed in all\n".lstrip()


def _joined(files: Iterable[tuple[Item, Source]]) -> Iterator[bytes]:
    for item, source in files:
        yield to_bytes(item.heading)
        yield from _from(source, 0)
        yield b"\n" if item.heading else b""


def _from(source: Source, offset: int) -> Iterator[bytes]:
    return itertools.chain([source.head[offset:]], source.rest)


MODULE = Module("cat", service=Cat, requires=[STORE, EXCERPTER], commands=[Cat.cat])
