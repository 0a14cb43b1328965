"""The escape codes of a terminal, and which of them change its text."""

import re

_LONGEST_COLOUR = 64
_LONGEST_STRING = 1 << 16
_STRING = rf"[\]PX^_][^\x07\x1b\n]{{0,{_LONGEST_STRING}}}+"
"""A title, a link or a picture, up to its terminator."""
_ANY = rf"\[[0-?]{{0,64}}+[ -/]{{0,4}}+[@-~]|{_STRING}(?:\x07|\x1b\\)|[ -/]{{0,2}}[0-Z\\^-~]"
_OBEYED = (
    r"\[(?:[0-9]{0,4}[@A-GLMPSTX`abde]|[0-2]?[JK]|[0-9]{0,4}(?:;[0-9]{0,4})?[Hfr]|[su]|(?:4|\?[0-9;]{1,40})[hl])"
    r"|[78DEMc]|\([0B]"
)

_IGNORED = re.compile(rf"\x1b(?!{_OBEYED})(?:{_ANY})?")
_SILENT_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(rf"(?:\x1b(?:\[[0-?]{{0,64}}[ -/]{{0,4}}|{_STRING}\x1b?|[ -/]{{0,2}}))\Z")
_NO_COLOUR = re.compile(r"\x1b(?!\[[0-9;]*[mK])")
_LONE_RETURN = re.compile(r"\r(?!\r?\n|\Z)")
_MODE_SWITCH = re.compile(rb"\x1b\[\?(1|47|1047|1049)[hl]")


def obeyed_part(text: str) -> str:
    """Without colours, titles and all else that leaves the text as it is. The emulator would trip over some of it."""
    return _SILENT_CONTROLS.sub("", _IGNORED.sub("", text))


def split_unfinished(text: str) -> tuple[str, str]:
    """The text up to a code that has not ended yet, and the beginning of that code."""
    last = text.rfind("\x1b", 0, -1)
    found = _UNFINISHED.search(text, max(last, 0)) if "\x1b" in text else None
    return (text[: found.start()], found[0]) if found else (text, "")


def outside_codes(text: str, position: int) -> int:
    """That position or, if it is inside a colour code, the start of the code."""
    before = text[max(0, position - _LONGEST_COLOUR) : position]
    return position - len(split_unfinished(before)[1])


def is_plain(text: str) -> bool:
    """Whether it only adds text, in any colour, and never goes back over any."""
    if "\b" in text or ("\r" in text and _LONE_RETURN.search(text)):
        return False
    return "\x1b" not in text or not _NO_COLOUR.search(text)


def mode_switches(data: bytes) -> bytes:
    """The last code that sets each of the modes which outlast any amount of drawing."""
    switches = _MODE_SWITCH.finditer(data) if b"?" in data else ()
    return b"".join({found[1]: found[0] for found in switches}.values())
