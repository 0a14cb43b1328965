"""What the finders share: whether a name is a secret's, and whether a value is a secret, code, prose or a stand-in."""

import functools
import re
from typing import Literal

Secret = tuple[int, int, str]
"""The start and the end of a secret, and its kind."""

Secrecy = Literal["", "key", "token", "password"]
"""A password may be any text, and a token any that is no word. A plain key is secret only if it looks random."""

_LEAST_PARTS_PER_CHARACTER = 0.29

CREDENTIAL = "credential"
"""The kind of every secret that is known only by where it stands, so that it has the same marker everywhere."""


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names.
_EVERYDAY_NAMES = ("PWD", "OLDPWD", "PASS", "Pass", "SSH_AUTH_SOCK")
"""Folders, a test's result and a socket."""
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "passcode", "secret", "requirepass", "masterauth", "sshpass")
_PASSWORD_WORDS = {"pass", "pwd", "pw", "psk"}
_TOKEN_ENDINGS = (
    "token",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "credential",
    "credentials",
    "dockerconfigjson",
    "dockercfg",
)
_KEY_WORDS = {"key", "auth", "authorization", "cookie", "sig", "signature", "salt", "session", "sessionid"}

_KINDS_OF_SECRET_KEY = _word_set(
    "api access account admin app application auth client consumer crypt decryption deploy encryption hmac jwt license"
    " master preshared private secret service session shared signing storage stripe subscription webhook write"
)
_KINDS_OF_OPEN_KEY = _word_set(
    "public pub publishable cache primary foreign partition sort row object idempotency gpg pgp host s3 map hash lookup"
    " message msg project issue routing translation ssh"
)
_KINDS_OF_OPEN_TOKEN = _word_set(
    "next progress page pagination continuation cursor marker sync resume cancel cancellation idempotency unexpected"
    " pad eos bos unk sep cls mask start stop end last first prev previous current expected key"
)
_SAYS_NOTHING = _word_set("value val string str text plain data base b base64 hex raw bytes encoded hash confirmation")
_DESCRIBES = _word_set(
    "file files path dir directory folder url uri endpoint host id ids name names type kind length len size count limit"
    " max min ttl expiry expires expiration timeout age field label header prefix param policy format store backend"
    " provider command cmd helper prompt hint enabled required reset arn ref version algorithm usage mode method sock"
    " env var variable manager class classes validators hashers stdin at pattern regex regexp issuer audience region"
    " namespace location encoder scheme scope scopes port lifetime duration interval seconds minutes hours days"
)

# Values.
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


@functools.lru_cache(4096)
def secrecy_of(name: str) -> Secrecy:
    """Which kind of secret a name says that its value is, if any."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    while words[1:] and words[-1] in _SAYS_NOTHING:
        words.pop()
    if not words or words[-1] in _DESCRIBES or name in _EVERYDAY_NAMES:
        return ""
    if found := _by_its_ending(words):
        return found
    # In `SECRET_FOR_CI` or `API_KEY_PROD` the telling word comes earlier. Only variables are named that way.
    earlier = (_by_its_ending(words[:end]) for end in range(1, len(words))) if name.isupper() else ()
    return "token" if any(each in ("token", "password") for each in earlier) else ""


def _by_its_ending(words: list[str]) -> Secrecy:
    last, before = words[-1], words[-2] if words[1:] else ""
    if last.endswith(_PASSWORD_ENDINGS) or last in _PASSWORD_WORDS:
        return "password"
    if last.endswith(_TOKEN_ENDINGS):
        return "" if before in _KINDS_OF_OPEN_TOKEN else "token"
    if last == "key" and before in _KINDS_OF_SECRET_KEY:
        return "token"
    return "key" if last in _KEY_WORDS and before not in _KINDS_OF_OPEN_KEY else ""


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
    """Judge a value that is known to be text, since it is quoted or a shell would take it so."""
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
    """Judge a value that may be an expression. `is_a_setting` says that only it and its name are in the line."""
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
