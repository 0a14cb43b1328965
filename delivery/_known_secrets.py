"""The secrets that a call knows by their values, as the store and the commands see them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, final


@final
class Spelling(NamedTuple):
    """One way in which the value of a secret variable may be printed."""

    variable: str
    text: str
    is_base64: bool = False


class KnownSecrets(Protocol):
    """The secrets of one call. `SecretMasker` is the only kind."""

    @property
    def spellings(self) -> Sequence[Spelling]:
        """Those of the call's variables, and those that it has learnt. The store notes where they lie in its output."""
        ...

    def learn(self, spellings: Iterable[Spelling]) -> None:
        """Know these too, from now on."""
        ...

    def redacted(self, command: str) -> str:
        """A command as the store may keep it, with nothing of any secret among its words."""
        ...

    def may_begin_a_secret(self, word: str) -> bool:
        """Whether a word that a program is still writing could turn out to be one."""
        ...

    def __call__(self, text: str, /) -> Iterable[tuple[int, int, str]]:
        """It is a line filter too."""
        ...
