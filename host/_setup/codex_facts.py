"""What Codex will do with a set-up: which shell it starts, which files it reads and which it ignores."""

from __future__ import annotations

import os
import pwd
import shutil
import sys
from pathlib import Path

from ..._base.project import project_of
from .edits import read_file
from .guidance import stays_in_its_folder, without_guidance
from .settings import ClientSettings, LeftAlone

_OVERRIDE, _USUAL = "AGENTS.override.md", "AGENTS.md"
_FALLBACKS = ("project_doc_fallback_filenames",)


def users_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def users_settings() -> ClientSettings:
    return ClientSettings(users_folder() / "config.toml")


def login_shell() -> str:
    """Codex takes it from the user database, not from SHELL, and replaces one that it does not know."""
    try:
        shell = pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        shell = ""
    if os.path.basename(shell) in ("bash", "zsh", "sh"):
        return shell
    return shutil.which("zsh" if sys.platform == "darwin" else "bash") or "/bin/sh"


def is_trusted() -> bool:
    """Whether Codex loads this folder's `.codex/config.toml`. A repository's main worktree speaks for all of it."""
    settings, root = users_settings(), project_of(Path.cwd())
    folders = [Path.cwd(), root]
    if (root / ".git").is_file():
        own_files = root / (read_file(root / ".git") or "").removeprefix("gitdir:").strip()
        if own_files.parent.name == "worktrees":
            folders.append(own_files.parents[2].resolve())
    levels = (settings.string(("projects", str(folder), "trust_level")) for folder in folders)
    return next(filter(None, levels), "") == "trusted"


def instruction_files(project: ClientSettings | None) -> list[Path]:
    """Those that Codex looks for, in order: the user's, or with its settings the project's. It reads only one."""
    if project is None:
        return [users_folder() / name for name in (_OVERRIDE, _USUAL)]
    names = [_OVERRIDE, _USUAL]
    for settings in (project, users_settings()):
        for name in filter(None, map(str.strip, settings.strings(_FALLBACKS))):
            if not stays_in_its_folder(name):
                raise LeftAlone(settings.path, f"{_FALLBACKS[0]} has {name!r}, which is no file of the project")
            names.append(name)
    return [Path.cwd() / name for name in dict.fromkeys(names)]


def file_for_guidance(project: ClientSettings | None) -> Path:
    """The one that holds the user's own instructions, so that ours never take its place."""
    candidates = instruction_files(project)
    present = [path for path in candidates if path.is_file()]
    written = [path for path in present if without_guidance(read_file(path) or "").strip()]
    usual = candidates[1]
    return next(iter([*written, *(present if project else ())]), usual)


def file_that_is_read(project: ClientSettings | None) -> Path | None:
    """An empty file is passed over among the user's, but hides the others among a project's."""
    present = (path for path in instruction_files(project) if path.is_file())
    return next((path for path in present if project or (read_file(path) or "").strip()), None)
