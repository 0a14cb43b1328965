"""Whose records a request may read, and whose it may delete.

A scope's name tells its descent. `chat,review` is a child of `chat`, and `chat,~retry` is a fork of it. The rules:

1. A scope may read and delete its own records, and those of its children, their children, and so on.
2. It may read those of its parent, the parent's parent, and so on.
3. A fork begins a line of its own. That line may also read what the origin could read at the moment of the fork.
4. The user's scope may read and delete everything.
5. An unnamed scope finds only its own records. But whoever gives it a reference gives it that record too.
"""

from __future__ import annotations

import math
import os
import time
from typing import final

from .._base.errors import OffcutError, UsageError
from .._base.frozen import Frozen, field

_USER = "@user"
_UNNAMED = "*"
"""Begins the name of an unnamed scope. No encoded ID has it."""
_CHILD, _FORK = ",", ",~"
_MOMENT_SEPARATOR = "="
_LONGEST_ID = 128
_MOST_GENERATIONS = 16


class BadToken(OffcutError):
    """A scope token is missing, altered or expired."""

    exit_code = 126
    failure_class = "token"


def _encode(identifier: str) -> str:
    """Encode any text in characters that have no meaning in a name or a token. Different texts stay different."""
    if not identifier:
        raise UsageError("bad scope name '': it is empty")
    from urllib.parse import quote  # Not at the top: the user's own scope needs no name encoded.

    encoded = quote(identifier, safe="@+:", errors="surrogatepass").replace("~", "%7E")
    if len(encoded) <= _LONGEST_ID:
        return encoded
    import hashlib  # It loads OpenSSL, which a short name has no need of.

    return f"{encoded[:62]}%%{hashlib.sha256(encoded.encode()).hexdigest()}"


@final
class Retained(Frozen):
    """A named set of records. Any text can name one, and the same text opens the same records after a restart."""

    name: str = field(converter=_encode)
    """What its records give as their owner. Unusual characters are percent-encoded, and a long text is hashed."""
    _moments: tuple[float, ...] = field(default=(), kw_only=True, repr=False)
    """When each fork in its name was made."""

    def _check(self) -> None:
        if self.name == _USER:
            raise UsageError(f"bad scope name {_USER!r}: it is kept for the scope that sees all; use `Retained.user()`")

    @staticmethod
    def user() -> Retained:
        """The OS user's scope, which sees every other."""
        return _scope(_USER, ())

    @staticmethod
    def unnamed() -> Retained:
        """A new scope for a caller who names none. It lists only its own records, and opens any by its reference."""
        return _scope(_UNNAMED + os.urandom(8).hex(), ())

    def holding_a_reference(self) -> Retained:
        """For stores: the scope whose rights it has on a record that it names by its reference."""
        return Retained.user() if self.name.startswith(_UNNAMED) and _CHILD not in self.name else self

    @staticmethod
    def charged_for(owner: str) -> str:
        """For stores: the name of the scope whose size counts the records of the scope named `owner`.

        Unnamed scopes count as the user's. Apart, each that has ended would stay small and outlast a busy one.
        """
        first, separator, descent = owner.partition(_CHILD)
        return _USER + separator + descent if first.startswith(_UNNAMED) else owner

    def child(self, name: str) -> Retained:
        """A sub-agent's scope. It and its ancestors read each other's records, and siblings read none."""
        return self._descendant(_CHILD + _encode(name), self._moments)

    def fork(self, name: str, *, at: float | None = None) -> Retained:
        """A scope that reads what this one could read just now, and nothing later. This one cannot read the fork's.

        `at` gives another moment, in seconds since the epoch, such as that of a fork which was made earlier.
        """
        return self._descendant(_FORK + _encode(name), (*self._moments, time.time() if at is None else float(at)))

    def sees(self, owner: str, ended: float = math.inf) -> bool:
        """Whether it may read and list a record of the scope named `owner`, which was last written at `ended`."""
        if self.may_delete(owner) or _is_within(self.name, owner):
            return True
        if not self._moments or not ended <= self._moments[-1]:
            return False
        origin = _scope(self.name.rpartition(_FORK)[0], self._moments[:-1])
        return origin.sees(owner, ended)

    def may_delete(self, owner: str) -> bool:
        """Whether it may delete the records of the scope named `owner`, and control that scope's sessions."""
        return self.name == _USER or _is_within(owner, self.name)

    def token(self, key: bytes, lifetime: float) -> str:
        """Proof of this scope and its rights for a worker to carry, good for `lifetime` seconds."""
        scope = _MOMENT_SEPARATOR.join([self.name, *map(repr, self._moments)])
        claim = f"{scope}.{int(time.time() + lifetime)}"
        return f"{claim}.{_signature(key, claim)}"

    @staticmethod
    def from_token(token: str, key: bytes) -> Retained:
        """Give the scope that a token proves. Raises `BadToken` unless `key` made this token and it has not expired."""
        import hmac

        claim, _, signature = token.rpartition(".")
        if not token.isascii() or not hmac.compare_digest(signature, _signature(key, claim)):
            raise BadToken("the scope token is altered, or was made for another launch")
        scope, _, expiry = claim.rpartition(".")
        if time.time() >= int(expiry):
            raise BadToken("the scope token has expired")
        name, *moments = scope.split(_MOMENT_SEPARATOR)
        return _scope(name, tuple(map(float, moments)))

    def _descendant(self, step: str, moments: tuple[float, ...]) -> Retained:
        if self.name.count(_CHILD) >= _MOST_GENERATIONS:
            raise UsageError(f"scopes nest at most {_MOST_GENERATIONS} deep, children and forks together")
        return _scope(self.name + step, moments)


def _scope(name: str, moments: tuple[float, ...]) -> Retained:
    """Bypass the constructor, which lets no text from outside stand for the user's scope or a descendant's."""
    scope = object.__new__(Retained)
    object.__setattr__(scope, "name", name)
    object.__setattr__(scope, "_moments", moments)
    return scope


def _is_within(inner: str, outer: str) -> bool:
    """Whether `inner` is `outer`, or descends from it with no fork between them."""
    return inner == outer or (inner.startswith(outer + _CHILD) and _FORK not in inner[len(outer) :])


def _signature(key: bytes, claim: str) -> str:
    import hmac  # It loads OpenSSL, which a run without tokens has no need of.

    return hmac.digest(key, claim.encode(), "sha256").hex()
