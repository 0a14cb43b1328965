"""The lines of the account. They hold no output and no argument. A leaf, since the launcher writes them too."""

from __future__ import annotations

import os
import time

from ..._base.constants import USUAL_BYTES_PER_TOKEN
from ..._base.shell_programs import is_quiet
from ..._base.shell_text import commands_in, script_in
from ...delivery._store.root_folder import Logbook
from .._surroundings import TOKEN_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

ACCOUNT = "account"
WHOLE, READ = "whole", "read"
"""The kinds of output that was not shortened, and of a page of stored output."""
BY_A_FILTER, BY_THE_CLIENT = 1, 2
"""What would have hidden a failure that we have shown."""
NOTHING = "-"
OTHER = "(other)"

_NOT_FOUND = 127
_LONGEST_NAME = 40
_LONGEST_NUMBERS = 100
_CHECKSUMS = 65521
_RECENT_BYTES = 1 << 16
"""A rerun is looked for among the lines in so much of the account's end."""
_HAVE_VERBS = "git cargo go npm pnpm yarn bun docker podman kubectl gh uv pip dotnet mvn gradle terraform helm session"
_VERBS = "build check diff get grep install lint list log logs plan run show status test blame wait send screen"
_BUILT_INS = ("cd", "echo", "env", "export", "printf", "pwd", "true")
_MODULES = "pytest unittest pip mypy"


class AccountEntry:
    """One call. Sizes are in tokens."""

    def __init__(self, name: str, kind: str, cwd: str) -> None:
        self.time = int(time.time())
        self.name = name
        self.kind = kind
        self.cwd = cwd
        self.status = 0
        self.produced = self.delivered = 0
        self.baseline = 0
        """What the client would have delivered without us."""
        self.reference = NOTHING
        """What it stored or, for a page, what it read."""
        self.program_checksum = self.command_checksum = 0
        """Checksums of its main program with the arguments, and of all its programs that print. They show a rerun."""
        self.hidden_by = 0
        """`BY_A_FILTER` or `BY_THE_CLIENT`, if it has brought a failure to light."""

    @staticmethod
    def of(command: str | Sequence[str], kind: str, cwd: str, made_by: str = "") -> AccountEntry:
        """`command` is shell text or an argv. `made_by` is the part of it that has printed most, if that is known."""
        script, commands = made_by or script_in(command), commands_in(made_by or command)
        others = [words for words in commands if not is_offcut(words[0])]
        printing = [words for words in others if not is_quiet(words)]
        words = next(iter(printing or others or commands), [word for word in script.split()[:1] if word in _BUILT_INS])
        entry = AccountEntry(_name_of(words), kind, cwd)
        entry.program_checksum = _checksum(" ".join(words))
        entry.command_checksum = _checksum(" | ".join(map(" ".join, printing)) or script)
        if "<<" in script:  # A here-document is as much a part of what the program does as its arguments are.
            entry.program_checksum = entry.command_checksum = _checksum(script)
        return entry

    @staticmethod
    def from_line(line: str) -> AccountEntry | None:
        """`None` for a damaged line."""
        try:
            name, kind, reference, numbers, cwd = line.split("\t", 4)
            entry = AccountEntry(name, kind, cwd)
            entry.time, entry.status, entry.produced, entry.delivered, entry.baseline, *sums = map(int, numbers.split())
            # Older lines end with the checksums.
            entry.program_checksum, entry.command_checksum, entry.hidden_by = sums if sums[2:] else [*sums, 0]
        except ValueError:
            return None
        entry.reference = reference
        is_sound = name.isprintable() and kind.isprintable() and "\0" not in cwd and len(numbers) < _LONGEST_NUMBERS
        return entry if is_sound else None

    def end_with(self, status: int) -> None:
        self.status = status
        if status == _NOT_FOUND:  # Then the first word may have been anything.
            self.name = OTHER

    def keep_only_known_checksums(self, account: Logbook) -> None:
        """For a call that stored nothing. A checksum would let a password among its arguments be guessed.

        A checksum that a recent excerpt has too is kept. It shows a rerun, and gives nothing away, since the excerpt's
        was taken without its secrets.
        """
        lines = account.latest_lines(_RECENT_BYTES, containing=f" {self.program_checksum} ")
        excerpts = [each for each in map(AccountEntry.from_line, lines) if each and each.reference != NOTHING]
        same = [each.command_checksum for each in excerpts if each.program_checksum == self.program_checksum]
        self.program_checksum = self.program_checksum if same else 0
        self.command_checksum = self.command_checksum if self.command_checksum in same else 0

    def line(self) -> str:
        sizes = self.produced, self.delivered, self.baseline
        numbers = (self.time, self.status, *sizes, self.program_checksum, self.command_checksum, self.hidden_by)
        return "\t".join([self.name, self.kind, self.reference, " ".join(map(str, numbers)), self.cwd])

    @property
    def is_ours(self) -> bool:
        """Whether it is a wrapper's view of a call of ours, which makes an entry of its own."""
        return is_offcut(self.name)


def note_whole(command: str | Sequence[str], status: int, size: int, made_by: str = "") -> None:
    """Note a call whose `size` bytes passed unchanged. It makes no file, since such output is never stored."""
    try:
        entry = AccountEntry.of(command, WHOLE, os.getcwd(), made_by)
    except OSError:  # The working folder has been deleted.
        return
    entry.end_with(status)
    entry.produced = entry.delivered = entry.baseline = -(-size // USUAL_BYTES_PER_TOKEN)
    owner = os.environ.get(TOKEN_VARIABLE, "").rsplit(".", 2)[0] or "@user"
    if not entry.is_ours:
        entry.keep_only_known_checksums(account := Logbook.usual(ACCOUNT))
        account.add(owner, entry.line(), may_begin=False)


def _name_of(words: Sequence[str]) -> str:
    """The program's name. A later word is added only if it is on a list, so that it cannot be the user's data."""
    program, arguments = words[0].rpartition("/")[2] if words else "", list(words[1:3])
    is_plain = all(character.isalnum() or character in "_.+-" for character in program)
    if not is_plain or not 0 < len(program) <= _LONGEST_NAME:
        return OTHER
    if program in _HAVE_VERBS.split() and arguments[:1] and arguments[0] in _VERBS.split():
        return f"{program} {arguments[0]}"
    if program.startswith("python") and arguments[1:] and arguments[0] == "-m" and arguments[1] in _MODULES.split():
        return f"{program} -m {arguments[1]}"
    return program


def is_offcut(program: str) -> bool:
    name = program.rpartition("/")[2]
    return name == "offcut" or name.startswith("oc-")


def _checksum(text: str) -> int:
    return int.from_bytes(text.encode(errors="replace")) % _CHECKSUMS
