"""How the clients' hooks shorten a result. A leaf, until a text may be too long or have a secret."""

from __future__ import annotations

from ..._base.constants import BYTES_PER_TOKEN, MIN_BYTES
from ..._base.shell_text import commands_in
from .._account.entries import is_offcut, note_whole
from .._settings.masking import has_a_secret, masks
from . import EXCERPT_BYTES, facts_of, load_site
from .budget import CallBudget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from io import BufferedReader
    from typing import Any

    from .._core.fitter import ResultFitter

    Block = dict[str, Any]

_MOST_TOKENS = 3000


class Shortener:
    """Shortens and masks the result of one call of a tool."""

    def __init__(
        self, client: str, max_tokens: int | None, tool: str, arguments: Mapping[str, object], failed: bool = False
    ) -> None:
        self._facts = facts_of(client)
        self._tool = tool
        self._arguments = arguments
        self._failed = failed
        command = arguments.get("command") if tool == self._facts.shell_tool else None
        self._command = command if isinstance(command, str) else None
        self._subject = self._command or " ".join(
            [tool, *(f"{name}={_quoted(value)}" for name, value in arguments.items())]
        )
        self._budget = CallBudget(max_tokens, self._subject)
        self.most_bytes = EXCERPT_BYTES
        """A ceiling on the excerpt. A hook lowers it, and the next, if its client would cut that."""
        self.most_lines = EXCERPT_BYTES
        self.read_tool: str | None = None
        """The client's name for the `read` of `offcut mcp`, if notices are to name that and no shell command."""

    def replacement(self, text: str, cut_to: int = 0, status: int | None = None) -> str:
        """An excerpt, or `text` with its secrets masked; empty if the client is to keep its own result.

        `cut_to` is how many bytes of it the client would show, if it would cut it.
        """
        if not self.should_shorten(text, bool(cut_to)):
            return self.pass_whole(text, status)
        return self.excerpt_of(text, cut_to or len(text), status) or self.masked(text)

    def replaced_blocks(self, blocks: Sequence[Block], cut_to: int = 0) -> list[Block] | None:
        """The same for MCP's blocks. An excerpt of all their text takes the first one's place, and media stay."""
        texts = {place: text for place, block in enumerate(blocks) if (text := text_of_block(block)) is not None}
        whole = "\n".join(texts.values())
        if not self.should_shorten(whole, bool(cut_to)):
            self._note_whole(whole, None)
        elif excerpt := self.excerpt_of(whole, cut_to or len(whole)):
            first = min(texts)
            kept = (place for place in range(len(blocks)) if place == first or place not in texts)
            return [_with_text(blocks[place], excerpt) if place == first else blocks[place] for place in kept]
        masked = {place: shown for place, text in texts.items() if (shown := self.masked(text))}
        if not masked:
            return None
        return [_with_text(block, masked[place]) if place in masked else block for place, block in enumerate(blocks)]

    def should_shorten(self, text: str, client_cuts: bool) -> bool:
        """Only where the client would cut, unless the user has set a budget. What Offcut has given has had its own."""
        max_tokens = self._budget.max_tokens
        if self._budget.leaves_alone:
            return False
        if client_cuts:
            return True
        if not max_tokens or len(text.encode(errors="replace")) <= max_tokens or self._is_spared(text):
            return False
        return not self._fitter(max_tokens).passes(text)

    def pass_whole(self, text: str, status: int | None = None) -> str:
        """Note in the account that `text` is not shortened. Gives what `masked` does."""
        self._note_whole(text, status)
        return self.masked(text)

    def masked(self, text: str) -> str:
        """`text` with its secrets masked; empty if it has none."""
        settings = self._budget.settings
        if not masks(settings, for_a_model=True) or not has_a_secret(text, settings):
            return ""
        masked = self._fitter(_MOST_TOKENS).masked(text)
        return "" if masked == text else masked

    def excerpt(self, chunks: Iterable[str | bytes], kept_bytes: int, status: int | None = None) -> str:
        """The excerpt with its notice. Empty if the client is to keep its own result, of `kept_bytes` at most."""
        load_site()
        from ..._base.text import mend_surrogates
        from ...scopes._retained import BadToken
        from .._core.fitter import ResultSource
        from .._core.stores import scope_from_environment

        try:
            scope = scope_from_environment("")
        except BadToken:  # Its launch has ended, so nothing could be read again.
            return ""
        if self._command is None:
            source = ResultSource.of_call(self._tool, self._arguments, scope, self._failed)
        else:
            source = ResultSource.of_shell(self._tool, self._command, scope, status)
        tokens = min(self._budget.max_tokens or _MOST_TOKENS, _MOST_TOKENS)
        mended = (mend_surrogates(each) if isinstance(each, str) else each for each in chunks)
        reply = self._fitter(tokens, max(self.most_bytes, MIN_BYTES), kept_bytes).shorten(mended, source)
        return reply.text if reply else ""

    def excerpt_of(self, text: str, kept_bytes: int, status: int | None = None) -> str:
        """The same for one text, and within `most_lines`."""
        excerpt = self.excerpt([text], kept_bytes, status)
        if excerpt.count("\n") < self.most_lines:
            return excerpt
        self.most_bytes = self.most_lines  # No line is shorter than a byte.
        return self.excerpt([text], kept_bytes, status)

    def _note_whole(self, text: str, status: int | None) -> None:
        settings = self._budget.settings
        if not settings or settings.keep_account:
            note_whole(self._subject, status or int(self._failed), len(text))

    def _is_spared(self, text: str) -> bool:
        """Whether a budget must not cut it: we have fitted it already, or the agent may write it back to a file."""
        if self._command is None:
            has_been_proxied = "[offcut]" in text and "(reference=" in text
            return has_been_proxied or any(word in self._tool.lower() for word in ("offcut", "read", "file"))
        programs = commands_in(self._command)
        return bool(programs) and all(is_offcut(words[0]) for words in programs)

    def _fitter(self, tokens: int, most_bytes: int | None = None, kept_bytes: int = 0) -> ResultFitter:
        load_site()
        from ...delivery._values.budget import Budget
        from .._account.keeping import listener_for
        from .._core.fitter import standalone_fitter
        from .._core.installation import InstalledExcerpter, has_sdk
        from .._settings.settings import Settings

        settings, facts = self._budget.settings or Settings(), self._facts
        listener = listener_for(settings, lambda produced, _: facts.ends(produced, kept_bytes))
        size = min(filter(None, (tokens * BYTES_PER_TOKEN, most_bytes)))
        budget = Budget(tokens, size, limited_by=self._budget.limited_by)
        return standalone_fitter(
            self.read_tool if self.read_tool and has_sdk() else None,
            budget,
            excerpter=InstalledExcerpter(),
            settings=settings,
            on_completed=listener,
            remembered_bytes=facts.remembered_bytes,
        )


def text_of_block(block: Block) -> str | None:
    """`None` for media."""
    return block.get("resource", block).get("text")


def _with_text(block: Block, text: str) -> Block:
    return block | ({"resource": _with_text(block["resource"], text)} if "resource" in block else {"text": text})


def chunks_of(file: BufferedReader) -> Iterator[bytes]:
    while chunk := file.read(1 << 20):
        yield chunk


def _quoted(value: object) -> str:
    """Rules read it as shell text, in which a pattern's `|` would begin another program."""
    text = str(value)
    return text if text.isalnum() else "'" + text.replace("'", "") + "'"


def length_in_javascript(text: str) -> int:
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2
