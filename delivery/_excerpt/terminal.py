"""What a terminal would show of a text. Every function keeps the number of lines."""

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M])"
)
_SPELLED_ESCAPE = re.compile(r"\^\[(?=\[[0-9;?]*[A-Za-z]|\([A-Z])")
_TO_FIRST_COLUMN = re.compile(r"\x1b\[(?:[01]?G|[0-9]{3,4}D|2K)")
_ERASED = re.compile(r"\r(?:\x1b\[[0-9;]{0,16}m){0,8}\x1b\[0?K")
_RED = re.compile(r"\x1b\[(?:[0-9]{1,2};){0,4}(?:[349]1|38;5;(?:1|9|160|196))(?:;[0-9]{1,2}){0,4}m")
_STAMP = re.compile(r"\n\ufeff?\[?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}(?:\.[0-9]{1,9})?Z\]?(?: |(?=\r?\n))")
_BLANK = "\ud801"
"""Stands for a frame that was erased. No decoded text holds a high surrogate."""


def clean_terminal(text: str) -> str:
    """The same lines without colours, redrawn frames, carriage returns and per-line CI timestamps."""
    text = _real_escapes(_without_stamps(text)).removeprefix("\ufeff")
    if "\x1b" in text:
        text = _ESCAPE.sub("", _ERASED.sub("\r" + _BLANK, _TO_FIRST_COLUMN.sub("\r", text)))
    text = text.replace("\r\n", "\n")
    if "\r" in text or "\b" in text:
        text = "\n".join(_last_frame(line) if "\r" in line or "\b" in line else line for line in text.split("\n"))
    return text.replace(_BLANK, "").replace("\a", "")


def red_lines(text: str) -> list[bool]:
    text = _real_escapes(text)
    if "\x1b" not in text:
        return [False] * (text.count("\n") + 1)
    return list(map(bool, map(_RED.search, text.split("\n"))))


def _real_escapes(text: str) -> str:
    return _SPELLED_ESCAPE.sub("\x1b", text) if "^[" in text else text


def _without_stamps(text: str) -> str:
    bare, count = _STAMP.subn("\n", "\n" + text)
    # A runner stamps nearly every line. A stamp here and there is the program's own, and may matter.
    return bare[1:] if count * 3 > text.count("\n") else text


def _last_frame(line: str) -> str:
    frame = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in frame:
        return frame
    cells: list[str] = []
    column = 0
    for stretch in frame.split("\b"):
        cells[column : column + len(stretch)] = stretch
        column = max(0, column + len(stretch) - 1)
    return "".join(cells)
