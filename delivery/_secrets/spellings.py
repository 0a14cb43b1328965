"""The ways in which a program may print a value: as it is, or encoded. A leaf, like `signs`."""

from __future__ import annotations

import binascii

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SHORTEST = 6
"""A shorter value would turn up in other words."""
_BASE64_WIDTH = 76
_IN_DOUBLE_QUOTES = '$`"\\'
_IN_A_WORD = _IN_DOUBLE_QUOTES + " !&'()*,;<>?[]^{|}"
_ESCAPED_BY_GO = {ord(character): f"\\u{ord(character):04x}" for character in "&<>"}


def spellings_of(value: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is base64."""
    data = value.encode(errors="surrogateescape")
    lines = [line.strip() for line in value.split("\n")]
    # Of a value with several lines, those that say little would match other text.
    texts = [line for line in lines if len(line) >= 16 and not line.startswith("-----")] if lines[1:] else [value]
    if not value.isalnum() or not value.isascii():
        texts += [*_url_encoded(data), *_escaped(value)]
    yield from ((text, False) for text in texts if len(text) >= SHORTEST)
    for text in _base64_encoded(data):
        if len(text) >= SHORTEST:
            yield from ((text, True), (text.replace("+", "-").replace("/", "_"), True))


def _escaped(value: str) -> Iterator[str]:
    """As shells, Python and JSON quote it. Go's and PHP's JSON escape more, and JSON may be inside JSON."""
    for special in (_IN_DOUBLE_QUOTES, _IN_A_WORD):
        yield "".join(f"\\{character}" if character in special else character for character in value)
    in_json = [value]
    if not value.isascii() or not value.isprintable() or '"' in value or "\\" in value:
        import json  # Not at the top: most values need no escape.

        in_json = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)]
        yield from (json.dumps(text, ensure_ascii=False)[1:-1] for text in in_json)
    yield from (repr(f'{text}"')[1:-2] for text in (value, *in_json))  # With a `"` in it, each `'` is escaped.
    for text in in_json:
        yield from (text, text.translate(_ESCAPED_BY_GO), text.replace("/", "\\/"))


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
