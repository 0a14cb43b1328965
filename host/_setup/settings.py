"""A client's settings file, in JSON or TOML. Each edit is checked to change one key and nothing else."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from ..._base.errors import OffcutError
from . import json_text, toml_text
from .edits import BOM, read_file

KeyPath = tuple[str, ...]
_Tokens = Sequence[re.Match[str]]
"""Those of a list, without its comments. JSON and TOML spell lists alike, so the same functions edit both."""

_OUR_SPACE = "  "
"""What a list that we have made has inside it when it is empty, by which it is told from the user's."""


class LeftAlone(OffcutError):
    def __init__(self, path: Path, problem: object) -> None:
        super().__init__(f"{path} was left alone: {problem}; mend that and run setup again")


class ClientSettings:
    """Edits stay in `text`. Every method may raise `LeftAlone`."""

    def __init__(self, path: Path, allows_last_commas: bool = False) -> None:
        self.path = path
        self._allows_last_commas = allows_last_commas
        self.original = read_file(path)
        """`None` if there is no file."""
        self._syntax = toml_text if path.suffix == ".toml" else json_text
        self._body = (self.original or "").removeprefix(BOM)
        self._document = self._parse(self._body)

    @property
    def text(self) -> str:
        return BOM + self._body if (self.original or "").startswith(BOM) else self._body

    def has(self, key: KeyPath) -> bool:
        """The empty key stands for the document itself."""
        return key[-1] in self._table(key[:-1]) if key else not self._syntax.is_blank(self._body)

    def get(self, key: KeyPath) -> Any:
        return self._table(key[:-1]).get(key[-1]) if key else self._document

    def string(self, key: KeyPath) -> str:
        """Empty if it is not set."""
        if self.has(key) and not isinstance(self.get(key), str):
            raise LeftAlone(self.path, f"{'.'.join(key)} is not a string")
        return self.get(key) or ""

    def strings(self, key: KeyPath) -> list[str]:
        """A list of strings, or one alone."""
        value: object = self.get(key) if self.has(key) else []
        items = cast("list[object]", value) if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise LeftAlone(self.path, f"{'.'.join(key)} is not a list of strings")
        return cast("list[str]", items)

    def items(self, key: KeyPath) -> list[Any]:
        """Those of a list. Empty if it is not set."""
        if self.has(key) and not isinstance(self.get(key), list):
            raise LeftAlone(self.path, f"{'.'.join(key)} is not a list")
        return list(self.get(key) or [])

    def table(self, key: KeyPath) -> dict[str, Any]:
        """Empty if it is not set."""
        return dict(self._table(key))

    def set(self, key: KeyPath, value: object) -> None:
        if self.has(key) and self.get(key) == value:
            return
        is_table = hasattr(value, "items")
        if self.has(key) and not is_table:
            self._change(key, self._syntax.replace(self._body, key, value))
        else:  # A table is written anew, which is the way that keeps the comments inside it.
            self.remove(key)
            self._change(key, self._syntax.add(self._body, key, value))
        self._expect(key, value)

    def remove(self, key: KeyPath) -> None:
        if self.has(key):
            self._change(key, self._syntax.remove(self._body, key))

    def prepend(self, key: KeyPath, items: Sequence[object]) -> None:
        """Put these at the beginning of a list, which is made if need be."""
        wanted = [*items, *self.items(key)]
        if not self.has(key):
            self.set(key, [])
            self._change(key, _marked_as_ours(self._body, self._tokens_of(key)))
        self._change(key, _prepended(self._body, self._tokens_of(key), list(map(self._syntax.spell, items))))
        self._expect(key, wanted)

    def append(self, key: KeyPath, item: object) -> None:
        """Put this at the end of a list, which is made if need be."""
        if not (items := self.items(key)):
            self.prepend(key, [item])
            return
        self._change(key, _appended(self._body, self._tokens_of(key), self._syntax.spell(item)))
        self._expect(key, [*items, item])

    def remove_items(self, key: KeyPath, start: int, count: int) -> None:
        """A list that `prepend` has made goes with its last item."""
        wanted = self.items(key)
        del wanted[start : start + count]
        self._change(key, _without_items(self._body, self._tokens_of(key), start, count))
        self._expect(key, wanted)
        if _is_ours_and_empty(self._body, self._tokens_of(key)):
            self.remove(key)

    def _tokens_of(self, key: KeyPath) -> _Tokens:
        if not (tokens := self._syntax.tokens_of(self._body, key)):
            raise LeftAlone(self.path, f"it is written in a way that leaves no safe edit of {'.'.join(key)}")
        return tokens

    def _expect(self, key: KeyPath, value: object) -> None:
        if _canonical(self.get(key)) != _canonical(value):
            raise LeftAlone(self.path, f"it cannot hold {value!r:.80}")

    def _change(self, key: KeyPath, body: str) -> None:
        try:
            document = self._loads(body)
        except ValueError:
            document = None
        if document is None or _canonical(_apart_from(key, document)) != _canonical(_apart_from(key, self._document)):
            raise LeftAlone(self.path, f"it is written in a way that leaves no safe edit of {'.'.join(key)}")
        self._body, self._document = body, document

    def _parse(self, text: str) -> dict[str, Any]:
        try:
            document = self._loads(text)
            _canonical(document)
        except (ValueError, RecursionError) as error:
            raise LeftAlone(self.path, error) from None
        return document

    def _loads(self, text: str) -> dict[str, Any]:
        if self._allows_last_commas:
            return json_text.parse(text, allows_last_commas=True)
        return self._syntax.parse(text)

    def _table(self, key: KeyPath) -> dict[str, Any]:
        table = self._document
        for depth, name in enumerate(key, 1):
            if not isinstance(table.get(name, {}), dict):
                kind = "a table" if self._syntax is toml_text else "an object"
                raise LeftAlone(self.path, f"{'.'.join(key[:depth])} is not {kind}")
            table = table.get(name, {})
        return table


def _apart_from(key: KeyPath, table: dict[str, Any]) -> dict[str, Any]:
    """Without that key, and without the tables above it that hold nothing else."""
    if not key:
        return table
    rest = {name: value for name, value in table.items() if name != key[0]}
    inner = _apart_from(key[1:], table.get(key[0], {})) if key[1:] else None
    return rest | {key[0]: inner} if inner else rest


def _canonical(value: object) -> str:
    """Equal for equal values, also where one is NaN."""
    return json.dumps(value, sort_keys=True, default=str)


def _marked_as_ours(text: str, tokens: _Tokens) -> str:
    return text[: tokens[0].end()] + _OUR_SPACE + text[tokens[-1].start() :]


def _is_ours_and_empty(text: str, tokens: _Tokens) -> bool:
    return text[tokens[0].end() : tokens[-1].start()] == _OUR_SPACE


def _prepended(text: str, tokens: _Tokens, items: Sequence[str]) -> str:
    """At the beginning, and laid out like the first item, so that no other line changes."""
    if len(tokens) == 2:
        at = tokens[0].end() + _is_ours_and_empty(text, tokens)
        return text[:at] + ", ".join(items) + text[at:]
    at = tokens[1].start()
    indentation = re.search(r"\r?\n[ \t]*\Z", text[tokens[0].end() : at])
    return text[:at] + "".join(f"{item},{indentation[0] if indentation else ' '}" for item in items) + text[at:]


def _appended(text: str, tokens: _Tokens, item: str) -> str:
    """Straight after the last item, of which there must be one."""
    at = tokens[-2].end()
    return f"{text[:at]}, {item}{text[at:]}"


def _without_items(text: str, tokens: _Tokens, start: int, count: int) -> str:
    """Without that many items, but with any comment that was among them."""
    bounds = _bounds(tokens)
    first, last = bounds[start] + 1, bounds[start + count]
    if tokens[last][0] == ",":
        end = tokens[last].end()
        end += 0 if last == len(tokens) - 2 else len(text[end:]) - len(text[end:].lstrip())
    else:
        first, last = first - (start > 0), last - 1  # The comma before it goes in place of one after it.
        end = tokens[last].end()
    gaps = (text[tokens[index].end() : tokens[index + 1].start()] for index in range(first, last))
    return text[: tokens[first].start()] + "".join(filter(str.strip, gaps)) + text[end:]


def _bounds(tokens: _Tokens) -> list[int]:
    """The indexes of its own brackets and commas."""
    bounds, depth = [0], 0
    for index, token in enumerate(tokens):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
        if depth == 0 or (depth == 1 and token[0] == ","):
            bounds.append(index)
    return bounds
