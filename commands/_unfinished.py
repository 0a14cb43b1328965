"""The word that a running program is in the middle of. A line filter cannot judge it yet, so it is held back."""

import re

LONGEST_WORD = 4096
_ENDS_A_PROMPT = tuple(":>?$#%)]")


def unfinished_word(text: str) -> str:
    """What `text` ends with, unless that is a space or the end of a prompt."""
    return "" if text.endswith(_ENDS_A_PROMPT) else re.split(r"\s", text[-LONGEST_WORD:])[-1]
