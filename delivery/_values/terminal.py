"""What a terminal would show of a text, line for line, and whether a stream needs more than that to be drawn."""

import re
from collections.abc import Callable, Iterator

from ..._base.constants import ESCAPE_SEQUENCE
from ..._base.text import to_text

_ESCAPE = re.compile(rf"\x1b(?:{ESCAPE_SEQUENCE}|[ -/]{{1,2}}[0-~]|[=>78DEHMc\\])")
_SPELLED_ESCAPE = re.compile(r"\^\[(?=\[[0-9;?]*[A-Za-z]|\([A-Z])")
_TO_FIRST_COLUMN = re.compile(r"\x1b\[(?:[01]?G|[0-9]{3,4}D|2K)")
_ERASED = re.compile(r"\r(?:\x1b\[[0-9;]{0,16}m){0,8}\x1b\[0?K")
_RED = re.compile(r"\x1b\[(?:[0-9]{1,2};){0,4}(?:[349]1|38;5;(?:1|9|160|196))(?:;[0-9]{1,2}){0,4}m")
_STAMP = r"\n\ufeff?\[?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}(?:\.[0-9]{1,9})?Z\]?(?: |(?=\r?\n))"
_ACTIONS_STAMP = r"\ufeff?[0-9-]{10}T[0-9:]{8}\.[0-9]{7}Z"
_RUNNER_MARKS = ("##[group]", "##[error]", "##[section]", "[Pipeline] ")
_OTHER_CI_MARKS = ("travis_fold:", "travis_time:", "section_start:", "\nFinished: FAILURE", "\tSet up job\t")
_PROGRESS = (
    r"[0-9] ?%|[0-9] ?[a-zA-Z]{0,3} ?/ ?[0-9]+\b(?!/)|[0-9] of [0-9]|B/s|it/s|\bETA\b|[0-9] ?[kKMG]i?B\b|\.\.\.|[=#]{3}"
    r"|--:--|[\u2500-\u259f\u2800-\u28ff]|(?:^| )[-|/\\](?: |$)| $"
)
_LEAST_RECORDS = 4
_TRIED_FRAMES = 20
_BLANK = "\ud801"
"""Stands for a frame that was erased. No decoded text holds a high surrogate."""
_REWOUND = "\ud802"
"""Ends a frame that a control code, and no carriage return, has left."""
MOVE = r"\x1b(?:\[(?:[0-9]*[AFLMTd]|[0-9;]*[Hf]|2J|u|\?(?:47|1047|1049)h)|[8Mc])"
_ALWAYS_DRAWN_BYTES = 8 << 20
_END_BYTES = 1 << 18
_STEP = 1 << 14
_BLOCK = 1 << 20
_LEAST_RECORDS_A_NEWLINE = 3
"""A spreadsheet that ends rows with a CR breaks lines inside a cell with a newline."""


def clean_terminal(text: str, *, keep_stamps: bool = False) -> str:
    r"""The same lines without colours, redrawn frames, carriage returns and a CI runner's timestamps.

    A carriage return that ends a record, and not a frame of a progress display, is spelled `\x0d`.
    """
    if not keep_stamps and (has_runner_marks(text) or has_actions_stamps(text)):
        text = without_stamps(text)
    return as_displayed(text).replace("\r", "\\x0d")


def as_displayed(text: str) -> str:
    """Without what a terminal would not show. Any carriage return that is left ends a record."""
    text = _real_escapes(text).removeprefix("\ufeff")
    if "\x1b" in text:
        text = _ESCAPE.sub("", _ERASED.sub("\r" + _BLANK, _TO_FIRST_COLUMN.sub(_REWOUND + "\r", text)))
    text = text.replace("\r\n", "\n")
    if "\r" in text or "\b" in text:
        text = "\n".join(_redrawn(line) if "\r" in line or "\b" in line else line for line in text.split("\n"))
    return text.replace(_BLANK, "").replace(_REWOUND, "").replace("\a", "").replace("\x0f", "")


def without_colours(text: str) -> str:
    """Without the codes for colours and styles. Any other code stays."""
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", text) if "\x1b" in text else text


def has_runner_marks(text: str) -> bool:
    return any(mark in text for mark in _RUNNER_MARKS)


def is_a_ci_log(text: str) -> bool:
    """Whether it is the log of a whole job, by the marks that CI services put around its steps."""
    return has_runner_marks(text) or has_actions_stamps(text) or any(mark in text for mark in _OTHER_CI_MARKS)


def has_actions_stamps(text: str) -> bool:
    """GitHub Actions and Azure Pipelines give seven decimals, which few programs do."""
    return text[27:29].strip("0123456789 \r\n") == "Z" and bool(re.match(_ACTIONS_STAMP, text))


def without_stamps(text: str) -> str:
    bare, count = re.subn(_STAMP, "\n", "\n" + text)
    # A runner stamps nearly every line. A stamp here and there is the program's own, and may matter.
    return bare[1:] if count * 3 > text.count("\n") else text


def red_lines(text: str) -> list[bool]:
    text = _real_escapes(text)
    if "\x1b" not in text:
        return [False] * (text.count("\n") + 1)
    return list(map(bool, map(_RED.search, text.split("\n"))))


def _real_escapes(text: str) -> str:
    return _SPELLED_ESCAPE.sub("\x1b", text) if "^[" in text else text


def _redrawn(line: str) -> str:
    line = line.rstrip("\r" + _REWOUND)
    return line if holds_records(line) else _last_frame(line)


def holds_records(line: str) -> bool:
    """Whether its carriage returns end lines of data. A display erases, or begins with one, or looks like progress."""
    if line.count("\r") < _LEAST_RECORDS or line.startswith("\r") or any(map(line.count, (_BLANK, _REWOUND, "\b"))):
        return False
    frames = [frame[:200] for frame in line.split("\r", _TRIED_FRAMES)[:-1]]
    has_columns = any(
        len(counts := {frame.count(mark) for frame in frames}) == 1 and 0 not in counts for mark in ",;\t"
    )
    if has_columns and not re.search(_PROGRESS, frames[0]):
        return True
    return sum(bool(re.search(_PROGRESS, frame)) for frame in frames) * 2 < len(frames)


def _last_frame(line: str) -> str:
    frame = line.rpartition("\r")[2]
    if "\b" not in frame:
        return frame
    cells: list[str] = []
    column = 0
    for stretch in frame.split("\b"):
        cells[column : column + len(stretch)] = stretch
        column = max(0, column + len(stretch) - 1)
    return "".join(cells)


def is_redrawn(read: Callable[[int, int], bytes], size: int) -> bool:
    """`read` gives the bytes between two offsets.

    Drawing a very long log for the sake of a few redraws would take many times as long as excerpting it. So such a
    stream counts only if one of its ends keeps redrawing, or the screen is cleared near its end.
    """
    if size <= _ALWAYS_DRAWN_BYTES:
        return _has_a_move(read(0, size))
    head, tail = read(0, _END_BYTES), read(size - _END_BYTES, size)
    return _keeps_redrawing(head) or _keeps_redrawing(tail) or b"\x1b[2J" in tail or b"\x1bc" in tail


def has_cr_line_ends(read: Callable[[int, int], bytes], size: int) -> bool:
    """By both of its ends, since a log may begin or end with a progress display."""

    def has_records(data: bytes) -> bool:
        if data.count(b"\r") <= data.count(b"\n") * _LEAST_RECORDS_A_NEWLINE or b"\x1b" in data:
            return False
        return data.count(b"\r\n") <= 1 and holds_records(to_text(data).strip("\r\n"))

    return has_records(read(0, min(size, _STEP))) and has_records(read(max(0, size - _STEP), size))


def with_newlines(read: Callable[[int, int], bytes], size: int) -> Iterator[bytes]:
    """Such a stream with a newline for each CR."""
    return (read(start, min(size, start + _BLOCK)).replace(b"\r", b"\n") for start in range(0, size, _BLOCK))


def _keeps_redrawing(data: bytes) -> bool:
    steps = range(0, len(data), _STEP)
    return 2 * sum(_has_a_move(data[start : start + _STEP]) for start in steps) > len(steps)


def _has_a_move(data: bytes) -> bool:
    return b"\x1b" in data and bool(re.search(MOVE.encode(), data))
