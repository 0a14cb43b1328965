"""Secrets that are known by their place: in a URL, after a scheme such as `Bearer`, or after a program's short flag."""

import re
from collections.abc import Iterator, Sequence

from .found import CREDENTIAL, Secret, looks_random
from .values import is_a_stand_in

_CHARACTER = r"""[^\s"'\\]"""
"""No secret runs over a quote or a backslash, or masking would break the JSON around it."""
_QUOTE = r"""(?:\\*+["'])?"""
_WORD = f"{_QUOTE}({_CHARACTER}{{3,}})"
_SAME_COMMAND = r"[^\n|;]{0,400}?"
_CURLS_USER = f"curl{_SAME_COMMAND} (?:-u ?|--user[ =]){_QUOTE}"
_SLASHES = r":(?<!file:)\\?/\\?/"
"""PHP's JSON escapes them."""
_USER = r"""[^\s/:@"'<>\\\[]{0,200}+"""
_PORT = r"(?:[0-9]+|\$\w+|\$?\{\w*\}|%[sd])[/?#,]"
# The password may have an `@` or a slash of its own, so it ends at the last `@` before something like a host.
_BEFORE_THE_HOST = r"""@(?![^\s/@"']*+@|[\w-]*+/[^\s@"']*+@|sha256:)[\w\[$.{/-]"""
_IN_A_URL = rf"""{_SLASHES}{_USER}:((?!{_PORT})[^\s"'<>\\]{{1,500}}?){_BEFORE_THE_HOST}"""
# With a slash in it, this would be the `git@host:owner/name@tag` of a repository.
_AFTER_AN_ADDRESS = rf"""{_SLASHES}{_USER}@{_USER}:((?!{_PORT})[^\s/"'<>\\]{{1,500}}?){_BEFORE_THE_HOST}"""

# A word that every match has, and a pattern whose first group is the secret.
_PASSWORDS_IN_URLS = (
    ("@", _IN_A_URL),
    ("@", _AFTER_AN_ADDRESS),
    ("@tcp(", r""":([^\s:"'\\]{3,200})@tcp\("""),
    ("assword=", r"""://[^\s"'<>]{0,500}?[?&;][Pp]assword=([^\s"'<>\\&;]{4,})"""),
)
_TOKENS_IN_URLS = (("://", r"://([A-Za-z0-9_%-]{20,}+):?(?:x-oauth-basic)?@"),)
_PASSWORDS = (
    ("curl ", rf"""{_CURLS_USER}[^\s:"'\\]*:({_CHARACTER}{{3,}})"""),
    ("mysql", rf"mysql(?:dump|admin)?\b{_SAME_COMMAND} -p(?!rint|rune|ath|erm|[0-9]+:[0-9]){_WORD}"),
    ("sshpass", rf"sshpass -p ?{_WORD}"),
    (" login ", rf"(?:docker|podman|helm registry|az) login{_SAME_COMMAND} -p {_WORD}"),
    ("redis-cli", rf"redis-cli{_SAME_COMMAND} -a {_WORD}"),
    ("machine ", rf"machine \S+\s+login \S+\s+password ({_CHARACTER}+)"),
    ("432:", rf"(?m)[\w*]:[56]432:[\w*-]+:[\w.*-]+:({_CHARACTER}{{3,}})\r?$"),  # PostgreSQL's `.pgpass`.
    ("IDENTIFIED BY", r"""IDENTIFIED BY '([^'"\\\n]+)'"""),
)
# The same, for what is secret only if it looks random.
_TOKENS = (
    ("earer ", r"earer ([A-Za-z0-9._~+/|-]{16,}=*)"),
    ("Basic ", r"Basic ([A-Za-z0-9+/]{12,}=*)"),
    ("curl ", rf"""{_CURLS_USER}([\w-]{{16,}}):[\s"'\\]"""),
)


_Rules = Sequence[tuple[str, str]]


def url_passwords(text: str, only_certain: bool) -> Iterator[Secret]:
    """One that repeats its user's name, as in `guest:guest@`, is not certain."""
    for start, end, kind in _found(text, _PASSWORDS_IN_URLS, _TOKENS_IN_URLS):
        if not (only_certain and text.endswith(f"/{text[start:end]}:", 0, start)):
            yield start, end, kind


def login_secrets(text: str) -> Iterator[Secret]:
    """Those outside URLs."""
    return _found(text, _PASSWORDS, _TOKENS)


def _found(text: str, passwords: _Rules, tokens: _Rules) -> Iterator[Secret]:
    for word, pattern in passwords:
        for match in re.finditer(pattern, text) if word in text else ():
            if not is_a_stand_in(match[1]) and match[1].lower() not in ("password", "pass", "x-oauth-basic"):
                yield *match.span(1), CREDENTIAL
    for word, pattern in tokens:
        for match in re.finditer(pattern, text) if word in text else ():
            if looks_random(match[1]):
                yield *match.span(1), CREDENTIAL
