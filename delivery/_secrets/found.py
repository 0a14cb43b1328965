"""What the finders give, and how they tell a generated string from words."""

import re

Secret = tuple[int, int, str]
"""The start and the end of a secret, and its kind."""

CREDENTIAL = "credential"
"""The kind of every secret that is known only by where it stands, so that it has the same marker everywhere."""

_LEAST_PARTS_PER_CHARACTER = 0.29


def looks_random(text: str) -> bool:
    """Words change between letters, capitals and digits about every fifth character, and keys every second."""
    parts: list[str] = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", text)
    length = sum(map(len, parts))
    is_mixed = any(map(str.isdigit, parts)) or not (text.islower() or text.isupper())
    return length >= 8 and is_mixed and len(parts) - text.count("_") >= length * _LEAST_PARTS_PER_CHARACTER


def line_start(text: str, position: int, reach: int) -> int:
    """Where the line begins, or the place `reach` characters back if that is nearer."""
    least = max(0, position - reach)
    return text.rfind("\n", least, position) + 1 or least
