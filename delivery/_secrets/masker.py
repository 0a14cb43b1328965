"""The line filter that hides secrets, and its search for the values of secret variables. The rules:

1. Finds that overlap are one secret. Its kind is that of the most certain: a variable's, then a format's.
2. A marker has no space, quote or backslash, so JSON stays JSON and a table keeps its columns.
3. Markers are left alone, since a text may meet the filter twice.
4. Colour codes hide nothing. `grep --color` puts them inside a token, and `jq` between a name and its value.
   Nor does a second layer of shell quoting, or the NULs of UTF-16. A lone carriage return ends a line.
5. Nothing that is kept on disk lets a guess be checked. So the tag of a secret that could be guessed also depends on
   a key that only this process has.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, final

from .._values.filter import Spelling
from .shapes import login_secrets, private_keys, url_passwords, well_known_tokens
from .signs import HIDING, MARKER, OPENING, SHORTEST, TAG_DIGITS, has_a_telling_part, may_match, spellings_of
from .values import (
    CREDENTIAL,
    Secret,
    is_a_place,
    is_a_stand_in,
    is_an_expression,
    is_secret_literal,
    looks_random,
    secrecy_of,
)

if TYPE_CHECKING:
    from .._values.pattern import Pattern

_EVERYDAY_WORDS = {
    "password",
    "postgres",
    "secret",
    "example",
    "default",
    "disabled",
    "enabled",
    "testing",
    "development",
    "localhost",
    "ollama",
}
_SURELY_GENERATED = 20
_BASE64 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/"
_EDGE_CHARACTERS = 3
"""At each end of a base64 spelling, so many depend on the bytes beside the secret as well."""
# What comes before the name is tested after its first letter, since `re` can then skip ahead to each capital.
_LISTED = r"""([A-Z](?:(?<![^\s:+"'-].)|(?<=\\n.))[A-Z0-9_]{2,80})=(?:\\?["'])?([^\s"'\\]{12,}+)"""
_LONG_WORD = r"[\w+/.~-]{12,}+=*"
_OF_A_SESSION = r"SESSION|[CX]SRF|JWT_?TOKEN|BEARER|ID_TOKEN"

_COLOUR = r"(?:\x1b|\\{1,4}(?:u001[Bb]|x1[Bb]|033))\[[0-9;]*[mK]"
"""Also as JSON and `repr` spell it."""
_UNSEEN = rf"""{_COLOUR}|'"'"(?=')|'\\'(?=')|(?<=\x00[^\x00])\x00|\x00(?=[^\x00]\x00)"""
"""A colour code, what a shell needs before a quote inside a quoted word, or half a character of UTF-16."""
_SHORTEST_UNGUESSABLE = 14
_PLAIN_WORD = r"\W*(?:[A-Za-z]{1,12}|[A-Za-z0-9]{1,7}|[0-9.,/]{1,12})?\W*"


@final
class SecretMasker:
    """A `LineFilter` that puts a marker, such as `[masked:github-token:1a2b3c4d]`, in the place of each secret."""

    takes_many_lines = True

    def __init__(
        self,
        key: bytes | Callable[[], bytes],
        env: Mapping[str, str],
        patterns: Sequence[str] = (),
        *,
        only_certain: bool = False,
    ) -> None:
        """With one `key`, equal secrets get equal markers; one that could be guessed does so only within a process.

        A function is asked for the key when a marker needs it. The masker also hides the secrets in `env`, and what
        matches `patterns`: of one that has a group named `secret`, only that. With `only_certain`, it leaves what
        may be a test's fixture or a session's token, as the default settings do.
        """
        self._key = key
        self._env = env
        self._patterns = patterns
        self._only_certain = only_certain
        self._spellings: list[Spelling] | None = None

    @property
    def spellings(self) -> list[Spelling]:
        """The spellings of the secrets in its environment, and those that it has learnt."""
        if self._spellings is None:
            self._spellings = list(dict.fromkeys(_spellings_in(self._env)))
        return self._spellings

    def learn(self, spellings: Iterable[Spelling]) -> None:
        """Hide these spellings too, from now on."""
        self._spellings = list(dict.fromkeys([*self.spellings, *spellings]))

    def __call__(self, text: str, /) -> list[tuple[int, int, str]]:
        """Give the start, the end and the marker of each secret. Raises `UsageError` if a pattern takes too long."""
        return self._markers(text, self._only_certain, self._tag)

    def redacted(self, command: str) -> str:
        """A command as the store may keep it: whatever may be a secret has a marker whose tag says nothing."""
        for start, end, marker in reversed(self._markers(command, False, lambda secret: "0" * TAG_DIGITS)):
            command = command[:start] + marker + command[end:]
        return command

    def may_begin_a_secret(self, word: str) -> bool:
        """Whether a word that a program is still writing could turn out to be a secret."""
        if not self._only_certain or not re.fullmatch(_PLAIN_WORD, word):
            return True
        letters = re.sub(r"\A\W+", "", word)
        return bool(letters) and any(spelling.text.startswith((word, letters)) for spelling in self.spellings)

    def _markers(self, text: str, only_certain: bool, tag_of: Callable[[str], str]) -> list[tuple[int, int, str]]:
        plain = _PlainText(text)
        return [
            (plain.original(start), plain.original(end - 1) + 1, f"{OPENING}{kind}:{tag_of(plain.text[start:end])}]")
            for start, end, kind in _merged(_outside_markers(self._finds(plain.text, only_certain), plain.text))
        ]

    def _finds(self, text: str, only_certain: bool) -> Iterator[Secret]:
        """Every secret that a finder reports, the most certain first."""
        yield from _known_secrets(text, self.spellings)
        yield from well_known_tokens(text, of_sessions_too=not only_certain)
        for pattern in self._patterns:
            if may_match(pattern, text):
                yield from ((start, end, "pattern") for start, end in _compiled(pattern).spans(text, "secret"))
        yield from url_passwords(text, only_certain)
        yield from _listed_secrets(text)
        if not only_certain:
            from .assignments import assigned_secrets, column_secrets

            lowered = text.replace("\u0130", "I").lower()  # That letter would become two characters.
            yield from login_secrets(text)
            yield from assigned_secrets(text, lowered)
            yield from column_secrets(text, lowered)
        yield from private_keys(text, only_certain)

    def _tag(self, secret: str) -> str:
        import hashlib  # Not at the top: output without a secret would pay for it.

        if not isinstance(self._key, bytes):
            self._key = self._key()
        could_be_guessed = len(secret) < _SHORTEST_UNGUESSABLE or not looks_random(secret)
        data = (_key_of_this_process() if could_be_guessed else b"") + secret.encode(errors="surrogatepass")
        return hashlib.blake2s(data, key=self._key[:32], digest_size=TAG_DIGITS // 2).hexdigest()


@functools.cache
def _key_of_this_process() -> bytes:
    import secrets

    return secrets.token_bytes(16)


class _PlainText:
    """A text without the codes that could hide a secret, and the way back to positions in the original."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._places: list[int] = []
        """Where each code was, in the text without them."""
        self._removed = [0]
        if any(map(text.__contains__, HIDING)):
            parts = re.split(f"({_UNSEEN})", text)
            self.text = "".join(parts[::2]).replace("\0", "\n")  # Any other NUL ends a record, as in `env -0`.
            self._places = list(itertools.accumulate(map(len, parts[:-1:2])))
            self._removed += itertools.accumulate(map(len, parts[1::2]))
        if "\r" in text:
            self.text = re.sub(r"\r(?![\r\n])", "\n", self.text)

    def original(self, position: int) -> int:
        return position + self._removed[bisect.bisect_right(self._places, position)]


def _spellings_in(env: Mapping[str, str]) -> Iterator[Spelling]:
    """The values of variables with a secret's name, and passwords in URLs, as they are and encoded."""
    for name, value in sorted(env.items()):
        values = [value[start:end] for start, end, _ in url_passwords(value, only_certain=True)]
        if has_a_telling_part(name) and _is_secret(name, value.strip()):
            values.append(value.strip())
        for each in values:
            # `AIRFLOW_PASSWORD=airflow` must not hide that word in every path.
            if each.lower() not in (*_EVERYDAY_WORDS, *name.lower().split("_")):
                yield from (Spelling(re.sub(r"[^A-Za-z0-9_]", "_", name), *found) for found in spellings_of(each))


def _known_secrets(text: str, spellings: Iterable[Spelling]) -> Iterator[Secret]:
    for spelling in spellings:
        start = -1
        while (start := text.find(spelling.text, start + 1)) >= 0:
            end = start + len(spelling.text)
            bounds = _with_its_edges(text, start, end) if spelling.is_base64 else (start, end)
            yield *bounds, f"env-{spelling.variable}"


def _listed_secrets(text: str) -> Iterator[Secret]:
    """Variables that another process has, as `env`, `.env` and Docker list them, and their values elsewhere in `text`.

    Only a random value is certain.
    """
    values: set[str] = set()
    for match in re.finditer(_LISTED, text) if "=" in text else ():
        name, value = match[1], match[2].rstrip(",;")
        secrecy = secrecy_of(name) if has_a_telling_part(name) else ""
        is_lasting = not re.search(_OF_A_SESSION, name) and not value.startswith("eyJ")
        is_literal = secrecy and is_secret_literal(value, secrecy) and not is_an_expression(value)
        if is_literal and is_lasting and looks_random(value):
            values.add(value)
            yield match.start(2), match.start(2) + len(value), CREDENTIAL
    if values:
        yield from ((*word.span(), CREDENTIAL) for word in re.finditer(_LONG_WORD, text) if word[0] in values)


def _is_secret(name: str, value: str) -> bool:
    if len(value) < SHORTEST or not (secrecy := secrecy_of(name)):
        return False
    if value.isalnum() and len(value) >= _SURELY_GENERATED:  # Most are, which spares every call compiling patterns.
        return True
    if secrecy == "key" and not name.upper().endswith(("KEY", "AUTH")):
        return is_secret_literal(value, secrecy)
    return not is_a_place(value) and not (is_a_stand_in(value) and value[0] not in "{[(<$%")


def _with_its_edges(text: str, start: int, end: int) -> tuple[int, int]:
    before, after = text[max(0, start - _EDGE_CHARACTERS) : start], text[end : end + _EDGE_CHARACTERS + 2]
    return start - len(before) + len(before.rstrip(_BASE64)), end + len(after) - len(after.lstrip(_BASE64 + "="))


def _outside_markers(finds: Iterable[Secret], text: str) -> Iterator[Secret]:
    markers = [match.span() for match in re.finditer(MARKER, text)] if OPENING in text else []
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


@functools.cache
def _compiled(pattern: str) -> Pattern:
    from .._values.pattern import Pattern

    return Pattern(pattern)
