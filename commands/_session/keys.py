"""What the keys of a keyboard send, as xterm has it."""

import string

from ...scopes import UsageError

ENTER = "\r"

_TEXT_KEYS = {"enter": "\n", "tab": "\t", "space": " "}
_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION_KEYS = ["OP", "OQ", "OR", "OS", *(f"[{number}~" for number in (15, 17, 18, 19, 20, 21, 23, 24))]
_OTHER_KEYS = {
    "enter": ENTER,
    "escape": "\x1b",
    "esc": "\x1b",
    "ctrl-\\": "\x1c",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "page-up": "\x1b[5~",
    "page-down": "\x1b[6~",
    "shift-tab": "\x1b[Z",
    **{f"ctrl-{letter}": chr(code) for code, letter in enumerate(string.ascii_lowercase, 1)},
    **{f"f{number}": f"\x1b{code}" for number, code in enumerate(_FUNCTION_KEYS, 1)},
}
_LISTED = (
    "enter, tab, shift-tab, space, escape, backspace, delete, up, down, left, right, home, end, page-up, page-down, "
    "f1 to f12, ctrl-a to ctrl-z, and ctrl-\\"
)


def key_code(name: str, has_application_keys: bool) -> str:
    """What that key sends to a terminal. A full-screen program asks for other codes for the cursor keys."""
    key = name.lower()
    if key in _CURSOR_KEYS:
        return f"\x1b{'O' if has_application_keys else '['}{_CURSOR_KEYS[key]}"
    if code := _OTHER_KEYS.get(key, _TEXT_KEYS.get(key)):
        return code
    raise UsageError(f"session send: there is no key {name[:40]!r}; there are {_LISTED}")


def key_for_a_pipe(name: str) -> str:
    """Without a terminal, a key is no more than its character: ctrl-c would interrupt nothing."""
    key_code(name, has_application_keys=False)
    if name.lower() not in _TEXT_KEYS:
        raise UsageError(f"session send: {name} needs a terminal; start the session without --no-pty, or stop it")
    return _TEXT_KEYS[name.lower()]
