"""An index of the newest record of each command, so that finding it costs the same in a store of any size.

Commands share a fixed number of files, and a file holds only a record's name. So the index needs no expiry, and tells
nothing of a command that has been forgotten. In return, the record that it names may be gone or another command's.
"""

import contextlib
import zlib

from .._values.output import is_record_name
from .backend import Backend
from .manifest import Origin

_FOLDER = "last-runs"
_FILES = 4096


def note_last_run(backend: Backend, owner: str, origin: Origin, name: str) -> None:
    """`owner` is a scope's name, and `origin` is in its storable form. A record is whole without the note."""
    with contextlib.suppress(OSError):
        backend.side_folder(_FOLDER).replace(_file_of(owner, origin), name.encode())


def noted_last_run(backend: Backend, owner: str, origin: Origin) -> str | None:
    """The name of the record that may be the last run."""
    try:
        name = backend.side_folder(_FOLDER).read(_file_of(owner, origin)).decode(errors="replace")
    except OSError:
        return None
    return name if is_record_name(name) else None


def _file_of(owner: str, origin: Origin) -> str:
    return f"{zlib.crc32(ascii((owner, origin.command, origin.cwd)).encode()) % _FILES:03x}"
