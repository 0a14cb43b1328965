"""What the hooks share: when to step in, and the excerpt. A leaf, until a text may be too long."""

from __future__ import annotations

from .._setup.limits import EXCERPT_BYTES
from .start import load_site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

_MOST_TOKENS = 3000


class Shortening:
    def __init__(self, max_tokens: int | None, excerpt_bytes: int = EXCERPT_BYTES) -> None:
        self._max_tokens = max_tokens
        self._excerpt_bytes = excerpt_bytes

    def within(self, excerpt_bytes: int) -> Shortening:
        return Shortening(self._max_tokens, excerpt_bytes)

    def is_wanted(self, text: str, client_cuts: bool) -> bool:
        """Only where the client would cut, unless the user has set a budget. A page of ours has had its own."""
        if client_cuts:
            return True
        if not self._max_tokens or len(text.encode(errors="replace")) <= self._max_tokens:
            return False
        load_site()
        from ...delivery import Budget
        from .._core.results import ResultFitter

        return not ResultFitter(None, Budget(self._max_tokens)).passes(text)

    def excerpt(
        self, chunks: Iterable[str | bytes], tool: str, arguments: Mapping[str, object], status: int | None = None
    ) -> str:
        """With its notice. Empty if the client is to keep its own result."""
        load_site()
        from ...delivery import Budget, mend_surrogates
        from .._cli.identity import scope_from_environment
        from .._core.results import ResultFitter
        from .._core.sources import ResultSource

        scope = scope_from_environment("")
        if isinstance(command := arguments.get("command"), str):
            source = ResultSource.of_shell(tool, command, scope, status)
        else:
            source = ResultSource.of_call(tool, arguments, scope)
        budget = Budget(min(self._max_tokens or _MOST_TOKENS, _MOST_TOKENS))
        fitter = ResultFitter(None, Budget(budget.tokens, min(budget.bytes, self._excerpt_bytes)))
        reply = fitter.shorten((mend_surrogates(each) if isinstance(each, str) else each for each in chunks), source)
        return reply.text if reply else ""


def length_in_javascript(text: str) -> int:
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2
