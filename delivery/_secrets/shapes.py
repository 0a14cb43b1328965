"""Secrets known by their shape or their place: vendors' tokens, passwords in URLs and logins, and private keys."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from .signs import MARKED, PREFIXED, PREFIXED_OF_A_SESSION
from .values import CREDENTIAL, Secret, is_a_stand_in, line_start, looks_random

# Vendors' tokens.
_LONG_WORD = r"[A-Za-z0-9_./+-]{14,}+"
_SHORT_TEXT = 10_000
_REACH_OF_A_MARK = 200
_IN_A_SIGNED_URL = ("X-Amz-Credential=", "AWSAccessKeyId=")
"""Such a link has only the key's name, and is meant to be passed on."""
_COMMON_BEGINNINGS = ("api-key", "facebook-token", "crates-token", "mailgun-key")
"""Ordinary names begin as these do, so the rest must look random."""

# Passwords and tokens in a URL, after a scheme such as `Bearer`, or after a program's short flag.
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

# Private keys.
_KIND = "private-key"
_EDGE = r"(?:-----|---- )(BEGIN|END) ([A-Z0-9 ]{1,60}?) ?-{4,5}"
_PUTTY = r"Private-Lines: ?[0-9]+((?:(?!Private-)[\s\S]){0,8000})"
_BREAK = r"(?:\\{1,4}r)?(?:\\{1,4}n|\n)"
_LINE_END = r"(?:(?:\^M)?\$| *+[|\u2502])?"
"""What `cat -A` or a box may put after each line."""
_BODY_AT_THE_END = rf"(?<![A-Za-z0-9+/=^])[A-Za-z0-9+/=]++(?=[\s\"',;+\\]*+{_LINE_END}\Z)"
_BODY_IN_QUOTES = r"""(?<=["'])(?:[A-Za-z0-9+/]{16,}+=*|[A-Za-z0-9+/]++=+)(?=["'])"""
_OF_A_KEYS_WIDTH = (
    r"""(?m)(?<![^\s:"'-])\+?([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?)(?:(?:\\n)?["'][,;]?(?: \+)?)?"""
    rf"{_LINE_END}\r?$"
)
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Charset): "
_WIDTHS = (64, 70)
"""Of PEM's lines, and of OpenSSH's."""
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_BASE64_AS_A = bytes.maketrans(_BASE64, b"A" * len(_BASE64))
_LEAST_BODY = 16
_MOST_OTHER_ROWS = 8
"""Headers, blank lines, and what stands between the lines of a key in source code."""
_LONGEST_BLOCK = 1 << 16
_LONGEST_LEAD = 300
_LONGEST_LINE = 1000


def well_known_tokens(text: str, of_sessions_too: bool) -> Iterator[Secret]:
    """Tokens in a vendor's format. Where two formats fit, the more particular comes first."""
    is_there = _test_for_prefixes(text) if len(text) > _SHORT_TEXT else text.__contains__
    for kind, prefixes, rest in PREFIXED + PREFIXED_OF_A_SESSION if of_sessions_too else PREFIXED:
        for prefix in filter(is_there, prefixes.split()):
            for match in re.finditer(f"{re.escape(prefix)}{rest}(?![A-Za-z0-9])", text):
                if not of_sessions_too and text.endswith(_IN_A_SIGNED_URL, 0, match.start()):
                    continue
                if _begins_a_word(text, match.start()) and (kind not in _COMMON_BEGINNINGS or looks_random(match[0])):
                    yield *match.span(), kind
    for kind, mark, pattern in MARKED:
        position = 0
        while (position := text.find(mark, position)) >= 0:
            start, end = max(0, position - _REACH_OF_A_MARK), position + 2 * _REACH_OF_A_MARK
            yield from ((*match.span(1), kind) for match in re.compile(pattern).finditer(text, start, end))
            position += _REACH_OF_A_MARK  # The marks up to there have been covered.


def _test_for_prefixes(text: str) -> Callable[[str], bool]:
    """Whether a long word of the text has a prefix. With so many to try, that is far faster than searching all."""
    from ..._base import simd  # Not at the top: short output would pay for it.

    words = " ".join(set(re.findall(_LONG_WORD, text))).encode()
    return lambda prefix: simd.contains(words, prefix.encode())


def _begins_a_word(text: str, position: int) -> bool:
    r"""An escape such as `\n`, `\u0000` or `%3D` ends the word before it."""
    return bool(re.search(r"(?:\A|[^A-Za-z0-9]|\\.|\\x..|\\u....|%..)\Z", text[max(0, position - 6) : position]))


def url_passwords(text: str, only_certain: bool) -> Iterator[Secret]:
    """Passwords and tokens in URLs. One that repeats its user's name, as in `guest:guest@`, is not certain."""
    for start, end, kind in _found(text, _PASSWORDS_IN_URLS, _TOKENS_IN_URLS):
        if not (only_certain and text.endswith(f"/{text[start:end]}:", 0, start)):
            yield start, end, kind


def login_secrets(text: str) -> Iterator[Secret]:
    """Passwords and tokens outside URLs, such as a program's argument or a header's value."""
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


def private_keys(text: str, only_certain: bool) -> Iterator[Secret]:
    r"""The bodies of private keys. The lines that begin and end one stay, so that the reader knows what it is.

    A reader may get any part of a key, with a line number or a diff's sign before each line. So there are two ways in:

    1. From a BEGIN or an END line, the body runs on for as long as it is base64, over line ends and spelled `\n`.
    2. A line of just PEM's width that is random base64 is taken for a part of a key, unless it is seen to be a part of
       something public. So is the shorter line after it. One such line alone is not certain.
    """
    public: list[tuple[int, int]] = []
    for start, end, is_private in _blocks(text):
        if is_private:
            yield from ((*part, _KIND) for part in _joined_in_a_line(text, _body(text, start, end)))
        else:
            public += _body(text, start, end)
    known = {end for _, end in public}
    lines = [(start, end) for start, end in _lines_of_a_keys_width(text) if end not in known]
    yield from ((*line, _KIND) for line in (_with_a_neighbour(text, lines) if only_certain else lines))


def _with_a_neighbour(text: str, lines: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for upper, lower in itertools.pairwise(lines):
        if text.count("\n", upper[1], lower[0]) == 1:
            yield from (upper, lower)


def _blocks(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each body's range, and whether it is private. Where one edge is missing, the range is only what it may be."""
    edges = list(re.finditer(_EDGE, text)) if "-BEGIN " in text or "-END " in text or "- BEGIN " in text else []
    for earlier, edge, later in zip([None, *edges], edges, [*edges[1:], None], strict=False):
        is_private = "PRIVATE" in edge[2] or "SECRET" in edge[2]
        if edge[1] == "BEGIN":
            yield edge.end(), min(later.start() if later else len(text), edge.end() + _LONGEST_BLOCK), is_private
        elif not earlier or earlier[1] == "END":
            yield _start_of_body(text, earlier.end() if earlier else 0, edge.start()), edge.start(), is_private
    for block in re.finditer(_PUTTY, text) if "Private-Lines:" in text else ():
        yield *block.span(1), True


def _start_of_body(text: str, least: int, end: int) -> int:
    """Where the body begins above an END line that has no BEGIN. The body's last line may be short."""
    rows = _rows(text, max(least, end - _LONGEST_BLOCK), end)
    start = end
    for count, (row_start, row_end) in enumerate(reversed(rows)):
        part = _base64_in(text, row_start, row_end)
        if part and part[1] - part[0] >= _LEAST_BODY:
            start = row_start
        elif count > 3:
            break
    return start


def _body(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a body, up to the first line that is none, since code may only mention a BEGIN line."""
    rows = _rows(text, start, end)
    if len(rows) == 1:  # The line ends have become spaces, or are gone.
        whole = re.compile(rf"\s*([A-Za-z0-9+/=]{{{_LEAST_BODY},}}(?: +[A-Za-z0-9+/=]+)*)").match(text, start, end)
        yield from [whole.span(1)] if whole else []
        return
    has_begun, other_rows = False, 0
    for position, (row_start, row_end) in enumerate(rows):
        part = _base64_in(text, row_start, row_end)
        is_the_end_lines_lead = position == len(rows) - 1 and text.startswith("----", end)
        if part and part[1] - part[0] >= _LEAST_BODY and not re.search(_HEADER, text[row_start:row_end]):
            has_begun, other_rows = True, 0
            yield part
        elif (other_rows := other_rows + 1) > _MOST_OTHER_ROWS:
            return
        elif has_begun and part and not is_the_end_lines_lead:  # The last line is short, and so is PGP's checksum.
            yield part
            if not text.startswith("----", end):
                return


def _rows(text: str, start: int, end: int) -> list[tuple[int, int]]:
    breaks = [match.span() for match in re.compile(_BREAK).finditer(text, start, end)]
    return list(zip([start, *(last for _, last in breaks)], [*(first for first, _ in breaks), end], strict=True))


def _base64_in(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The base64 that a row ends with or, as in a log of JSON, has inside. A diff's `+` before it is no part of it."""
    row = text[start:end]
    found = re.search(_BODY_AT_THE_END, row)
    if not found or len(found[0]) < _LEAST_BODY:
        inside = (each for each in re.finditer(_BODY_IN_QUOTES, row) if each[0].endswith("=") or looks_random(each[0]))
        found = next(inside, found)
    if not found or not found[0].strip("+"):
        return None
    has_a_sign = found[0].startswith("+") and len(found[0]) not in _WIDTHS
    return start + found.start() + has_a_sign, start + found.end()


def _joined_in_a_line(text: str, parts: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """A key in a string needs only one marker."""
    joined: list[tuple[int, int]] = []
    for start, end in parts:
        is_in_the_same_line = joined and "\n" not in text[joined[-1][1] : start]
        joined.append((joined.pop()[0] if is_in_the_same_line else start, end))
    return joined


def _lines_of_a_keys_width(text: str) -> Iterator[tuple[int, int]]:
    if b"A" * min(_WIDTHS) not in text.encode(errors="replace").translate(_BASE64_AS_A):  # The pattern is slow.
        return
    for match in re.finditer(_OF_A_KEYS_WIDTH, text):
        body, start = match[1], line_start(text, match.start(), _LONGEST_LEAD)
        lead = text[start : match.start()]
        if body.islower() or body.isupper() or not looks_random(body) or not _is_only_a_place(lead):
            continue
        yield match.span(1)
        row_start = text.find("\n", match.end(), match.end() + 1) + 1
        row_end = text.find("\n", row_start, row_start + _LONGEST_LINE) % (len(text) + 1)
        last = _base64_in(text, row_start, min(row_end, row_start + _LONGEST_LINE)) if row_start else None
        if last and abs(last[0] - row_start - len(lead)) <= 1 and _could_end_a_key(text[slice(*last)]):
            yield last


def _is_only_a_place(lead: str) -> bool:
    """Whether this is what `grep`, `cat -n`, a diff or a log puts before a line, and not a label of its own."""
    return bool(re.fullmatch(r"(?:\S*[0-9./]\S*[:-]|[^A-Za-z]*[0-9][0-9T:.Z\] -]*)?[\s<>|\u2502+\"'-]*", lead))


def _could_end_a_key(part: str) -> bool:
    return len(part) < max(_WIDTHS) and (part.endswith("=") or looks_random(part))
