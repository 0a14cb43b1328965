"""The values of secret-named environment variables, also where a program has encoded them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from .._known_secrets import Spelling
from .found import CREDENTIAL, Secret, looks_random
from .logins import url_passwords
from .names import secrecy_of
from .signs import has_a_telling_part
from .spellings import SHORTEST, spellings_of
from .values import is_a_place, is_a_stand_in, is_an_expression, is_secret_literal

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
_LISTED = r"""(?:^|(?<=[\s:+"'-])|(?<=\\n))([A-Z][A-Z0-9_]{2,80})=(?:\\?["'])?([^\s"'\\]{12,}+)"""
_LONG_WORD = r"[\w+/.~-]{12,}+=*"
_OF_A_SESSION = r"SESSION|[CX]SRF|JWT_?TOKEN|BEARER|ID_TOKEN"


def spellings_in(env: Mapping[str, str]) -> Iterator[Spelling]:
    for name, value in sorted(env.items()):
        values = [value[start:end] for start, end, _ in url_passwords(value, only_certain=True)]
        if has_a_telling_part(name) and _is_secret(name, value.strip()):
            values.append(value.strip())
        for each in values:
            # `AIRFLOW_PASSWORD=airflow` must not hide that word in every path.
            if each.lower() not in (*_EVERYDAY_WORDS, *name.lower().split("_")):
                yield from (Spelling(re.sub(r"[^A-Za-z0-9_]", "_", name), *found) for found in spellings_of(each))


def known_secrets(text: str, spellings: Iterable[Spelling]) -> Iterator[Secret]:
    for spelling in spellings:
        start = -1
        while (start := text.find(spelling.text, start + 1)) >= 0:
            end = start + len(spelling.text)
            bounds = _with_its_edges(text, start, end) if spelling.is_base64 else (start, end)
            yield *bounds, f"env-{spelling.variable}"


def listed_secrets(text: str) -> Iterator[Secret]:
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
