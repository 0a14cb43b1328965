"""Fitting text that no command of ours has made: for `Host.fit`, the proxy, the adapters and the clients' hooks.

The rules:

1. A result that fits is left alone, and so is one that Offcut is known to have made. How it reads proves nothing.
2. If no excerpt can be made, or its rest cannot be stored, the result is not shortened.
3. The text of all of a result's blocks shares one budget. Other blocks, such as images, cost nothing.
4. Unless masking is off, a result that has a secret is never left alone. If masking fails, the text is withheld.
5. An owner's rule prevails over the fitter's own budget, and that over the settings' `max_tokens`. A project's rule can
   only tighten it.
"""

from __future__ import annotations

import contextlib
import functools
import io
import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import attrs

from ..._base.constants import DEFAULT_TOKENS, RECORD_NAME
from ..._base.errors import OffcutError, UsageError
from ..._base.frozen import evolve
from ..._base.text import mend_surrogates, to_text
from ...catalog._catalog import Catalog, Entry, ModuleFault
from ...catalog._request import Request
from ...commands._builtin import builtin_modules
from ...delivery._analysis.json import dump_exact_json
from ...delivery._secrets.signs import refusal_for_markers
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_TOOL_RESULT, Channel, ClientLimits
from ...delivery._values.follow_up import Speller
from ...delivery._values.output import OmittedOutput, Output
from ...delivery._values.progress import Progress
from ...delivery._views.style import Excerpter, Style
from ...scopes._cancellation import Cancellation
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import NativeRuntime
from .._settings.masking import masks
from .._settings.rules import Ruling, ruling_for
from .._settings.settings import Settings
from .dispatch import Dispatcher
from .events import CallCompleted
from .installation import find_module, own_name
from .invoke import LazyLoop
from .options import HostOptions
from .prepare import Call, FrontendOptions, budget_under, prepare_call, style_under, with_own_limits, working_folder
from .tools import MAX_TOOL_TOKENS, Tool, ToolReply, ToolSpeller, as_a_reply, reply_to, tool_for, was_a_reply

B = TypeVar("B")

_READ_DESCRIPTION = (
    "Read what was left out of a long tool result, by the reference on its last line: a range of lines, the end, the"
    " lines that match, or a part of JSON. Use it in place of calling that tool again."
)
_LONGEST_PAGE = Budget(MAX_TOOL_TOKENS).bytes
_SHORT_BLOCKS_SHARE = 0.25
_WITHHELD = "[offcut] This text is withheld, since its secrets could not be masked."
_LONGEST_VALUE = 300
_MOST_ARGUMENTS = 20
_READING_WORDS = {"read", "cat", "open", "view", "contents"}
_SEARCHING_WORDS = {"grep", "search", "find"}


class ResultSource(NamedTuple):
    """Where a result came from, which guides the choice of its lines."""

    name: str
    """The tool's."""
    label: str
    """What `offcut list` shows for the record."""
    scope: Retained
    style: Style = Style()
    status: int | None = None
    """The exit status, which only a shell tool has."""

    @staticmethod
    def of_call(name: str, arguments: Mapping[str, object], scope: Retained, failed: bool = False) -> ResultSource:
        """The tool's name and arguments say what the reader is looking for."""
        brief = {key: _in_brief(value) for key, value in list(arguments.items())[:_MOST_ARGUMENTS]}
        label = " ".join([name, *(f"{key}={shlex.quote(value)}" for key, value in brief.items())])
        intent = " ".join([name, *brief.values()])
        style = Style(intent=intent, command=_like_command(name, brief), failed=failed or None)
        return ResultSource(name, mend_surrogates(label), scope, style)

    @staticmethod
    def of_shell(name: str, command: str, scope: Retained, status: int | None) -> ResultSource:
        """The call of a client's shell tool, which is treated as `offcut run -c` would treat it."""
        return ResultSource(name, mend_surrogates(command), scope, Style(command=command), status)


def _in_brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return text[:_LONGEST_VALUE]


def _like_command(name: str, arguments: Mapping[str, str]) -> str:
    """A shell command that would print the same kind of text, by the names that tools commonly use."""

    def argument(pattern: str) -> str:
        return next((value for key, value in arguments.items() if re.fullmatch(pattern, key, re.IGNORECASE)), "")

    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name)}
    if command := argument("command|cmd"):
        return command
    if words & _READING_WORDS and (path := argument(r".*path|file(_?name)?|uri")):
        return shlex.join(["cat", path])
    if words & _SEARCHING_WORDS and (pattern := argument("pattern|regex|query")):
        return shlex.join(["grep", "-e", pattern])
    return "tool"  # No program that suggests a kind. An empty command would give way to the label.


@attrs.frozen
class BlockForm(Generic[B]):
    """How a protocol or a framework keeps text in the blocks of a result."""

    text_of: Callable[[B], str | None]
    """`None` for a block that is not text."""
    with_text: Callable[[B, str], B]
    title_of: Callable[[B], str] = lambda block: ""
    """A line to go before its text when blocks are joined."""


class FittedBlocks(NamedTuple, Generic[B]):
    blocks: list[B]
    reply: ToolReply
    """The excerpt that is among them."""


def standalone_fitter(
    read_tool: str | None,
    budget: Budget | None = None,
    *,
    store: Store | None = None,
    excerpter: Excerpter | None = None,
    on_completed: Callable[[CallCompleted], object] | None = None,
    settings: Settings | None = None,
    remembered_bytes: int = 0,
) -> ResultFitter:
    """For a frontend without a host. `read_tool` is the reader's name for `read`, or `None` if it has a shell."""
    dispatcher = Dispatcher(
        Catalog(builtin_modules("read")),
        NativeRuntime(),
        LazyLoop().portal,
        store=store,
        on_completed=on_completed,
        excerpter=excerpter,
        find_module=find_module,
        settings=settings,
    )
    speller = ToolSpeller(read_tool) if read_tool else Speller(own_name())
    channel = Channel(AS_TOOL_RESULT, ClientLimits(remembered_bytes=remembered_bytes), speller)
    return ResultFitter(dispatcher, channel, budget, read_tool or "")


class ResultFitter:
    """Needs no opening or closing, and is safe to call from many threads at once. Its methods block."""

    def __init__(
        self, dispatcher: Dispatcher, channel: Channel, standing: Budget | None = None, read_name: str = ""
    ) -> None:
        """`standing` is the budget of each result and each page, where no rule gives another."""
        self._dispatcher = dispatcher
        self._settings = settings = dispatcher.settings
        self._channel = channel
        self._standing = standing
        self._read_name = read_name
        usual = standing or Budget(settings.max_tokens or DEFAULT_TOKENS)
        # Another tool's result gets no status line of ours, so it needs no room for one.
        self.budget = usual.on(channel._replace(encoding=channel.encoding._replace(envelope_tokens=0)))
        self.masks_secrets = masks(settings, for_a_model=True)

    def prepare(self, content: Output | Iterable[str | bytes], source: ResultSource, budget: Budget) -> Call:
        """The call that takes a whole `Output`, or any amount of text in chunks, to the reader."""
        style = style_under(self._ruling(source).rule, source.style)
        work = content if isinstance(content, Output) else functools.partial(self._capture, content, source)
        frontend = _frontend_options(source.scope, budget.channel, budget)
        return Call(
            source.name, work, frontend, HostOptions(), budget, Cancellation(), style=style, given_subject=source.label
        )

    def could_shorten(self, size: int) -> bool:
        """Whether a result of that many bytes may be over its budget. No token is under a byte."""
        ruled = (rule.max_tokens for rule in self._settings.rules if isinstance(rule.max_tokens, int))
        return size > min([self.budget.tokens, *ruled])

    def budget_for(self, source: ResultSource, named: Budget | None = None) -> Budget:
        """A budget that the caller has `named` for this result prevails over the settings."""
        ruling = self._ruling(source)
        return with_own_limits(ruling, named.on(self.budget.channel)) if named else budget_under(ruling, self.budget)

    def refusal(self, arguments: object) -> str:
        """What to answer in place of calling a tool with these arguments, if they hold a marker."""
        return refusal_for_markers(arguments) if self.masks_secrets else ""

    def masked(self, value: B) -> B:
        """A text or any JSON value, with its secrets masked unless that is turned off."""
        return self.masker()(value)

    def masker(self) -> Callable[[Any], Any]:
        """What `masked` does, for many values in a row. It knows the variables that the process has now."""
        channel = self._dispatcher.with_secrets(
            self.budget, _frontend_options(Retained.user(), self._channel, None)
        ).channel

        def masked(value: object) -> object:
            try:
                return channel.filtered_data(value)
            except Exception as error:
                ModuleFault.logged("", "masking failed", error)
                return _WITHHELD

        return masked

    @functools.cached_property
    def read_tool(self) -> Tool:
        tool = tool_for(self._dispatcher.find("read").command, typed=True)
        fields = tool.input_schema["properties"]
        fields["reference"]["description"] = "As the result gave it"
        del fields["stderr"], fields["timeout"]  # A result has one stream, and each field costs every turn.
        return attrs.evolve(tool, name=self._read_name, description=_READ_DESCRIPTION)

    def read(self, arguments: Mapping[str, Any], scope: Retained) -> ToolReply:
        """Answer a call of `read_tool`."""
        channel = self._channel._replace(client=ClientLimits(max_tokens=None if self._standing else MAX_TOOL_TOKENS))
        frontend = _frontend_options(scope, channel, self._standing)._replace(settings=self._settings)
        call = prepare_call("read", arguments, self._dispatcher.find, lambda _: frontend)
        # `last` or a session's name would lead to what this reader was never given.
        if isinstance(call.work, Entry) and not str(arguments.get("reference")).startswith("oc_"):
            call = call.refused(
                UsageError("give the reference that the result has on its last line; it begins with oc_")
            )
        return reply_to(self._dispatcher.complete(call, io.BytesIO()).result)

    def passes(self, *texts: str, budget: Budget | None = None) -> bool:
        """Whether a result with these texts is to be left alone."""
        if (budget or self.budget).fits(*map(mend_surrogates, texts)):
            return True
        return len(texts) == 1 and len(texts[0]) <= _LONGEST_PAGE and self._is_ours(texts[0])

    def _is_ours(self, text: str) -> bool:
        """Whether this process has given just that text as a reply, or its record has it as its answer."""
        if was_a_reply(text):
            return True
        for reference in re.findall(RECORD_NAME, text.rstrip("\n").rpartition("\n")[2])[:1]:
            with contextlib.suppress(OffcutError):
                answer = self._dispatcher.store.local.open(Retained.user(), reference).answer
                return answer is not None and to_text(b"".join(data for _, data in answer)).strip() == text.strip()
        return False

    def fit(self, text: str, source: ResultSource, budget: Budget | None = None) -> ToolReply | None:
        """An excerpt or the text with its secrets masked, or `None` if it is to be left alone."""
        budget = budget or self.budget_for(source)
        reply = None if self.passes(text, budget=budget) else self.shorten([mend_surrogates(text)], source, budget)
        return reply or self._only_masked(text)

    def fit_json(self, value: object, source: ResultSource, budget: Budget | None = None) -> ToolReply | None:
        """The same for a JSON value. It is stored with line breaks, so that it can be searched and read by lines."""
        compact = dump_exact_json(value, ensure_ascii=False, separators=(",", ":"))
        if self.passes(compact, budget=budget or self.budget_for(source)):
            return self._only_masked(compact)
        source = source._replace(style=source.style._replace(stdout_kind="json"))
        return self.fit(dump_exact_json(value, ensure_ascii=False, indent=1), source, budget)

    def fit_blocks(
        self, blocks: Sequence[B], form: BlockForm[B], source: ResultSource, budget: Budget | None = None
    ) -> FittedBlocks[B] | None:
        """One long block among short ones is fitted in its place. Several are joined, in the place of the first."""
        fitted = self._shortened_blocks(blocks, form, source, budget or self.budget_for(source))
        if not self.masks_secrets:
            return fitted
        shown, reply = fitted or (list(blocks), ToolReply("", 0))
        mask, masked, has_a_secret = self.masker(), list(shown), False
        for place, block in enumerate(shown):
            if (text := form.text_of(block)) and (safe := mask(text)) != text:
                masked[place], has_a_secret = form.with_text(block, safe), True
        return FittedBlocks(masked, reply) if fitted or has_a_secret else None

    def _only_masked(self, text: str) -> ToolReply | None:
        masked = self.masked(text)
        return None if masked == text else ToolReply(masked, 0)

    def _shortened_blocks(
        self, blocks: Sequence[B], form: BlockForm[B], source: ResultSource, budget: Budget
    ) -> FittedBlocks[B] | None:
        texts = {place: text for place, block in enumerate(blocks) if (text := form.text_of(block)) is not None}
        if self.passes(*texts.values(), budget=budget):
            return None
        longest = max(texts, key=lambda place: len(texts[place]))
        others = "".join(text for place, text in texts.items() if place != longest)[: budget.bytes]
        if rest := beside(budget, mend_surrogates(others), _SHORT_BLOCKS_SHARE):
            replaced, text, budget = [longest], texts[longest], rest
        else:
            lines = (line for place, each in texts.items() for line in (form.title_of(blocks[place]), each) if line)
            replaced, text = list(texts), "\n".join(lines)
        if not (reply := self.fit(text, source, budget)):
            return None
        dropped = set(replaced[1:])
        fitted = (
            form.with_text(block, reply.text) if place == replaced[0] else block
            for place, block in enumerate(blocks)
            if place not in dropped
        )
        return FittedBlocks(list(fitted), reply)

    def shorten(
        self, chunks: Iterable[str | bytes], source: ResultSource, budget: Budget | None = None
    ) -> ToolReply | None:
        """An excerpt of any amount of text, or `None` if it fits or something fails."""
        try:
            call = self.prepare(chunks, source, budget or self.budget_for(source))
            result = self._dispatcher.complete(call, io.BytesIO()).result
        except Exception as error:
            ModuleFault.logged("", f"the result of {source.name!r} cannot be shortened", error)
            return None
        return reply_to(result) if result.references else None

    def _capture(self, chunks: Iterable[str | bytes], source: ResultSource, request: Request) -> Output:
        with self._dispatcher.store.capture(
            request.scope,
            request.budget,
            command=source.label,
            cwd=request.cwd,
            style=request.style._replace(excerpter=self._dispatcher.excerpter),
            description=OmittedOutput(stdout_kind=source.style.stdout_kind),
        ) as capture:
            for chunk in chunks:
                capture.write(chunk)
            return capture.output(source.status)

    def _ruling(self, source: ResultSource) -> Ruling:
        standing = self._standing.tokens if self._standing else None
        return ruling_for(self._settings, source.label, standing, standing_prevails=True)


def beside(budget: Budget, text: str, most_share: float) -> Budget | None:
    """What is left of `budget` beside `text`; `None` if that takes more than its share, or leaves no budget."""
    if not text:
        return budget
    cost = budget.cost(text)
    return part_of(budget, 1 - cost / budget.tokens) if cost <= budget.tokens * most_share else None


def part_of(budget: Budget, share: float) -> Budget | None:
    """`None` if that would be less than a budget can be."""
    try:
        return evolve(budget, tokens=int(budget.tokens * share), bytes=int(budget.bytes * share))
    except UsageError:
        return None


def _frontend_options(scope: Retained, channel: Channel, budget: Budget | None) -> FrontendOptions:
    def progress(budget: Budget) -> Progress:
        return Progress()

    return FrontendOptions(scope, working_folder(), channel, progress, budget, as_given=as_a_reply, is_for_a_model=True)
