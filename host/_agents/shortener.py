"""How the clients' hooks shorten a result. A leaf, until a text may be too long or have a secret."""

from __future__ import annotations

from ..._base.constants import BYTES_PER_TOKEN
from ..._base.shell_text import commands_in
from .._account.entries import is_offcut, note_whole
from .._settings.masking import has_a_secret, masks
from . import EXCERPT_BYTES, facts_of, load_site
from .budget import CallBudget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from .._core.fitter import ResultFitter

_MOST_TOKENS = 3000


class Shortener:
    """Shortens and masks the result of one call of a tool."""

    def __init__(self, client: str, max_tokens: int | None, tool: str, arguments: Mapping[str, object]) -> None:
        self._client = client
        self._tool = tool
        self._arguments = arguments
        command = arguments.get("command")
        self._command = command if isinstance(command, str) else None
        self._subject = self._command or " ".join(
            [tool, *(f"{name}={_quoted(value)}" for name, value in arguments.items())]
        )
        self._budget = CallBudget(max_tokens, self._subject)

    def should_shorten(self, text: str, client_cuts: bool) -> bool:
        """Only where the client would cut, unless the user has set a budget. A command of ours has had its own."""
        max_tokens = self._budget.max_tokens
        if self._budget.leaves_alone:
            return False
        if client_cuts:
            return True
        if not max_tokens or len(text.encode(errors="replace")) <= max_tokens or self._is_ours:
            return False
        return not self._fitter(max_tokens).passes(text)

    def pass_whole(self, text: str, status: int | None = None) -> str:
        """Note in the account that `text` is not shortened. Gives what `masked` does."""
        settings = self._budget.settings
        if not settings or settings.keep_account:
            note_whole(self._subject, status or 0, len(text))
        return self.masked(text)

    def masked(self, text: str) -> str:
        """`text` with its secrets masked; empty if it has none."""
        settings = self._budget.settings
        if not masks(settings, for_a_model=True) or not has_a_secret(text, settings):
            return ""
        masked = self._fitter(_MOST_TOKENS).masked(text)
        return "" if masked == text else masked

    @property
    def _is_ours(self) -> bool:
        programs = commands_in(self._command or "")
        return bool(programs) and all(is_offcut(words[0]) for words in programs)

    def excerpt(
        self, chunks: Iterable[str | bytes], kept_bytes: int, status: int | None = None, most_bytes: int = EXCERPT_BYTES
    ) -> str:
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
            source = ResultSource.of_call(self._tool, self._arguments, scope)
        else:
            source = ResultSource.of_shell(self._tool, self._command, scope, status)
        fitter = self._fitter(min(self._budget.max_tokens or _MOST_TOKENS, _MOST_TOKENS), most_bytes, kept_bytes)
        reply = fitter.shorten((mend_surrogates(each) if isinstance(each, str) else each for each in chunks), source)
        return reply.text if reply else ""

    def _fitter(self, tokens: int, most_bytes: int | None = None, kept_bytes: int = 0) -> ResultFitter:
        load_site()
        from ...delivery._values.budget import Budget
        from .._account.keeping import listener_for
        from .._core.fitter import standalone_fitter
        from .._core.installation import InstalledExcerpter
        from .._settings.settings import Settings

        settings = self._budget.settings or Settings()
        listener = listener_for(settings, lambda produced, _: facts_of(self._client).ends(produced, kept_bytes))
        size = min(filter(None, (tokens * BYTES_PER_TOKEN, most_bytes)))
        budget = Budget(tokens, size, limited_by=self._budget.limited_by)
        return standalone_fitter(None, budget, excerpter=InstalledExcerpter(), settings=settings, on_completed=listener)


def _quoted(value: object) -> str:
    """Rules read it as shell text, in which a pattern's `|` would begin another program."""
    text = str(value)
    return text if text.isalnum() else "'" + text.replace("'", "") + "'"


def length_in_javascript(text: str) -> int:
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2
