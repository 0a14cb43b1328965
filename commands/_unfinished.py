"""The word that a running program is in the middle of. A line filter cannot judge it yet, so it is held back."""

import re

from ..delivery._values.channel import Channel

LONGEST_WORD = 4096
_ENDS_A_PROMPT = tuple(":>?$#%)]")


def unfinished_word(text: str, channel: Channel) -> str:
    """What `text` ends with, unless that is a space, the end of a prompt, or nothing that the filter could replace."""
    word = "" if text.endswith(_ENDS_A_PROMPT) else re.split(r"\s", text[-LONGEST_WORD:])[-1]
    return word if channel.needs_whole_lines(word) else ""
