"""Editing a list as text. JSON and TOML spell lists alike, so each gives the list's tokens, without its comments."""

from __future__ import annotations

import re
from collections.abc import Sequence

Tokens = Sequence[re.Match[str]]

_OUR_SPACE = "  "
"""What a list that we have made has inside it when it is empty, by which it is told from the user's."""


def marked_as_ours(text: str, tokens: Tokens) -> str:
    return text[: tokens[0].end()] + _OUR_SPACE + text[tokens[-1].start() :]


def is_ours_and_empty(text: str, tokens: Tokens) -> bool:
    return text[tokens[0].end() : tokens[-1].start()] == _OUR_SPACE


def prepend(text: str, tokens: Tokens, items: Sequence[str]) -> str:
    """At the beginning, and laid out like the first item, so that no other line changes."""
    if len(tokens) == 2:
        at = tokens[0].end() + is_ours_and_empty(text, tokens)
        return text[:at] + ", ".join(items) + text[at:]
    at = tokens[1].start()
    indentation = re.search(r"\r?\n[ \t]*\Z", text[tokens[0].end() : at])
    return text[:at] + "".join(f"{item},{indentation[0] if indentation else ' '}" for item in items) + text[at:]


def append(text: str, tokens: Tokens, item: str) -> str:
    """Straight after the last item, of which there must be one."""
    at = tokens[-2].end()
    return f"{text[:at]}, {item}{text[at:]}"


def remove(text: str, tokens: Tokens, start: int, count: int) -> str:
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


def _bounds(tokens: Tokens) -> list[int]:
    """The indexes of its own brackets and commas."""
    bounds, depth = [0], 0
    for index, token in enumerate(tokens):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
        if depth == 0 or (depth == 1 and token[0] == ","):
            bounds.append(index)
    return bounds
