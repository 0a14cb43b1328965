"""What common programs do with output, by their words: filter it, read files, or print nothing. A leaf."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_SYSTEM_FOLDERS = {"/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"}
_GREPS = {"grep", "egrep", "fgrep", "ggrep", "rg"}
_READ_TO_THE_END = {"tail", "cut", "sort", "uniq", "tee", "cat", "tr"}
_MAY_STOP_EARLY = {"head", "sed", "gsed", "awk", "gawk"}
_FILE_READERS = {"cat", "nl", "bat", "sed", "head", "tail", "awk"}
_LOOKERS = {
    *_GREPS, *_READ_TO_THE_END, *_MAY_STOP_EARLY, *_FILE_READERS,
    "ag", "ack", "ugrep", "zgrep", "find", "fd", "fdfind", "locate", "ls", "tree", "du", "df", "stat", "file", "wc",
    "zcat", "tac", "less", "more", "strings", "xxd", "od", "hexdump", "jq", "yq", "diff", "cmp", "comm", "column",
    "paste", "rev", "fold", "base64", "ps", "pgrep", "lsof", "printenv", "which", "type", "man", "history", "yes",
    "seq", "offcut read", "offcut cat", "offcut list", "git log", "git show", "git diff", "git grep", "git blame",
    "git status", "git branch", "git tag", "git ls-files", "git ls-tree", "git cat-file", "git reflog", "git shortlog",
    "git rev-list",
}  # fmt: skip
_ABOUT_THE_SHELL = {"jobs", "trap", "alias", "declare", "typeset", "hash", "help", "dirs", "times", "ulimit"}
_STEERING = {"test", "[", "[[", "read", "break", "continue", "sleep", "wait"}
_QUIET = {*_STEERING, "mkdir", "touch", "rm", "rmdir", "cp", "mv", "ln", "chmod", "kill", "false", "git add"}
_BRIEF = {"wc", "which", "file", "stat", "date", "whoami", "ls"}


def name_of(words: Sequence[str]) -> str:
    """The program, with its subcommand if it is git or Offcut. A project's own `bin/test` keeps its folder."""
    folder, _, program = (words[0] if words else "").rpartition("/")
    if folder and folder not in _SYSTEM_FOLDERS and program != "offcut":
        return words[0]
    for position in range(1, len(words)) if program in ("git", "offcut") else ():
        if not words[position].startswith("-") and words[position - 1] not in ("-C", "-c"):
            return f"{program} {words[position]}"
    return program


def is_a_filter(words: Sequence[str]) -> bool:
    """Whether it passes on some of what it is given. `grep -q` only tests that."""
    name = name_of(words)
    if name in _GREPS:
        return not _has_option(words, "q", "--quiet", "--silent")
    return name in _READ_TO_THE_END or name in _MAY_STOP_EARLY


def may_stop_reading(words: Sequence[str]) -> bool:
    """Whether a filter may end before its input does, as `head` does."""
    name = name_of(words)
    return name in _MAY_STOP_EARLY or (name in _GREPS and _has_option(words, "mlL", "--max-count", "--files-with"))


def only_looks(words: Sequence[str]) -> bool:
    """Whether it searches, reads or lists. Its status and the errors in its output then tell of no failure."""
    name = name_of(words)
    return name in _LOOKERS or name in _STEERING or name in _ABOUT_THE_SHELL or words[-1:] == ["--help"]


def is_quiet(words: Sequence[str]) -> bool:
    """Whether it prints nothing when it works, as an edit in place does."""
    name = name_of(words)
    if name in ("sed", "gsed", "perl"):
        options = (word.partition(".")[0] for word in words[1:] if word.startswith("-"))
        return any(each == "--in-place" or each.lstrip("-Ernps0lz").startswith("i") for each in options)
    return name in _QUIET and not _has_option(words, "v", "--verbose")


def is_brief(words: Sequence[str]) -> bool:
    """Whether it mostly prints a few lines."""
    return name_of(words) in _BRIEF and not _has_option(words, "R", "--recursive")


def file_shown_by_git(words: Sequence[str]) -> str:
    """The `FILE` of `git show REVISION:FILE`, or else nothing."""
    is_a_file = name_of(words) == "git show" and ":" in words[-1] and not words[-1].startswith("-")
    return words[-1].partition(":")[2] if is_a_file else ""


def reads_a_file(commands: Sequence[Sequence[str]]) -> bool:
    """Whether the commands of a pipeline only print files, or parts of them."""
    return bool(commands) and all(name_of(words) in _FILE_READERS or file_shown_by_git(words) for words in commands)


def reads_a_range(commands: Sequence[Sequence[str]]) -> bool:
    """Whether they print a part of a file that the reader has chosen."""
    return reads_a_file(commands) and any(name_of(words) in ("sed", "head", "tail", "awk") for words in commands)


def _has_option(words: Sequence[str], letters: str, *long_names: str) -> bool:
    short = (word for word in words[1:] if word.startswith("-") and word[1:].isalnum())
    return any(word.startswith(long_names) for word in words) or any(set(word) & set(letters) for word in short)
