"""The values of secret-named environment variables, also where a program has encoded them.

Each is known by a fingerprint, which may be kept where the value may not: stored output is often read by a process
that lacks the variable.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterable, Iterator, Mapping

from .found import Secret
from .logins import login_secrets
from .names import TELLING_PARTS, secrecy_of
from .values import is_a_place, is_a_stand_in, is_secret_literal

_SHORTEST = 6
"""A shorter value would turn up in other words."""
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
}
_SURELY_GENERATED = 20
_CHARACTERS_KEPT = 3
_BASE64_WIDTH = 76
_BASE64 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/"
_EDGE_CHARACTERS = 3
"""At each end of a base64 spelling, so many depend on the bytes beside the secret as well."""


def fingerprints_of(env: Mapping[str, str]) -> list[str]:
    """For each spelling of each secret: its variable, form, length, checksum and first three characters."""
    found = (
        f"{name} {form} {len(spelling)} {_checksum(spelling)} {spelling[:_CHARACTERS_KEPT]}"
        for name, value in _secrets_in(env)
        for form, spelling in _spellings(value)
    )
    return list(dict.fromkeys(found))


def environment_secrets(text: str, fingerprints: Iterable[str]) -> Iterator[Secret]:
    for fingerprint in fingerprints:
        name, form, length, checksum, beginning = fingerprint.split(" ", 4)
        start = -1
        while (start := text.find(beginning, start + 1)) >= 0:
            end = start + int(length)
            if _checksum(text[start:end]) == checksum:
                yield *(_with_its_edges(text, start, end) if form == "base64" else (start, end)), f"env-{name}"


def is_a_fingerprint(line: str) -> bool:
    return bool(re.fullmatch(r"\w+ \w+ [0-9]{1,7} [0-9a-f]{8} .{3}", line))


def _secrets_in(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in sorted(env.items()):
        values = [value[start:end] for start, end, _ in login_secrets(value)] if "@" in value else []
        if any(map(name.lower().__contains__, TELLING_PARTS)) and _is_secret(name, value.strip()):
            values.append(value.strip())
        for each in values:
            if each.lower() not in _EVERYDAY_WORDS:
                yield re.sub(r"[^A-Za-z0-9_]", "_", name), each


def _is_secret(name: str, value: str) -> bool:
    if len(value) < _SHORTEST or not (secrecy := secrecy_of(name)):
        return False
    if value.isalnum() and len(value) >= _SURELY_GENERATED:  # Most are, which spares every call compiling patterns.
        return True
    if secrecy == "key" and not name.upper().endswith(("KEY", "AUTH")):
        return is_secret_literal(value, secrecy)
    return not is_a_place(value) and not (is_a_stand_in(value) and value[0] not in "{[(<$%")


def _spellings(value: str) -> Iterator[tuple[str, str]]:
    data = value.encode(errors="surrogateescape")
    lines = [line.strip() for line in value.split("\n")]
    # Of a value with several lines, those that say little would match other text.
    texts = [line for line in lines if len(line) >= 16 and not line.startswith("-----")] if lines[1:] else [value]
    if not value.isalnum() or not value.isascii():
        texts += [*_url_encoded(data), *_json_escaped(value)]
    yield from (("text", text) for text in texts if len(text) >= _SHORTEST)
    for text in _base64_encoded(data):
        if len(text) >= _SHORTEST:
            yield from (("base64", text), ("base64", text.replace("+", "-").replace("/", "_")))


def _json_escaped(value: str) -> Iterator[str]:
    if not value.isascii() or not value.isprintable() or '"' in value or "\\" in value:
        import json  # Not at the top: most values need no escape.

        yield from (json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))


def _url_encoded(data: bytes) -> Iterator[str]:
    """Encoders differ in what they leave as it is, in how they spell a space, and in the case of their digits."""
    for spared in ("-_.~", "-_.~/", "-_.~!*'()", "-_.*"):
        for escape in ("%{:02X}", "%{:02x}"):
            is_spared = (byte < 0x80 and (chr(byte).isalnum() or chr(byte) in spared) for byte in data)
            text = "".join(
                chr(byte) if keep else escape.format(byte) for byte, keep in zip(data, is_spared, strict=True)
            )
            yield from (text, text.replace("%20", "+"))


def _base64_encoded(data: bytes) -> Iterator[str]:
    """What is sure to be in the base64 of any text that holds `data`. That depends on its offset there."""
    for offset in range(3):
        text = binascii.b2a_base64(bytes(offset) + data, newline=False).decode()
        sure = text[-(-offset * 4 // 3) : (offset + len(data)) * 4 // 3]
        yield sure
        if not offset and len(sure) > _BASE64_WIDTH:  # The `base64` program folds its lines.
            yield from (sure[start : start + _BASE64_WIDTH] for start in range(0, len(sure), _BASE64_WIDTH))


def _with_its_edges(text: str, start: int, end: int) -> tuple[int, int]:
    before, after = text[max(0, start - _EDGE_CHARACTERS) : start], text[end : end + _EDGE_CHARACTERS + 2]
    return start - len(before) + len(before.rstrip(_BASE64)), end + len(after) - len(after.lstrip(_BASE64 + "="))


def _checksum(text: str) -> str:
    return f"{binascii.crc32(text.encode(errors='surrogatepass')):08x}"
