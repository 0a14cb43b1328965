"""Telling what kind of text a stream is, by the command that printed it and by its shape.

The command suggests a kind, and then a loose likeness is enough. Without a suggestion the shape must be plain, and
after a failure it must be beyond doubt, since compilers and tests quote code too.
"""

import functools
import re
from collections.abc import Sequence
from typing import Literal

from .._output import PayloadKind
from .invocation import Program, programs_in
from .tables import table_form

TextKind = Literal["log", "diff", "source", "json", "hits", "listing", "prose", "binary", "table", "history"]
"""What a stream is taken for. A log is whatever is none of the others."""

SEARCHERS = {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "ugrep", "git grep"}
_LISTERS = {"ls", "find", "fd", "fdfind", "tree", "du", "git ls-files", "git ls-tree"}
_HISTORIES = {"git log", "git reflog", "git shortlog", "hg log", "jj log", "svn log"}
_READERS = {"cat", "sed", "head", "tail", "nl", "bat", "awk", "fit", "git show", "git blame"}
_SUFFIXES: dict[TextKind, str] = {
    "source": "py pyi js mjs cjs jsx ts mts cts tsx go rs java c h cc cpp cxx hh hpp hxx cs kt scala swift rb php lua "
    "pl sh bash sql css scss html vue ex exs hs ml dart zig yaml yml toml",
    "prose": "md markdown mdx rst adoc",
}

_SAMPLED_LINES = 300
_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])
_HUNK = r"(?m)^@@+ -[0-9]"
_DIFF_START = r"diff |--- \S|commit [0-9a-f]{7}|From [0-9a-f]{40}|Index: |Only in |@@ -"
_PLAIN_DIFF = r"(?:diff .*\n)?[0-9,]+[acd][0-9,]+\n[<>] "
_COMMIT = r"commit [0-9a-f]{40}"
_JSON_START = r'\ufeff?\s*(?:\[\s*){0,20}(?:\{\s*["}]|\[\s*(?:"|-?[0-9.]+\s*,))'
_HIT = r"(?:[^\s:]{1,300}(?:\.\w{1,8}:|[:-][0-9]+[:-](?![0-9]{2}[-+:TZ .,\]]))|[0-9]+[:-](?![0-9]{2}[:-])|--$)"
_ASKED_HIT = r"(?![0-9]{4}-[0-9]{2}-)(?:[^:\t]{1,300}:[0-9]+:(?![0-9]{2}[ .,Z\]])|[^\s:]*[/.]\w[^\s:]*:)|" + _HIT
_DIAGNOSTIC = r"[^\s:]{1,300}:[0-9]+(?::[0-9]+: |: (?:fatal )?(?:error|warning|note))"
_LISTED = (
    r"(?:[-dlcbps][-rwxsStT]{9}|[\w.@+~-]*/[^\s:]*:?$|[\w@+~.-]+\.[a-zA-Z]\w{0,7}$|"
    r"[\u2502\s\xa0]*[\u251c\u2514]\u2500|[0-9.]+[KMG]?\t\S+$)"
)
_ASKED_LISTED = r"[^\s:]+(?: [^\s:]+){0,2}:?$|[| ]*[|`]-- |\./|" + _LISTED
_SENTENCE = r"(?:[-*>] )?[^\W\d_]+,?(?: [^\W\d_]+[,.;]?){7}"
_STATEMENT = (
    r"\s*(?:[0-9]+\t\s*)?(?:(?:def|class|import|from|return|raise|if|elif|else|for|while|try|except|with|fn|func|pub"
    r"|let|const|var|function|export|package|use|public|private|static|struct|type|end|fi|done|async|await|assert|self)\b"
    r"|#include|#define|.*;\s*$)"
)
_CODE = (
    _STATEMENT + r"|\s*(?:[0-9]+\t\s*)?(?://|/\*|\* |\"\"\"|@\w|[})\]]|[\w.\[\]]+ [-+:|]?= |[\w.]+\(.*\)$|.*[{,(]\s*$)"
)


def is_binary(data: bytes) -> bool:
    """By its control characters alone: bytes that are not UTF-8 may be text in a legacy encoding."""
    data = data[:65536]
    return len(data) - len(data.translate(None, _CONTROLS)) > len(data) / 20


def begins_like_json(text: str) -> bool:
    return bool(re.match(_JSON_START, text))


def file_read_by(programs: Sequence[Program]) -> str:
    """The name of the file that these programs print, if that is all that they do."""
    if not all(program.name in _READERS for program in programs):
        return ""
    names = (operand for program in programs for operand in program.operands)
    return next((name for name in names if re.search(r"\.[a-zA-Z]\w*$", name)), "")


def kind_of(text: str, command: str = "", *, failed: bool | None = None) -> TextKind:
    """What a text is taken for, if this shell text has printed it. Its beginning is mostly enough."""
    return "json" if begins_like_json(text) else classify(text, failed, programs_in(command))


def classify(text: str, failed: bool | None, programs: Sequence[Program] = ()) -> TextKind:
    """`text` has no colour codes."""
    start = text[:20_000].removeprefix("\ufeff")
    names = {program.name for program in programs}
    if _is_history(start, names, failed):
        return "history"
    if (re.match(_DIFF_START, start) and re.search(_HUNK, start)) or re.match(_PLAIN_DIFF, start):
        return "diff"
    if begins_like_json(start) and text[-1000:].rstrip().endswith(("}", "]")):
        return "log" if failed and "}\n{" in start else "json"
    shape = _Shape(text)
    return _suggested(shape, programs, failed) or ("log" if failed else _by_shape(shape, start, failed))


def as_declared(guess: TextKind, declared: PayloadKind) -> TextKind:
    """What a command says of its output prevails. Rows are a table's, unless they have a shape of their own."""
    if declared == "rows":
        return guess if guess in ("json", "hits", "listing") else "table"
    return declared or guess


class _Shape:
    """Some lines from all over a text."""

    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def lines(self) -> list[str]:
        lines = self.text.split("\n")
        sampled = (line[:400].rstrip() for line in lines[:: max(1, len(lines) // _SAMPLED_LINES)])
        return [line for line in sampled if line]

    def share(self, pattern: str) -> float:
        return sum(map(bool, map(re.compile(pattern).match, self.lines))) / max(1, len(self.lines))


def _is_history(start: str, names: set[str], failed: bool | None) -> bool:
    if failed:
        return False
    only_prints_history = names & _HISTORIES and names <= _HISTORIES | _READERS | SEARCHERS | {"git status"}
    return bool(only_prints_history or (re.match(_COMMIT, start) and re.search(f"\n{_COMMIT}", start)))


def _suggested(shape: _Shape, programs: Sequence[Program], failed: bool | None) -> TextKind | None:
    """The kind that the command suggests, if the text agrees."""
    names = {program.name for program in programs}
    # `make | grep error` prints lines of a log. A search that meets one unreadable file fails, but still has its hits.
    if not names <= SEARCHERS | _LISTERS | _READERS | {"sort", "uniq", "cut"}:
        return None
    if names & SEARCHERS and shape.share(_ASKED_HIT) > 0.5:
        return "hits"
    if names & (_LISTERS | SEARCHERS) and shape.share(_ASKED_LISTED if names & _LISTERS else _LISTED) > 0.8:
        return "listing"
    suffix = file_read_by(programs).rpartition(".")[2].lower()
    if suffix == "log" and not failed and shape.share(_CODE) < 0.6 and not table_form(shape.text):
        return "log"
    return next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), None)


def _by_shape(shape: _Shape, start: str, failed: bool | None) -> TextKind:
    if len(shape.lines) < 3:
        return "log"
    if shape.share(_HIT) > 0.8:
        return "log" if shape.share(_DIAGNOSTIC) > 0.3 else "hits"
    if shape.share(_LISTED) > 0.8:
        return "listing"
    if table_form(shape.text):
        return "table"
    # Reports have brackets and equals signs too, but no statements.
    is_code = shape.share(_CODE) > 0.35 and shape.share(_STATEMENT) > 0.05
    if is_code or start.startswith(("#!", "<?xml", "<!DOCTYPE", "<!doctype")):
        return "source"
    headings = len(re.findall(r"(?:\A|\n\r?\n)#{1,4} \S", shape.text[:100_000]))
    # Without a status to go by, plain sentences may well be a log's.
    return "prose" if headings >= 3 or (failed is False and shape.share(_SENTENCE) > 0.6) else "log"
