"""The ways in which a program may print a value: as it is, or encoded. A leaf, like `signs`."""

from __future__ import annotations

import binascii

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SHORTEST = 6
"""A shorter value would turn up in other words."""
_BASE64_WIDTH = 76


def spellings_of(value: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is base64."""
    data = value.encode(errors="surrogateescape")
    lines = [line.strip() for line in value.split("\n")]
    # Of a value with several lines, those that say little would match other text.
    texts = [line for line in lines if len(line) >= 16 and not line.startswith("-----")] if lines[1:] else [value]
    if not value.isalnum() or not value.isascii():
        texts += [*_url_encoded(data), *_json_escaped(value)]
    yield from ((text, False) for text in texts if len(text) >= SHORTEST)
    for text in _base64_encoded(data):
        if len(text) >= SHORTEST:
            yield from ((text, True), (text.replace("+", "-").replace("/", "_"), True))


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
