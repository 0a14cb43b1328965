"""Finding the tokens that have a shape of their own."""

import re
from collections.abc import Iterator

from .formats import MARKED, PREFIXED, PREFIXED_OF_A_SESSION
from .found import Secret, looks_random

_LONG_WORD = r"[A-Za-z0-9_./+-]{14,}+"
_SHORT_TEXT = 10_000
_REACH_OF_A_MARK = 200
_IN_A_SIGNED_URL = ("X-Amz-Credential=", "AWSAccessKeyId=")
"""Such a link has only the key's name, and is meant to be passed on."""
_COMMON_BEGINNINGS = ("api-key", "facebook-token", "crates-token", "mailgun-key")
"""Ordinary names begin as these do, so the rest must look random."""


def well_known_tokens(text: str, of_sessions_too: bool) -> Iterator[Secret]:
    """Where two formats fit, the more particular comes first."""
    # So many prefixes are looked for far sooner among the distinct long words than in all of a long log.
    words = " ".join(set(re.findall(_LONG_WORD, text))) if len(text) > _SHORT_TEXT else text
    for kind, prefixes, rest in PREFIXED + PREFIXED_OF_A_SESSION if of_sessions_too else PREFIXED:
        for prefix in filter(words.__contains__, prefixes.split()):
            for match in re.finditer(f"{re.escape(prefix)}{rest}(?![A-Za-z0-9])", text):
                if not of_sessions_too and text.endswith(_IN_A_SIGNED_URL, 0, match.start()):
                    continue
                if _begins_a_word(text, match.start()) and (kind not in _COMMON_BEGINNINGS or looks_random(match[0])):
                    yield *match.span(), kind
    for kind, mark, pattern in MARKED:
        position = 0
        while (position := text.find(mark, position)) >= 0:
            start, end = max(0, position - _REACH_OF_A_MARK), position + 2 * _REACH_OF_A_MARK
            yield from ((*match.span(1), kind) for match in re.compile(pattern).finditer(text, start, end))
            position += _REACH_OF_A_MARK  # The marks up to there have been covered.


def _begins_a_word(text: str, position: int) -> bool:
    r"""An escape such as `\n`, `\u0000` or `%3D` ends the word before it."""
    return bool(re.search(r"(?:\A|[^A-Za-z0-9]|\\.|\\x..|\\u....|%..)\Z", text[max(0, position - 6) : position]))
