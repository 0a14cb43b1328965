"""Changes to a user's files: all worked out first, then each made atomically."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tomlkit.exceptions import TOMLKitError

from ...delivery import to_bytes, to_text
from ...scopes import OffcutError

_BOM = "\ufeff"


class Edit(NamedTuple):
    path: Path
    before: str
    after: str
    """Empty text is no file."""
    what: str
    is_ours: bool = False
    """A script of ours, not a file of the user's."""

    def describe(self, dry_run: bool) -> str:
        verb = "create" if not self.before else "change" if self.after else "delete"
        return f"{f'would {verb}' if dry_run else f'{verb}d'} {self.path}: {self.what}"

    def apply(self) -> None:
        target = self.path.resolve()  # A dotfile manager's symlink stays a symlink.
        try:
            if self.after or self.path.is_symlink():
                self._write(target)
            else:
                target.unlink()
                self._prune(target.parent)
        except OSError as error:
            raise OffcutError(f"setup: cannot write {self.path}: {error.strerror}; it is unchanged") from None

    def _write(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o755 if self.is_ours else target.stat().st_mode & 0o7777 if target.exists() else 0o644
        descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "wb") as file:
                os.fchmod(descriptor, mode)
                file.write(to_bytes(self.after))
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)

    def _prune(self, folder: Path) -> None:
        with contextlib.suppress(OSError):
            while folder not in (Path.home().resolve(), Path.cwd()):
                folder.rmdir()
                folder = folder.parent


def read_file(path: Path) -> str:
    try:
        return to_text(path.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise OffcutError(f"setup: cannot read {path}: {error.strerror}; nothing was changed") from None


def parse_file(path: Path, parse: Callable[[str], str]) -> str:
    """What `parse` makes of the file's text. Its `ValueError` says what is wrong with the file."""
    try:
        return parse(read_file(path).removeprefix(_BOM))
    except (ValueError, TOMLKitError) as error:
        raise OffcutError(f"{path} was left alone: {error}; mend that and run setup again") from None


def edit(path: Path, change: Callable[[str], str], what: str) -> Edit:
    before, after = read_file(path), parse_file(path, change)
    return Edit(path, before, _BOM * before.startswith(_BOM) + after, what)


def script(path: Path, text: str, what: str) -> Edit:
    return Edit(path, read_file(path), text, what, is_ours=True)
