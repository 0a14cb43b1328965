"""Editing one member of a JSON settings file as text, so that comments, order and spacing stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|[{}\[\]:,]|[^\s{}\[\]:,"/]+', re.DOTALL)


class _Member(NamedTuple):
    start: int
    value: int
    """Indexes of tokens: its name's, its value's first, and the comma or brace after it."""
    after: int


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith("/")]


def parse(text: str) -> dict[str, Any]:
    """Raises `ValueError`, with the place, unless the text is a JSON object, comments aside."""
    blanked = _TOKEN.sub(lambda token: re.sub(r"\S", " ", token[0]) if token[0][0] == "/" else token[0], text)
    if not blanked.strip():
        return {}
    if not blanked.lstrip().startswith("{"):
        raise ValueError("it is not a JSON object")
    return json.loads(blanked)


def lookup(text: str, section: str, key: str) -> Any:
    members = parse(text).get(section, {})
    if type(members) is not type({}):
        raise ValueError(f'"{section}" is not an object')
    return members.get(key)


def _members(tokens: Sequence[re.Match[str]], opening: int) -> dict[str, _Member]:
    members: dict[str, _Member] = {}
    depth, start = 0, opening + 1
    for index in range(opening + 1, len(tokens)):
        mark = tokens[index][0]
        if depth == 0 and mark in ",}":
            if index > start:
                members[json.loads(tokens[start][0])] = _Member(start, start + 2, index)
            if mark == "}":
                break
            start = index + 1
        depth += (mark in "{[") - (mark in "}]")
    return members


def with_member(text: str, section: str, key: str, value: object) -> str:
    if lookup(text, section, key) == value:
        return text
    text = text if _tokens(text) else text + "{\n}\n"
    if section not in parse(text):
        text = _insert(text, 0, section, None, depth=1)
    tokens = _tokens(text)
    opening = _members(tokens, 0)[section].value
    if old := _members(tokens, opening).get(key):
        return text[: tokens[old.value].start()] + _dump(value) + text[tokens[old.after - 1].end() :]
    return _insert(text, opening, key, value, depth=2)


def without_member(text: str, section: str, key: str) -> str:
    """Also takes away a section, or all the text, that `with_member` had added and that is now empty."""
    if lookup(text, section, key) is None:
        return text
    text = _delete(text, _members(_tokens(text), 0)[section].value, key)
    tokens = _tokens(text)
    member = _members(tokens, 0)[section]
    if re.fullmatch(r"\{\s+\}", text[tokens[member.value].start() : tokens[member.after - 1].end()]):
        text = _delete(text, 0, section)
    return text.removesuffix("{\n}\n")


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _insert(text: str, opening: int, key: str, value: object, depth: int) -> str:
    """As the first member, so that no other line changes. A value of `None` is a new, empty section."""
    tokens = _tokens(text)
    brace, is_empty = tokens[opening].end(), tokens[opening + 1][0] == "}"
    indentation = re.search(r"\n([ \t]+)\S", text)
    line_end = "\r\n" if "\r\n" in text else "\n"
    inline = "\n" not in text[brace : tokens[opening + 1].start()]
    lead = "" if inline else line_end + (indentation[1] if indentation else "  ") * depth
    dumped = f"{{{lead or ' '}}}" if value is None else _dump(value)
    return f"{text[:brace]}{lead}{_dump(key)}: {dumped}{'' if is_empty else ','}{text[brace:]}"


def _delete(text: str, opening: int, key: str) -> str:
    tokens = _tokens(text)
    member = _members(tokens, opening)[key]
    before = re.sub(r"\r?\n[ \t]*\Z", "", text[: tokens[member.start].start()])
    if tokens[member.after][0] == ",":
        return before + text[tokens[member.after].end() :]
    if (comma := tokens[member.start - 1])[0] == ",":
        before = before[: comma.start()] + before[comma.end() :]
    return before + text[tokens[member.after - 1].end() :]
