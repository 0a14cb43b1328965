"""Changes to a user's files: all worked out first, then each made atomically."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

from ..._base.errors import OffcutError
from ..._base.files import replacing
from ..._base.quick_typing import NamedTuple
from ..._base.text import to_bytes, to_text

BOM = "\ufeff"


class Edit(NamedTuple):
    path: Path
    before: str | None
    after: str | None
    """`None` is no file."""
    what: str
    is_script: bool = False

    def describe(self, dry_run: bool) -> str:
        verb = "create" if self.before is None else "delete" if self.after is None else "change"
        return f"would {verb} {self.path}: {self.what}" if dry_run else f"{verb}d {self.path}: {self.what}"

    def apply(self) -> None:
        target = real_path(self.path)  # A dotfile manager's symlink stays a symlink.
        try:
            if self.after is None:
                target.unlink()
            else:
                self._write(target, to_bytes(self.after))
        except OSError as error:
            raise OffcutError(f"setup: cannot write {self.path}: {error.strerror}; it is unchanged") from None

    def _write(self, target: Path, data: bytes) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.stat() if target.exists() and not self.is_script else None
        new_mode = 0o777 if self.is_script else 0o666
        with replacing(target, 0o600 if old else new_mode) as file:
            if old:
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def read_file(path: Path) -> str | None:
    """The text of a file, or `None` if there is none. Raises `OffcutError`."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise OffcutError(f"setup: {path} is not a regular file; nothing was changed")
        return to_text(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise OffcutError(f"setup: cannot read {path}: {error.strerror}; nothing was changed") from None
