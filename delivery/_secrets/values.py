"""Whether what follows a secret's name is the secret, or only code, prose or a stand-in for it."""

import re

from .found import looks_random
from .names import Secrecy

_STAND_INS = (
    r"[$%#]?[{(\[<].*[})\]>]|\$[A-Z_a-z]\w*|%[A-Z_a-z]\w*%?|(?:%[sd]\W?)+",  # A variable, or a field to fill in.
    r"(?:\$[({]|\{\{).*|.*(?:\$\{|\{\{ ?)[\w.]{1,60}+ ?[}:|].*",  # A template.
    r"[*x.#_?\u2022-]+|.*(?:\*{3}|\.{3}|\u2026).*|your[-_ ].*|redacted|hidden|filtered",  # Something hidden already.
    r"true|false|none|null|nil|undefined|yes|no|on|off|required|optional|[~^][0-9][0-9.]*",  # Or a version.
)
_PLACE = r"(?:~|\.{0,2})/[\w.@/-]*|[a-z][a-z0-9+]*://.*|[A-Za-z]:\\.*|[\w./-]+\.(?:json|pem|key|p12|txt|ya?ml)"
_NAME_OR_CALL = r"[&*!@]*([A-Za-z_][\w.:>?-]*)([(\[<].*)?"
_OTHER_CODE = r"/\^.*|0x[0-9A-Fa-f]{1,8}[LU]*|[0-9]+<<[0-9]+"
_WORDS = r"[A-Za-z_][A-Za-z_. :-]*[0-9]?"
_NAMES_A_SECRET = r"(?i)pass|pwd|secret|token|key|cred"
_NAMED_AS_A_SECRET = r"(?:Token|Credentials?|Key|Secret|Password|_(?:token|key|secret|password))\Z"
_SHORTEST_PASSWORD, _SHORTEST_TOKEN, _SHORTEST_KEY = 4, 8, 20
_SHORTEST_BARE_WORD = 8


def is_a_stand_in(value: str) -> bool:
    is_generated = len(value) > 12 and value[0] in "$%" and value[1] not in "({" and looks_random(value)
    return not is_generated and bool(re.fullmatch("|".join(_STAND_INS), value, re.IGNORECASE))


def is_a_place(value: str) -> bool:
    """A path or a URL. Base64 may begin with a slash too."""
    return bool(re.fullmatch(_PLACE, value)) and not (value.startswith("/") and looks_random(value))


def is_an_expression(value: str) -> bool:
    """A call, a subscript or a constant's name, where a shell's text could stand too."""
    return bool(re.fullmatch(r"[a-z_][\w.]+[(\[][\w.,()\[\]]*|[A-Z]+_[A-Z_]+", value))


def is_secret_literal(value: str, secrecy: Secrecy) -> bool:
    """For a value that is known to be text, since it is quoted or a shell would take it so."""
    if len(value) < _SHORTEST_PASSWORD or is_a_stand_in(value) or is_a_place(value):
        return False
    if secrecy == "key":
        return len(value) >= _SHORTEST_KEY and " " not in value and looks_random(value) and not _is_a_cache_key(value)
    is_words = bool(re.fullmatch(_WORDS, value)) and not looks_random(value)
    says_its_name = is_words and bool(re.search(_NAMES_A_SECRET, value))
    if secrecy == "token":
        is_a_name = is_words and (len(value) < _SHORTEST_KEY or (says_its_name and "_" in value))
        return len(value) >= _SHORTEST_TOKEN and " " not in value and not is_a_name
    return not (says_its_name and (" " in value or len(value) <= len("password")))  # That would be a label.


def is_secret_unquoted(value: str, secrecy: Secrecy, is_a_setting: bool) -> bool:
    """For one that may be an expression. `is_a_setting` says that it and its name have a line to themselves."""
    if not is_secret_literal(value, secrecy) or re.fullmatch(_OTHER_CODE, value):
        return False
    if value.isdecimal():
        return secrecy == "password" and len(value) >= 6
    if not (code := re.fullmatch(_NAME_OR_CALL, value)):
        return value[0] not in "([{" or looks_random(value)
    name, is_called = code[1], bool(code[2])
    is_a_path = bool(re.match(r"[a-z_]+[0-9]{0,2}(?:\??\.|::|->)[A-Za-z_]", name))
    has_digits = bool(re.search(r"[0-9]{2}|[0-9][A-Za-z]", name))
    says_its_name = bool(re.search(_NAMES_A_SECRET, name))
    if is_a_path and (is_called or says_its_name or not has_digits):
        return False
    if is_called:
        return looks_random(value) and ((has_digits and not name.islower()) or bool(re.search(r"[#$%^@~!]", value)))
    if re.search(_NAMED_AS_A_SECRET, name) and (secrecy != "password" or not is_a_setting):
        return False
    if has_digits or (looks_random(name) and not (says_its_name and name.isalpha())):
        return True
    is_a_variable = "." in name or "_" in name or says_its_name or name.endswith(":")
    is_chosen = name[-1].isdigit() or (is_a_setting and len(name) >= _SHORTEST_BARE_WORD)
    return secrecy == "password" and ((is_chosen and not is_a_variable) or (is_a_setting and "-" in name))


def _is_a_cache_key(value: str) -> bool:
    return bool(re.fullmatch(r"(?:[A-Za-z0-9.]{1,12}-)+[0-9a-f]{32,}", value))
