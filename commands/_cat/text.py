"""A file as text, whichever of the usual encodings and line ends it was saved with."""

import io
from collections.abc import Generator, Iterator

from ...delivery import to_bytes
from ...scopes import OffcutError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
"""The last two are Latin-1 and Shift-JIS as Windows writes them. With more to choose from, guesses go wrong."""
_SAMPLE_BYTES = 1 << 17
_CHUNK = 1 << 16


def encoding_of(file: io.BufferedReader) -> str:
    """Raises `OffcutError` if the file is not text."""
    from charset_normalizer import from_bytes  # Not at the top: `--help` would pay for it.

    sample = file.read(_SAMPLE_BYTES)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and end and sample[end - 1] >= 0x80:  # It must not end inside a character.
        end -= 2
    matches = from_bytes(sample[:end], cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    possible = [name for match in matches for name in match.could_be_from_charset]
    encoding = "utf_8" if "utf_8" in possible or not possible or _is_mostly_utf_8(sample) else possible[0]
    if "\0" in sample[:8192].decode(encoding, "ignore"):
        raise OffcutError(f"it is binary ({file.seek(0, io.SEEK_END)} bytes); try `file`")
    return encoding


def _is_mostly_utf_8(sample: bytes) -> bool:
    """One damaged byte must not turn every sound character into two wrong ones."""
    sound = sample.decode(errors="ignore")
    return len(sound) - len(sound.encode("ascii", "ignore")) > len(sample) - len(sound.encode())


def as_utf_8(file: io.BufferedReader, encoding: str) -> Generator[bytes, None, None]:
    """From its start, without a BOM, and with a newline for each line end."""
    codec, errors = ("utf_8_sig", "surrogateescape") if encoding == "utf_8" else (encoding, "backslashreplace")
    with open(file.fileno(), encoding=codec, errors=errors, closefd=False) as text:
        text.seek(0)
        while chunk := text.read(_CHUNK):
            yield to_bytes(chunk)


def exactly(file: io.BufferedReader) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(_CHUNK), b"")
