"""Output streams, and their bytes as text: lossless decoding, the escapes that make text safe to show, and counts."""

import re
from collections.abc import Callable
from typing import Literal

Stream = Literal["stdout", "stderr"]
"""The name of one of a command's two output streams."""

Listener = Callable[[bytes, Stream], None]
"""Takes each chunk of output as it comes, with the stream that it came on."""

STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")

_BYTES_WORTH_SIMD = 1 << 15

_STRAY = {code: f"\\x{code & 0xFF:02x}" for code in range(0xDC80, 0xDD00)}
_UNSENDABLE = _STRAY | {0: "\\x00"}
_C1_CONTROLS = {code: f"\\u{code:04x}" for code in range(0x80, 0xA0)}  # As `\xNN`, they would pass for stray bytes.
_UNPRINTABLE = _UNSENDABLE | _C1_CONTROLS | {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), 127)}


def to_text(data: bytes | str) -> str:
    """Decode UTF-8 without loss: other bytes become surrogate escapes."""
    return data if isinstance(data, str) else data.decode(errors="surrogateescape")


def to_bytes(text: bytes | str) -> bytes:
    """Encode as UTF-8. Surrogate escapes become the bytes that they stand for."""
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def mend_surrogates(text: str) -> str:
    """Put U+FFFD for half of a surrogate pair, as a cut in UTF-16 leaves. Those that stand for bytes stay."""
    return text if text.isascii() else re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text)


def escape_stray_bytes(text: str) -> str:
    r"""Spell them `\xNN`, so that the text can be encoded."""
    return text if text.isascii() else text.translate(_STRAY)


def escape_unsendable(text: str) -> str:
    r"""Spell NUL and stray bytes `\xNN`: JSON cannot carry the latter, and model APIs refuse the former."""
    return text.translate(_UNSENDABLE)


def escape_controls(text: str) -> str:
    r"""Spell stray bytes and every control character but tab and newline `\xNN`."""
    return text if text.isprintable() else text.translate(_UNPRINTABLE)


def count_newlines(data: bytes) -> int:
    if len(data) < _BYTES_WORTH_SIMD:
        return data.count(b"\n")
    from . import simd

    return simd.count_newlines(data)


def count_lines(newlines: int, last_byte: bytes | bytearray) -> int:
    """A last line counts even if it has no newline."""
    return newlines if last_byte in (b"", b"\n") else newlines + 1


def plural(count: int, noun: str, *, at_least: bool = False) -> str:
    """A count with its noun, such as `1 line`, `2 lines` or `at least 2 lines`."""
    counted = f"1 {noun}" if count == 1 else f"{count} {noun}s"
    return f"at least {counted}" if at_least else counted


def with_last_line(stdout: str, stderr: str, line: str) -> str:
    """`stderr` with `line` at its end, on a line of its own even where both streams share a file."""
    is_at_line_start = (stderr or stdout)[-1:] in ("", "\n")
    return stderr + line if is_at_line_start else f"{stderr}\n{line}"
