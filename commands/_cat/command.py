"""Reading the files, and keeping what does not fit as it was when read."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ...catalog import STORE, Definition, Module, Needs, Request, Spec
from ...delivery import Budget, Capture, OmittedOutput, Output, Store, escape_controls, to_bytes, to_text
from ...scopes import OffcutError
from .._arguments import Parser, split_at_dashes
from .plan import CatPlan, Item, Section, rows, share_out
from .sources import Source, open_source

MAX_ITEMS = 100

_PARSER = Parser("cat")
_PARSER.add_argument("-n", dest="numbered", action="store_true")
_PARSER.add_argument("items", nargs="*")


class Cat:
    def __init__(self, store: Store) -> None:
        self._store = store

    def cat(self, request: Request) -> Output:
        words, literal = split_at_dashes(request.args)
        options = _PARSER.parse_intermixed(words)
        names: list[str] = [*options.items, *(literal or ())]
        if not 0 < len(names) <= MAX_ITEMS:
            _PARSER.error(f"name 1 to {MAX_ITEMS} files")
        budget, errors = request.budget, ""
        sources: list[Source] = []
        with contextlib.ExitStack() as held:
            for name in names:
                try:
                    sources.append(
                        open_source(name, request.cwd, max(budget.bytes, budget.framing.success_bytes), held)
                    )
                except OffcutError as error:
                    errors += escape_controls(f"cat: {name[:200]}: {error}") + "\n"
            if not budget.raw:
                return self._fitted(sources, errors, len(names) > 1, options.numbered, request)
            for data in (data for source in sources for data in _from(source, 0)):
                request.progress(data, "stdout")
            return Output("", errors, int(bool(errors)))

    def _fitted(self, sources: Sequence[Source], errors: str, headed: bool, numbered: bool, request: Request) -> Output:
        budget, code = request.budget, int(bool(errors))
        items = [
            Item(f"==> {escape_controls(s.label)} <==\n" * headed, to_text(s.head), s.first, s.is_whole)
            for s in sources
        ]
        if all(item.is_whole for item in items):
            whole = "".join(item.heading + rows(item.text, item.first, numbered) for item in items)
            if not items or budget.passes(whole, errors, code):
                return Output(whole, errors, code, "error" * code)
        errors = _abridged(errors, budget)
        sections = share_out(items, budget, budget.room(references=1) - budget.cost(errors), numbered)
        for index, (section, item) in enumerate(zip(sections, items, strict=False)):
            if section.omitted:
                shown = item.text[: section.taken]
                rest = _from(sources[index], len(to_bytes(shown)))
                sections[index] = section._replace(payload=self._keep(rest, item.first + shown.count("\n"), request))
        if others := list(zip(items, sources, strict=True))[len(sections) :]:
            payload = self._keep(_joined(others), 0 if headed else items[0].first, request)
            sections.append(Section("", 0, f"{len(others)} file{'s' * (len(others) > 1)}", payload))
        return Output(delivery=CatPlan(sections, errors, budget, numbered))

    def _keep(self, chunks: Iterable[bytes], source_row: int, request: Request) -> Capture:
        description = OmittedOutput(stdout_kind="rows", source_row=source_row)
        command = " ".join(["cat", *request.args])
        with self._store.capture(
            request.scope, request.budget, command=command, cwd=request.cwd, description=description
        ) as capture:
            for chunk in chunks:
                request.cancellation.raise_if_cancelled()
                capture.write(chunk)
            return capture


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


MODULE = Module(
    "cat",
    service=Cat,
    requires=[STORE],
    commands=[
        Definition(
            Spec("cat", "Read files, or ranges of their lines, under one budget that is shared fairly"),
            Cat.cat,
            usage="[-n] PATH[:A-B]...\n  -n   number the lines\n\nEach file that is cut gets a reference of its own.",
            read_only=True,
            observe_read=True,
            needs=Needs.FILES,
            host_options=True,
        )
    ],
)
