"""Editing a JSON settings file as text, so that comments, order and spacing stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ..._base.quick_typing import NamedTuple

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/|[{}\[\]:,]|[^\s{}\[\]:,"/]+', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]|\\.)*"|,(?=\s*[}\]])', re.DOTALL)
_NEW_FILE = "{\n}\n"


class _Member(NamedTuple):
    """Indexes of tokens."""

    name: int
    value: int
    after: int
    """The comma or brace that follows it."""


def parse(text: str, allows_last_commas: bool = False) -> dict[str, Any]:
    """Raises `ValueError`, with the place, unless the text is a JSON object, comments aside."""
    blanked = _TOKEN.sub(lambda token: re.sub(r"\S", " ", token[0]) if _is_comment(token) else token[0], text)
    if allows_last_commas:
        blanked = _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[0] == "," else found[0], blanked)
    if not blanked.strip():
        return {}
    if not blanked.lstrip().startswith("{"):
        raise ValueError("it is not a JSON object")
    try:
        return json.loads(blanked)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_blank(text: str) -> bool:
    """Whether it has not even the outer braces."""
    return not _tokens(text)


def add(text: str, path: Sequence[str], value: object) -> str:
    """With a new member, in objects that are made as needed."""
    if is_blank(text):
        text = _NEW_FILE + text
    for depth, name in enumerate(path[:-1], 1):
        opening = _opening(_tokens(text), path[: depth - 1])
        if name not in _members(_tokens(text), opening):
            text = _insert(text, opening, name, None, depth)
    return _insert(text, _opening(_tokens(text), path[:-1]), path[-1], value, len(path))


def replace(text: str, path: Sequence[str], value: object) -> str:
    tokens = tokens_of(text, path)
    return text[: tokens[0].start()] + spell(value) + text[tokens[-1].end() :]


def remove(text: str, path: Sequence[str]) -> str:
    """Without that member, but with any comment that was inside it. The empty path takes away a new file's braces."""
    if not path:
        return text.removeprefix(_NEW_FILE)
    tokens = _tokens(text)
    member = _members(tokens, _opening(tokens, path[:-1]))[path[-1]]
    if text.startswith("{}", tokens[member.value].start()):  # Never one of ours, which have space inside.
        return text
    has_comma = tokens[member.after][0] == ","
    start, end = tokens[member.name].start(), tokens[member.after if has_comma else member.after - 1].end()
    before, after = text[:start], text[end:]
    if not has_comma and (comma := tokens[member.name - 1])[0] == ",":
        before = before[: comma.start()] + before[comma.end() :]
    if comments := [token[0] for token in _TOKEN.finditer(text, start, end) if _is_comment(token)]:
        return before + "".join(comment + _line_end(text) for comment in comments) + after
    joined = re.sub(r"\r?\n[ \t]*\Z", "", before)
    would_comment_out = list(_TOKEN.finditer(joined))[-1][0].startswith("//") and after.partition("\n")[0].strip()
    return (before if would_comment_out else joined) + after


def spell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def tokens_of(text: str, path: Sequence[str]) -> list[re.Match[str]]:
    """Those of a member's value, without comments."""
    tokens = _tokens(text)
    member = _members(tokens, _opening(tokens, path[:-1]))[path[-1]]
    return tokens[member.value : member.after]


def _is_comment(token: re.Match[str]) -> bool:
    return token[0].startswith("/")


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not _is_comment(token)]


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _opening(tokens: Sequence[re.Match[str]], path: Sequence[str]) -> int:
    opening = 0
    for name in path:
        opening = _members(tokens, opening)[name].value
    return opening


def _members(tokens: Sequence[re.Match[str]], opening: int) -> dict[str, _Member]:
    members: dict[str, _Member] = {}
    depth, start = 0, opening + 1
    for index in range(opening + 1, len(tokens)):
        mark = tokens[index][0]
        if depth == 0 and mark in (",", "}"):
            if index > start:
                members[json.loads(tokens[start][0])] = _Member(start, start + 2, index)
            if mark == "}":
                break
            start = index + 1
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(mark, 0)
    return members


def _insert(text: str, opening: int, name: str, value: object, depth: int) -> str:
    """As the first member, so that no other line changes. A value of `None` is a new, empty object."""
    tokens = _tokens(text)
    brace, is_empty = tokens[opening].end(), tokens[opening + 1][0] == "}"
    indentation = re.search(r"\n([ \t]+)\S", text)
    is_inline = "\n" not in text[brace : tokens[opening + 1].start()]
    lead = "" if is_inline else _line_end(text) + (indentation[1] if indentation else "  ") * depth
    dumped = f"{{{lead or ' '}}}" if value is None else spell(value)
    return f"{text[:brace]}{lead}{json.dumps(name)}: {dumped}{'' if is_empty else ','}{text[brace:]}"
