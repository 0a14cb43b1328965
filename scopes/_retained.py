"""Whose records a request may see."""

from __future__ import annotations

import re
import time
from typing import final

import attrs

from ._errors import OffcutError, UsageError

_USER = "@user"


class BadToken(OffcutError):
    """A scope token is missing, altered or expired."""

    exit_code = 126
    failure_class = "token"


@final
@attrs.frozen
class Retained:
    """A named set of records. The same name opens the same records, also after a restart."""

    name: str

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"[\w.:-]{1,128}", self.name, re.ASCII):
            raise UsageError(f"bad scope name {self.name!r}: use 1 to 128 ASCII letters, digits and . _ : -")

    @staticmethod
    def user() -> Retained:
        """The OS user's scope, which sees every other."""
        # Made behind the constructor's back, so that no name from outside can ever stand for it.
        scope = object.__new__(Retained)
        object.__setattr__(scope, "name", _USER)
        return scope

    def sees(self, owner: str) -> bool:
        """Whether records of the scope named `owner` may be read, listed and forgotten."""
        return self.name in (_USER, owner)

    def token(self, key: bytes, lifetime: float) -> str:
        """Proof of this scope for a worker to carry, good for `lifetime` seconds."""
        claim = f"{self.name}.{int(time.time() + lifetime)}"
        return f"{claim}.{_signature(key, claim)}"

    @staticmethod
    def from_token(token: str, key: bytes) -> Retained:
        """Give the scope that a token proves. Raises `BadToken` unless `key` made this token and it has not expired."""
        import hmac

        claim, _, signature = token.rpartition(".")
        if not token.isascii() or not hmac.compare_digest(signature, _signature(key, claim)):
            raise BadToken("the scope token is altered, or was made for another launch")
        name, _, expiry = claim.rpartition(".")
        if time.time() >= int(expiry):
            raise BadToken("the scope token has expired")
        return Retained.user() if name == _USER else Retained(name)


def _signature(key: bytes, claim: str) -> str:
    import hmac  # It loads OpenSSL, which a run without tokens has no need of.

    return hmac.digest(key, claim.encode(), "sha256").hex()
