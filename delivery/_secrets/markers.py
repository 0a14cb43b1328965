"""The marker that stands in a secret's place, and the guard against writing one there. A leaf, like `signs`."""

OPENING = "[masked:"
MARKER = r"\[masked:[\w-]+:[0-9a-f]{8}\]"
TAG_DIGITS = 8

_COPIED_MARKER = r"masked:([\w-]+):[0-9a-f]{8}(?=\\*\])"
"""In a pattern for `sed`, its brackets are escaped."""


def refusal_for_markers(value: object, already_written: str = "") -> str:
    """What to tell a model whose command or write, a text or any JSON value, holds a marker. Empty if it holds none.

    A marker that is in `already_written` does not count.
    """
    text = value if isinstance(value, str) else repr(value)
    if "masked:" not in text:
        return ""
    import re  # Not at the top: every wrapped command would pay for it.

    found = next((each for each in re.finditer(_COPIED_MARKER, text) if each[0] not in already_written), None)
    if not found:
        return ""
    way = "let a command take it from where it lies, as `. ./.env`, `cp` and `sed` can"
    if (variable := found[1].removeprefix("env-")) != found[1]:
        way = f'write "${variable}" in a shell command'
        if re.search("UR[LI]|DSN", variable):
            way = f'let a shell command take it from "${variable}", of which the marker may be only the password'
    return (
        f"Nothing was run or written: [{found[0]}] is only a marker, which Offcut has shown in place of a secret."
        f" To use the value without seeing it, {way}. To change a file that holds it, edit only the text around it."
    )
