"""Editing a TOML settings file as text, so that comments, order and spacing stay as they are.

tomlkit only spells new values. Its own edits count the comments below a table as part of it, and delete them with it.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit

from ..._base.quick_typing import NamedTuple

_STRING = r'"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\]|\\.)*"|\'[^\']*\''
_TOKEN = re.compile(rf"{_STRING}|#[^\r\n]*|\n|[\[\]{{}}=,]|[^\s\[\]{{}}=,#\"']+", re.DOTALL)

_Path = tuple[str, ...]


class _Statement(NamedTuple):
    """A table's header, or a key with its value."""

    path: _Path
    start: int
    end: int
    table: _Path | None = None
    """The table that the key is written in; `None` for a header."""
    brace: int | None = None
    """Where the inside of its value begins, if that is an inline table."""
    is_inline: bool = False
    """Whether it stands inside an inline table."""


def parse(text: str) -> dict[str, Any]:
    """Raises `ValueError`, with the place."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(str(error).replace("end of document", f"line {len(text.splitlines())}")) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_blank(text: str) -> bool:
    return not parse(text)


def add(text: str, path: Sequence[str], value: object) -> str:
    """With a new key, wherever the way that its table is written allows one."""
    path = tuple(path)
    parent, statements = path[:-1], _TomlReader(text).statements
    inline = [each for each in statements if each.brace is not None and path[: len(each.path)] == each.path]
    if inline:
        holder = max(inline, key=lambda each: len(each.path))
        pair, at = _pair(path[len(holder.path) :], value), holder.brace or 0
        first = next((each.start for each in statements if at <= each.start < holder.end), None)
        return f"{text[:at]}{pair}{text[at:]}" if first is None else f"{text[:first]}{pair}, {text[first:]}"
    if isinstance(value, dict):
        members: dict[str, object] = value  # pyright: ignore[reportUnknownVariableType]
        return _with_table(text, path, [_pair([name], member) for name, member in members.items()])
    for each in reversed(statements):
        table = each.path if each.table is None else each.table
        if not each.is_inline and each.path[: len(parent)] == parent and len(table) <= len(parent):
            return _with_lines(text, _end_of_line(text, each.end), [_pair(path[len(table) :], value)])
    return _with_table(text, parent, [_pair(path[-1:], value)])


def replace(text: str, path: Sequence[str], value: object) -> str:
    tokens = tokens_of(text, path)
    return text[: tokens[0].start()] + spell(value) + text[tokens[-1].end() :] if tokens else text


def remove(text: str, path: Sequence[str]) -> str:
    """Without that key or table, but with every comment."""
    path = tuple(path)
    while path and (found := [each for each in _TomlReader(text).statements if each.path[: len(path)] == path]):
        text = _without(text, found[-1])
    return text


def spell(value: object) -> str:
    item: Any = value
    if isinstance(value, dict):
        item = tomlkit.inline_table()
        item.update(value)
    return tomlkit.item(item).as_string()  # pyright: ignore


def tokens_of(text: str, path: Sequence[str]) -> list[re.Match[str]]:
    """Those of a key's value, without comments and line ends. Empty if it is written as tables."""
    for each in _TomlReader(text).statements:
        if each.path == tuple(path) and each.table is not None:
            tokens = [token for token in _TOKEN.finditer(text, each.start, each.end) if token[0][0] not in "#\n"]
            return tokens[[token[0] for token in tokens].index("=") + 1 :]
    return []


def _pair(path: Sequence[str], value: object) -> str:
    return f"{_key(path)} = {spell(value)}"


def _key(path: Sequence[str]) -> str:
    return ".".join(tomlkit.key(name).as_string() for name in path)


def _with_table(text: str, path: _Path, pairs: list[str]) -> str:
    lines = [f"[{_key(path)}]", *pairs]
    if not text:
        return "".join(f"{line}\n" for line in lines)
    return _with_lines(text, len(re.sub(r"\r?\n\Z", "", text)), ["", *lines])


def _with_lines(text: str, at: int, lines: list[str]) -> str:
    """Each goes in with the line end before it, which is how it comes out again."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    return text[:at] + "".join(line_end + line for line in lines) + text[at:]


def _end_of_line(text: str, position: int) -> int:
    found = re.compile(r"\r?\n").search(text, position)
    return found.start() if found else len(text)


def _without(text: str, statement: _Statement) -> str:
    before, after = text[: statement.start], text[statement.end :]
    if statement.is_inline:
        if comma := re.match(r"[ \t]*, ?", after):
            return before + after[comma.end() :]
        return re.sub(r",[ \t]*\Z", "", before) + after
    inside = [token[0] for token in _TOKEN.finditer(text, statement.start, statement.end) if token[0].startswith("#")]
    rest_of_line = text[statement.end : _end_of_line(text, statement.end)]
    if inside or rest_of_line.strip():
        return before + "".join(f"{comment}\n" for comment in inside) + after.lstrip(" \t")
    before, after = before.rstrip(" \t"), after.removeprefix(rest_of_line)
    if not before:
        return re.sub(r"\A(\r?\n){1,2}" if statement.table is None else r"\A\r?\n", "", after)
    is_set_apart = statement.table is None and re.match(r"\Z|\r?\n(\Z|\r?\n)", after)
    return re.sub(r"(\r?\n){1,2}\Z" if is_set_apart else r"\r?\n\Z", "", before) + after


class _TomlReader:
    """Finds the statements of a text that is known to be valid."""

    def __init__(self, text: str) -> None:
        self.statements: list[_Statement] = []
        self._text = text
        self._tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]
        self._next = 0
        table: _Path = ()
        while self._next < len(self._tokens):
            if self._peek() == "\n":
                self._next += 1
            elif self._peek() == "[":
                start, end = self._skip(until="\n")
                table = _path_of(text[start:end].strip("[]"))
                self.statements.append(_Statement(table, start, end))
            else:
                self._read_pair(table, is_inline=False)

    def _peek(self) -> str:
        return self._tokens[self._next][0] if self._next < len(self._tokens) else "\n"

    def _skip(self, *, until: str) -> tuple[int, int]:
        """Go on to one of these characters outside all brackets, and give the extent of what was passed."""
        start, depth = self._tokens[self._next].start(), 0
        while depth or self._peek() not in tuple(until):
            depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(self._peek(), 0)
            self._next += 1
        return start, self._tokens[self._next - 1].end()

    def _read_pair(self, table: _Path, is_inline: bool) -> None:
        start, key_end = self._skip(until="=")
        path = (*table, *_path_of(self._text[start:key_end]))
        self._next += 1
        index, brace = len(self.statements), None
        if self._peek() == "{":
            brace = self._tokens[self._next].end()
            self._next += 1
            while self._peek() != "}":
                if self._peek() in (",", "\n"):
                    self._next += 1
                else:
                    self._read_pair(path, is_inline=True)
            end = self._tokens[self._next].end()
            self._next += 1
        else:
            _, end = self._skip(until="\n,}")
        self.statements.insert(index, _Statement(path, start, end, table, brace, is_inline))


def _path_of(key: str) -> _Path:
    path: list[str] = []
    nested: Any = tomllib.loads(f"{key} = 0")
    while nested:
        [(name, nested)] = nested.items()
        path.append(name)
    return tuple(path)
