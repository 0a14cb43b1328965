"""The line filter that hides secrets. The rules:

1. Finds that overlap are one secret. Its kind is that of the most certain: a variable's, then a format's.
2. A marker has no space, quote or backslash, so JSON stays JSON and a table keeps its columns.
3. Markers are left alone, since a text may meet the filter twice.
4. Colour codes hide nothing. `grep --color` puts them inside a token, and `jq` between a name and its value.
   Nor does a second layer of shell quoting.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, final

from .assignments import assigned_secrets
from .environment import environment_secrets, fingerprints_of, is_a_fingerprint
from .formats import well_known_tokens
from .found import Secret
from .logins import login_secrets
from .private_keys import private_keys

if TYPE_CHECKING:
    from .._pattern import Pattern

_OPENING = "[masked:"
_MARKER = r"\[masked:[\w-]+:[0-9a-f]{8}\]"
_UNSEEN = r"""\x1b\[[0-9;]*[mK]|'"'"(?=')|'\\'(?=')"""
"""A colour code, or what a shell needs before a quote inside a quoted word."""
_TAG_BYTES = 4


@final
class SecretMasker:
    """A `LineFilter` that puts a marker, such as `[masked:github-token:1a2b3c4d]`, in the place of each secret."""

    takes_many_lines = True

    def __init__(
        self, key: bytes, env: Mapping[str, str], patterns: Sequence[str] = (), remembered: Iterable[str] = ()
    ) -> None:
        """With one `key`, equal secrets get equal markers, and whoever lacks it cannot check a guess against one.

        It also hides the secrets in `env`, those of an earlier masker whose `fingerprints` are `remembered`, and what
        matches `patterns`. Of a pattern that has a group named `secret`, it hides only that.
        """
        self.fingerprints = fingerprints_of(env)
        """Lines by which the secrets in `env` can be known again. Each gives away three characters and a checksum."""
        self._key = key
        self._known = list(dict.fromkeys([*self.fingerprints, *filter(is_a_fingerprint, remembered)]))
        self._patterns = patterns

    def __call__(self, text: str, /) -> list[tuple[int, int, str]]:
        """Give the start, the end and the marker of each secret. Raises `UsageError` if a pattern takes too long."""
        plain = _PlainText(text)
        return [
            (plain.original(start), plain.original(end - 1) + 1, self._marker(kind, plain.text[start:end]))
            for start, end, kind in _merged(_outside_markers(self._finds(plain.text), plain.text))
        ]

    def _finds(self, text: str) -> Iterator[Secret]:
        """The most certain first."""
        yield from environment_secrets(text, self._known)
        yield from well_known_tokens(text)
        for pattern in self._patterns:
            if _first_word(pattern) in text:
                yield from ((start, end, "pattern") for start, end in _compiled(pattern).spans(text, "secret"))
        yield from login_secrets(text)
        yield from assigned_secrets(text, text.replace("\u0130", "I").lower())  # That one would become two.
        yield from private_keys(text)

    def _marker(self, kind: str, secret: str) -> str:
        import hashlib  # Not at the top: output without a secret would pay for it.

        tag = hashlib.blake2s(secret.encode(errors="surrogatepass"), key=self._key[:32], digest_size=_TAG_BYTES)
        return f"{_OPENING}{kind}:{tag.hexdigest()}]"


class _PlainText:
    def __init__(self, text: str) -> None:
        self.text = text
        self._places: list[int] = []
        """Where each code was, in the text without them."""
        self._removed = [0]
        if "\x1b" in text or "'\"'\"'" in text or "'\\''" in text:
            parts = re.split(f"({_UNSEEN})", text)
            self.text = "".join(parts[::2])
            self._places = list(itertools.accumulate(map(len, parts[:-1:2])))
            self._removed += itertools.accumulate(map(len, parts[1::2]))

    def original(self, position: int) -> int:
        return position + self._removed[bisect.bisect_right(self._places, position)]


def _outside_markers(finds: Iterable[Secret], text: str) -> Iterator[Secret]:
    markers = [match.span() for match in re.finditer(_MARKER, text)] if _OPENING in text else []
    for start, end, kind in finds:
        # What a find has beside a marker may be the rest of a secret that only this pass can know.
        for index in range(max(0, bisect.bisect_left(markers, (start, start)) - 1), len(markers)):
            first, last = markers[index]
            if first >= end:
                break
            if last > start:
                yield from [(start, first, kind)] if first > start else []
                start = last
        if start < end:
            yield start, end, kind


def _merged(finds: Iterable[Secret]) -> Iterator[Secret]:
    ranked = sorted((start, rank, end, kind) for rank, (start, end, kind) in enumerate(finds))
    position = 0
    while position < len(ranked):
        start, rank, end, kind = ranked[position]
        while (position := position + 1) < len(ranked) and ranked[position][0] < end:
            _, other_rank, other_end, other_kind = ranked[position]
            end, (rank, kind) = max(end, other_end), min((rank, kind), (other_rank, other_kind))
        yield start, end, kind


def _first_word(pattern: str) -> str:
    """What every match begins with, if that is plain to see. It spares most calls the import of `regex`."""
    word = "".join(itertools.takewhile(lambda character: character.isalnum() or character in "_-", pattern))
    return "" if "|" in pattern else word[:-1]  # A quantifier may follow the last character.


@functools.cache
def _compiled(pattern: str) -> Pattern:
    from .._pattern import Pattern

    return Pattern(pattern)
