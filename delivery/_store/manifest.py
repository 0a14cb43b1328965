"""The stored format. Any change but a new optional field means a new `_FORMAT` and a reader for the old one."""

import contextlib
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from types import UnionType
from typing import Any, Literal, cast, get_args, get_origin

from ..._base.quick_typing import NamedTuple
from ..._base.text import STREAMS, Stream, escape_unsendable
from .._values.filter import KnownSecrets
from .._values.output import BadReference, PayloadKind

_FORMAT = 1
MANIFEST = "manifest.json"
ANSWER = "answer.json"
BLOCK_BYTES = 1 << 20
_MAX_COMMAND_LENGTH = 400
_YEAR_3000 = 32_503_680_000


class Origin(NamedTuple):
    """Which command made a record, and where."""

    command: str
    cwd: str
    secrets: KnownSecrets | None = None
    """The call's secrets, which are kept out of the stored command."""

    def storable(self) -> "Origin":
        command = escape_unsendable(self.secrets.redacted(self.command) if self.secrets else self.command)
        if len(command) > _MAX_COMMAND_LENGTH:  # The checksum keeps long commands apart, for `diff`.
            command = f"{command[:_MAX_COMMAND_LENGTH]}... #{zlib.crc32(command.encode(errors='replace')):08x}"
        return Origin(command, escape_unsendable(self.cwd))


class Piece(NamedTuple):
    """A stretch of a stream, in a file of its own."""

    offset: int
    newlines_before: int
    size: int
    newlines: list[int]
    """The number of newlines in each block: the sparse line index."""
    checksums: list[int]

    def file(self, slot: int, stream: Stream) -> str:
        # The name alone places the piece, for when the writer dies before it writes the manifest.
        return f"{slot}.{stream}.{self.offset}.{self.newlines_before}"

    def overlap(self, start: int, end: int) -> tuple[int, int] | None:
        """The offset in its file and the size of what it has of this range of the stream, if anything."""
        first, last = max(start, self.offset), min(end, self.offset + self.size)
        return (first - self.offset, last - first) if first < last else None


class StreamEntry(NamedTuple):
    kind: PayloadKind
    size: int
    lines: int
    pieces: list[Piece]


class SegmentEntry(NamedTuple):
    """Which command has printed a part of a slot, by which later runs of it find this one."""

    command: str
    folder: str
    exit_code: int | None
    stdout: list[int]
    """The offsets at which it begins and ends."""
    stderr: list[int]

    @property
    def origin(self) -> Origin:
        return Origin(self.command, self.folder)

    @property
    def size(self) -> int:
        return self.stdout[1] - self.stdout[0] + self.stderr[1] - self.stderr[0]


class Slot(NamedTuple):
    stdout: StreamEntry
    stderr: StreamEntry
    exit_code: int | None
    failure_class: str
    source_row: int
    max_tokens: int
    change_selection: str
    segments: list[SegmentEntry] | None = None
    """The longest, if it is known which commands have printed it. Older manifests lack the field."""


class Manifest(NamedTuple):
    scope: str
    command: str
    cwd: str
    created: float
    module: str
    slots: list[Slot]
    """Empty until the record is sealed."""

    def pieces(self) -> dict[str, Piece]:
        """The pieces of all its streams, by file name."""
        return {
            piece.file(number, stream): piece
            for number, slot in enumerate(self.slots)
            for stream, entry in zip(STREAMS, (slot.stdout, slot.stderr), strict=True)
            for piece in entry.pieces
        }


def read_unsealed(
    read: Callable[[str, int, int], bytes], pieces: Iterable[Piece], stream: Stream, start: int, end: int
) -> bytes:
    """What the pieces of a record that is not sealed have of this range. `read` reads a range of one of its files."""
    parts: list[bytes] = []
    for piece in pieces:
        if part := piece.overlap(start, end):
            with contextlib.suppress(FileNotFoundError):  # The size limit has just dropped it.
                parts.append(read(piece.file(0, stream), *part))
    return b"".join(parts)


def checksum_of(data: bytes, so_far: int = 0) -> int:
    """The CRC-32 of a block, or of the part of one that has come so far."""
    if len(data) < BLOCK_BYTES // 2:
        return zlib.crc32(data, so_far)
    from zlib_ng import zlib_ng  # It is ten times as fast, but takes as long to load as zlib takes for 8 MB.

    return zlib_ng.crc32(data, so_far)  # pyright: ignore[reportUnknownMemberType]


def compact_json(value: object) -> bytes:
    """With no spaces, and no escape that JSON does not demand."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _unstructured(value: Any) -> Any:
    """With each of the classes above as a dictionary, which `json` would write as a list."""
    if hasattr(value, "_fields"):
        return {name: _unstructured(each) for name, each in value._asdict().items()}
    return [_unstructured(item) for item in cast("list[Any]", value)] if type(value) is list else value


def dump_manifest(manifest: Manifest, **more: object) -> bytes:
    """`more` are further fields, which `load_manifest` ignores."""
    body = compact_json(_unstructured(manifest) | more)
    return b'{"format":%d,"crc32":%d,"record":%s}' % (_FORMAT, zlib.crc32(body), body)


def checked_fields(name: str, data: bytes) -> dict[str, Any]:
    """A manifest's fields as plain JSON, once its version and checksum are right."""
    try:
        document = json.loads(data)
        if document["format"] > _FORMAT:
            raise BadReference("newer", f"{name} has store format {document['format']}; upgrade offcut to read it")
        # The checksum is over the stored bytes, since writers differ in how they spell a number such as 1e+16.
        if zlib.crc32(data.partition(b'"record":')[2].removesuffix(b"}")) != document["crc32"]:
            raise ValueError
        if not 0 <= document["record"]["created"] < _YEAR_3000 or not isinstance(document["record"]["scope"], str):
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(name, "its manifest is cut off or altered") from None
    return document["record"]


def load_manifest(name: str, data: bytes) -> Manifest:
    return manifest_from(name, checked_fields(name, data))


def manifest_from(name: str, fields: dict[str, Any]) -> Manifest:
    """`fields` come from `checked_fields`."""
    try:
        manifest: Manifest = _structured(fields | {"created": float(fields["created"])}, Manifest)
    except (TypeError, KeyError):
        raise damaged(name, "its manifest is malformed") from None
    if not all(_is_consistent(stream) for slot in manifest.slots for stream in (slot.stdout, slot.stderr)):
        raise damaged(name, "its manifest contradicts itself")
    segments = (each for slot in manifest.slots for each in slot.segments or ())
    if not all(len(each.stdout) == len(each.stderr) == 2 for each in segments):
        raise damaged(name, "its manifest is malformed")
    return manifest


def _is_consistent(stream: StreamEntry) -> bool:
    end = lines = 0
    for piece in stream.pieces:
        blocks = -(-piece.size // BLOCK_BYTES)
        if piece.offset < end or not len(piece.newlines) == len(piece.checksums) == blocks > 0:
            return False
        end, lines = piece.offset + piece.size, piece.newlines_before + sum(piece.newlines)
    return end == stream.size and stream.lines - lines in (0, 1)


def dump_answer(chunks: Sequence[tuple[Stream, bytes]]) -> bytes:
    """Latin-1 has a character for every byte, so JSON can hold them all."""
    return compact_json([(stream, data.decode("latin-1")) for stream, data in chunks if data])


def load_answer(data: bytes) -> list[tuple[Stream, bytes]] | None:
    """`None` if it is damaged."""
    try:
        return [(stream, text.encode("latin-1")) for stream, text in json.loads(data)]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None


def damaged(name: str, cause: str) -> BadReference:
    return BadReference("damaged", f"{name} is damaged: {cause}; run the command again if that is safe")


def _structured(value: Any, wanted: Any) -> Any:
    """`value` as the type that the classes above give it, with nothing coerced. Raises `TypeError` or `KeyError`.

    cattrs could do this, but importing it would add a fifth to the time of every `read`.
    """
    if hasattr(wanted, "_fields"):
        value = wanted._field_defaults | value
        return wanted(*(_structured(value[name], each) for name, each in wanted.__annotations__.items()))
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is UnionType and type(value) is list:
        return _structured(value, parts[0])
    if origin is list and type(value) is list:
        return [_structured(item, parts[0]) for item in cast("list[Any]", value)]
    is_right = value in parts if origin is Literal else type(value) in (parts if origin is UnionType else (wanted,))
    if not is_right:
        raise TypeError(f"{value!r} is no {wanted}")
    return value
