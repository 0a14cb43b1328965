"""Running git, so that it never writes the user's repository nor runs a program that someone has configured."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ...scopes import OffcutError, ProcessRunner
from .._project import is_repository

_NOT_FOUND = 127


def visible_paths(tree: Path, spare_repository: Path) -> list[str]:
    """What git tracks in `tree` or would offer to add. A nested repository is listed as one path.

    The user's own repository and configuration answer, so every rule of theirs counts. `spare_repository` stands
    in where the tree is none.
    """
    listed = _run(_users_git(tree, spare_repository, "ls-files", "-z", "-co", "--exclude-standard"), tree, "ls-files")
    return [path.removesuffix("/") for path in os.fsdecode(listed).split("\0")[:-1]]


def ignored_folders(tree: Path, spare_repository: Path, folders: Sequence[str]) -> set[str]:
    """Those that a rule matches. Each ends in a slash, and need not be there."""
    if not folders:
        return set()
    (names := spare_repository / "names").write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in folders))
    argv = _users_git(tree, spare_repository, "check-ignore", "-z", "--stdin")
    try:
        listed = _run(_reading(names, argv), tree, "check-ignore")
    except OffcutError:  # Which is also how it says that none is ignored.
        return set()
    return {path.removeprefix("./") for path in os.fsdecode(listed).split("\0")}


def own_git(
    repository: Path, *command: str, settings: Sequence[str] = (), stdin: Path | None = None, stdout: Path | None = None
) -> bytes:
    """Run git on a repository of ours, with nothing of the user's configuration. Raises `OffcutError`."""
    argv = [
        *_env_without([name for name in os.environ if name.startswith("GIT_")]),
        *("GIT_LITERAL_PATHSPECS=1", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"),
        *("git", f"--git-dir={repository}", f"--work-tree={repository}"),
        *(word for setting in settings for word in ("-c", setting)),
        *command,
    ]
    if stdin:
        argv = _reading(stdin, argv)
    if stdout:
        argv = ["/bin/sh", "-c", 'exec "$@" > "$0"', str(stdout), *argv]
    return _run(argv, repository if repository.is_dir() else Path(os.sep), command[0])


def _users_git(tree: Path, spare_repository: Path, *command: str) -> list[str]:
    repository = tree / ".git" if is_repository(tree) else spare_repository
    options = ["-c", "core.fsmonitor=false", f"--git-dir={repository}", f"--work-tree={tree}"]
    unset = [name for name in os.environ if name.startswith("GIT_") and not name.startswith("GIT_CONFIG")]
    return [*_env_without(unset), "git", *options, *command]


def _reading(file: Path, argv: Sequence[str]) -> list[str]:
    return ["/bin/sh", "-c", 'exec "$@" < "$0"', str(file), *argv]


def _env_without(names: Sequence[str]) -> list[str]:
    return ["env", *(word for name in names for word in ("-u", name))]


def _run(argv: Sequence[str], folder: Path, name: str) -> bytes:
    done = ProcessRunner().run(argv[0], argv[1:], folder)
    if done.status == _NOT_FOUND:
        raise OffcutError("git is not installed")
    if done.status:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise OffcutError(f"git {name} failed: {cause or f'status {done.status}'}")
    return done.stdout
