"""Whether a name says that its value is a secret."""

import functools
import re
from typing import Literal

Secrecy = Literal["", "key", "token", "password"]
"""A password may be any text, and a token any that is no word. A plain key is secret only if it looks random."""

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


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KINDS_OF_SECRET_KEY = _words(
    "api access account admin app application auth client consumer crypt decryption deploy encryption hmac jwt license"
    " master preshared private secret service session shared signing storage stripe subscription webhook write"
)
_KINDS_OF_OPEN_KEY = _words(
    "public pub publishable cache primary foreign partition sort row object idempotency gpg pgp host s3 map hash lookup"
    " message msg project issue routing translation ssh"
)
_KINDS_OF_OPEN_TOKEN = _words(
    "next progress page pagination continuation cursor marker sync resume cancel cancellation idempotency unexpected"
    " pad eos bos unk sep cls mask start stop end last first prev previous current expected key"
)
_SAYS_NOTHING = _words("value val string str text plain data base b base64 hex raw bytes encoded hash confirmation")
_DESCRIBES = _words(
    "file files path dir directory folder url uri endpoint host id ids name names type kind length len size count limit"
    " max min ttl expiry expires expiration timeout age field label header prefix param policy format store backend"
    " provider command cmd helper prompt hint enabled required reset arn ref version algorithm usage mode method sock"
    " env var variable manager class classes validators hashers stdin at pattern regex regexp issuer audience region"
    " namespace location encoder scheme scope scopes port lifetime duration interval seconds minutes hours days"
)


@functools.lru_cache(4096)
def secrecy_of(name: str) -> Secrecy:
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
