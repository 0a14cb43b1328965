"""Running git, and writing and reading its loose objects.

git is run so that it never writes the user's repository, nor runs a program that someone has configured.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..._base.errors import OffcutError
from ..._base.files import sync
from ..._base.project import is_repository
from ...scopes._blocking import ProcessRunner
from .disk import CHUNK_BYTES, Version

_NOT_FOUND = 127

_FOLDER_MODE = b"40000"


def visible_paths(tree: Path, spare_repository: Path) -> list[str]:
    """What git tracks in `tree` or would offer to add. A nested repository is listed as one path.

    The user's own repository and configuration answer, so every rule of theirs counts. `spare_repository` stands
    in where the tree is none.
    """
    listed = _run(_users_git(tree, spare_repository, "ls-files", "-z", "-co", "--exclude-standard"), tree, "ls-files")
    return os.fsdecode(listed).replace("/\0", "\0").split("\0")[:-1]


def ignored_folders(tree: Path, spare_repository: Path, folders: Sequence[str]) -> set[str]:
    """Those of `folders` that an ignore rule matches. Each ends in a slash, and need not be there."""
    if not folders:
        return set()
    (names := spare_repository / "names").write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in folders))
    argv = _users_git(tree, spare_repository, "check-ignore", "-z", "--stdin")
    try:
        listed = _run(_with_stdin(names, argv), tree, "check-ignore")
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
        argv = _with_stdin(stdin, argv)
    if stdout:
        argv = ["/bin/sh", "-c", 'exec "$@" > "$0"', str(stdout), *argv]
    return _run(argv, repository if repository.is_dir() else Path(os.sep), command[0])


def object_id(size: int, content: Iterable[bytes]) -> str:
    """The name that a blob of this content has."""
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in content:
        digest.update(chunk)
    return digest.hexdigest()


class Objects:
    """The loose objects of one repository. A writer holds that repository's lock.

    git could write them, but it maps a whole file into memory, and one file that shrinks under it ends the whole batch.
    """

    def __init__(self, repository: Path) -> None:
        self._folder = f"{repository}/objects"

    def write(self, kind: bytes, size: int, content: Iterable[bytes]) -> str:
        """Store an object in constant memory, and give its name. If `content` raises, nothing is stored."""
        header = b"%s %d\0" % (kind, size)
        digest, compressor = hashlib.sha1(header, usedforsecurity=False), zlib.compressobj(level=1)
        draft = f"{self._folder}/incoming"
        with open(draft, "wb") as file:
            file.write(compressor.compress(header))
            for chunk in content:
                digest.update(chunk)
                file.write(compressor.compress(chunk))
            file.write(compressor.flush())
        name = digest.hexdigest()
        os.makedirs(f"{self._folder}/{name[:2]}", exist_ok=True)
        os.rename(draft, f"{self._folder}/{name[:2]}/{name[2:]}")
        return name

    def content(self, name: str) -> Iterator[bytes]:
        """An object that we wrote, in chunks. Raises `OSError`."""
        decompressor, is_first = zlib.decompressobj(), True
        with open(f"{self._folder}/{name[:2]}/{name[2:]}", "rb") as file:
            while not decompressor.eof and (data := decompressor.unconsumed_tail or file.read(CHUNK_BYTES)):
                chunk = decompressor.decompress(data, CHUNK_BYTES)
                yield chunk.partition(b"\0")[2] if is_first else chunk
                is_first = False

    def sync(self, names: Iterable[str]) -> None:
        """Wait until these objects are on the disk, with all that git needs to find them. Raises `OSError`."""
        repository = Path(self._folder).parent
        files = [Path(self._folder, name[:2], name[2:]) for name in names]
        own_files = [repository / name for name in ("HEAD", "config", "refs", "objects")]
        for path in (*files, *{file.parent for file in files}, *own_files, repository, *repository.parents[:2]):
            with contextlib.suppress(FileNotFoundError):  # git knows the empty tree without an object.
                sync(path)

    def write_tree(self, files: Mapping[str, Version]) -> str:
        """A tree of these files, by their paths."""
        body = b"".join(row for _, row in sorted(self._tree_rows(files)))
        return self.write(b"tree", len(body), [body])

    def _tree_rows(self, files: Mapping[str, Version]) -> Iterator[tuple[bytes, bytes]]:
        """Pairs of git's sort key and a row of the tree."""
        folders: dict[str, dict[str, Version]] = {}
        for path, version in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                folders.setdefault(name, {})[rest] = version
            else:
                yield os.fsencode(name), _row(_git_mode(version.mode), name, version.blob)
        for name, inside in folders.items():
            yield os.fsencode(f"{name}/"), _row(_FOLDER_MODE, name, self.write_tree(inside))


def _users_git(tree: Path, spare_repository: Path, *command: str) -> list[str]:
    repository = tree / ".git" if is_repository(tree) else spare_repository
    options = ["-c", "core.fsmonitor=false", f"--git-dir={repository}", f"--work-tree={tree}"]
    unset = [name for name in os.environ if name.startswith("GIT_") and not name.startswith("GIT_CONFIG")]
    return [*_env_without(unset), "git", *options, *command]


def _with_stdin(file: Path, argv: Sequence[str]) -> list[str]:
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


def _row(mode: bytes, name: str, target: str) -> bytes:
    return b"%s %s\0%s" % (mode, os.fsencode(name), bytes.fromhex(target))


def _git_mode(mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return b"120000"
    return b"100755" if mode & stat.S_IXUSR else b"100644"
