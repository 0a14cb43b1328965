"""Typing into a session as a person would, with the key codes of xterm, and remembering what was typed.

A typed line may be a password, and even a checksum would give a short one away. So the session's folder says only when
each of the latest lines was typed. Their texts are in the keeper's memory, and go with it.
"""

import contextlib
import re
import string
import time
from collections.abc import Sequence

import orjson

from ..._base.errors import OffcutError, UsageError
from ..._base.files import locked, replacing
from ..._base.quick_typing import NamedTuple
from ...delivery._store.record import Record
from .._session_registry import Session
from .display import Display

_ENTER = "\r"

_TEXT_KEYS = {"enter": "\n", "tab": "\t", "space": " "}
_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION_KEYS = ["OP", "OQ", "OR", "OS", *(f"[{number}~" for number in (15, 17, 18, 19, 20, 21, 23, 24))]
_OTHER_KEYS = {
    "enter": _ENTER,
    "escape": "\x1b",
    "esc": "\x1b",
    "ctrl-\\": "\x1c",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "page-up": "\x1b[5~",
    "page-down": "\x1b[6~",
    "shift-tab": "\x1b[Z",
    **{f"ctrl-{letter}": chr(code) for code, letter in enumerate(string.ascii_lowercase, 1)},
    **{f"f{number}": f"\x1b{code}" for number, code in enumerate(_FUNCTION_KEYS, 1)},
}
_KEY_NAMES = (
    "enter, tab, shift-tab, space, escape, backspace, delete, up, down, left, right, home, end, page-up, page-down, "
    "f1 to f12, ctrl-a to ctrl-z, and ctrl-\\"
)

_OFFSETS_FILE = "typed-at.json"
_MOST_LINES = 50
_LONGEST_LINE = 1 << 16
"""No longer echo is looked for."""

_PAUSE_SECONDS = 0.03
"""Many programs take what arrives in one read for a paste, or for one key with Alt."""


class Typed(NamedTuple):
    """A line that was typed into a session, and that its terminal may echo."""

    number: int
    """Counts the lines that were typed into the session."""
    offset: int
    """How much output the session had by then."""
    text: str | None
    """It is empty if only the program knows the line, as after tab or up, and `None` once the keeper has ended."""

    @property
    def length(self) -> int:
        return len(self.text or "")

    def is_at(self, line: str, column: int) -> bool:
        return column >= 0 and line.startswith(self.text or "", column)


def strokes_for(text: str, keys: Sequence[str], session: Session, record: Record | None) -> list[str]:
    """What to send, one piece after another, for this text and then these keys."""
    if session.has_terminal is False:
        return [text + "".join(map(_key_for_a_pipe, keys))]
    are_application_keys = bool(keys) and record is not None and Display(record, session).has_application_keys()
    codes = [_key_code(key, are_application_keys) for key in keys]
    if not session.has_terminal:  # It may have pipes, and a terminal in line mode takes a newline too.
        return [text, *codes]
    typed = re.sub(r"\r?\n", _ENTER, text)
    return [typed[:-1], _ENTER, *codes] if typed.endswith(_ENTER) else [typed, *codes]


def type_into(session: Session, strokes: Sequence[str], offset: int) -> list[Typed]:
    """Send the strokes, and give the lines that a terminal may echo. `offset` is the size of the output so far."""
    typed: list[Typed] = []
    first, *others = [stroke for stroke in strokes if stroke] or [""]
    with locked(session.folder / "typing.lock"):  # Another call must not come between a text and its Enter.
        if session.has_terminal:
            text, *keys = strokes
            typed = _note_typed(session, text, offset, is_edited=_ENTER in keys and (not text or keys[0] != _ENTER))
        session.backend.nudge(session.ref, first)
        for stroke in others:
            time.sleep(_PAUSE_SECONDS)
            try:
                session.backend.nudge(session.ref, stroke)
            except OffcutError:
                if not _has_ended(session):  # If it has, the stroke before made it quit, which is no failure.
                    raise
                break
    return typed


def typed_into(session: Session, after: int) -> list[Typed]:
    """The typed lines whose numbers are higher than `after`."""
    later = [(number, offset) for number, offset in _typed_offsets(session) if number > after]
    texts = session.backend.recall(session.ref) if later else {}
    return [Typed(number, offset, texts.get(str(number))) for number, offset in later]


def forget_typed(session: Session) -> None:
    (session.folder / _OFFSETS_FILE).unlink(missing_ok=True)


def _key_code(name: str, has_application_keys: bool) -> str:
    """What that key sends to a terminal. A full-screen program asks for other codes for the cursor keys."""
    key = name.lower()
    if key in _CURSOR_KEYS:
        return f"\x1b{'O' if has_application_keys else '['}{_CURSOR_KEYS[key]}"
    if code := _OTHER_KEYS.get(key, _TEXT_KEYS.get(key)):
        return code
    raise UsageError(f"session send: there is no key {name[:40]!r}; there are {_KEY_NAMES}")


def _key_for_a_pipe(name: str) -> str:
    """Without a terminal, a key is no more than its character: ctrl-c would interrupt nothing."""
    _key_code(name, has_application_keys=False)
    if name.lower() not in _TEXT_KEYS:
        raise UsageError(f"session send: {name} needs a terminal; start the session without --no-pty, or stop it")
    return _TEXT_KEYS[name.lower()]


def _note_typed(session: Session, text: str, offset: int, *, is_edited: bool) -> list[Typed]:
    """`is_edited` says that keys or earlier calls, and not `text` alone, have made the line that Enter ends."""
    lines = [line if len(line) <= _LONGEST_LINE else "" for line in map(str.strip, re.split(r"[\r\n]", text)) if line]
    lines = [*lines[:-1], ""] if is_edited else lines
    offsets = _typed_offsets(session)
    first = offsets[-1][0] + 1 if offsets else 0
    typed = [Typed(number, offset, line) for number, line in enumerate(lines, first)][-_MOST_LINES:]
    session.backend.remember(session.ref, {str(each.number): each.text or "" for each in typed})
    with replacing(session.folder / _OFFSETS_FILE) as file:
        file.write(orjson.dumps([*offsets, *((each.number, offset) for each in typed)][-_MOST_LINES:]))
    return typed


def _typed_offsets(session: Session) -> list[tuple[int, int]]:
    """The number and the output offset of each of the latest typed lines."""
    with contextlib.suppress(FileNotFoundError):
        return orjson.loads((session.folder / _OFFSETS_FILE).read_bytes())
    return []


def _has_ended(session: Session) -> bool:
    """Ask the keeper, which knows a moment before a probe does."""
    try:
        session.backend.nudge(session.ref, "")
    except OffcutError:
        return True
    return False
