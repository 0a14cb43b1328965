"""Telling a log from a document, which may mention errors without being about one."""

import re
from typing import Literal

TextKind = Literal["log", "diff", "source", "json", "hits", "listing", "prose", "binary"]
"""What a stream looks like. A log is whatever is none of the others."""

_SAMPLED_LINES = 300
_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])
_HUNK = r"(?m)^(?:\x1b\[[0-9;]*m)*@@+ -[0-9]"
_DIFF_START = re.compile(
    r"(?:\x1b\[[0-9;]*m)*(?:diff |--- \S|commit [0-9a-f]{7}|From [0-9a-f]{40}|Index: |Only in |@@ -)"
)
_PLAIN_DIFF = re.compile(r"(?:diff .*\n)?[0-9,]+[acd][0-9,]+\n[<>] ")
_JSON_START = re.compile(r'\s*(?:\[\s*)*(?:\{\s*["}]|\[\s*(?:"|-?[0-9.]+\s*,))')
_LOG_FIELD = r'"(?:level|severity|levelname|Action|reason)": ?"'
_HIT = r"(?:[^\s:]{1,300}(?:\.\w{1,8}:|[:-][0-9]+[:-])|[0-9]+[:-](?![0-9]{2}[:-])|--$)"
_DIAGNOSTIC = r"[^\s:]{1,300}:[0-9]+(?::[0-9]+: |: (?:fatal )?(?:error|warning|note))"
_LISTED = (
    r"(?:[-dlcbps][-rwxsStT]{9}|[\w.@+~-]*/[^\s:]*:?$|[\w@+~.-]+\.[a-zA-Z]\w{0,7}$|"
    r"[\u2502\s\xa0]*[\u251c\u2514]\u2500|[0-9.]+[KMG]?\t\S+$)"
)
_SENTENCE = r"(?:[-*>] )?[^\W\d_]+,?(?: [^\W\d_]+[,.;]?){7}"
_CODE = (
    r"\s*(?:[0-9]+\t\s*)?(?:(?:def|class|import|from|return|raise|if|elif|else|for|while|try|except|with|fn|func|pub"
    r"|let|const|var|function|export|package|use|public|private|static|struct|type|end|fi|done|async|await)\b"
    r"|#include|#define|//|/\*|\* |\"\"\"|@\w|[})\]]|[\w.\[\]]+ [-+:|]?= |[\w.]+\(.*\)$|.*[;{,(]\s*$)"
)


def is_binary(data: bytes) -> bool:
    data = data[:65536]
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > len(data) / 20 or data.decode(errors="replace").count("\ufffd") > len(data) * 0.3


def classify(text: str, failed: bool | None) -> TextKind:
    """After a failure only what is beyond doubt counts as a document: compilers and tests quote code too."""
    start = text[:20_000].removeprefix("\ufeff")
    if (_DIFF_START.match(start) and re.search(_HUNK, start)) or _PLAIN_DIFF.match(start):
        return "diff"
    if _JSON_START.match(start) and text.rstrip().endswith(("}", "]")):
        events = len(re.findall(_LOG_FIELD, start)) > 1 and "}\n{" in start
        return "log" if failed and (events or "}\n{" in start) else "json"
    lines = [line[:400].rstrip() for line in text.split("\n")]
    lines = [line for line in lines[:: max(1, len(lines) // _SAMPLED_LINES)] if line]
    if failed or len(lines) < 3:
        return "log"

    def share(pattern: str) -> float:
        return sum(map(bool, map(re.compile(pattern).match, lines))) / len(lines)

    if share(_HIT) > 0.8:
        return "log" if share(_DIAGNOSTIC) > 0.3 and failed is None else "hits"
    if share(_LISTED) > 0.8:
        return "listing"
    if share(_CODE) > 0.35 or start.startswith(("#!", "<?xml", "<!DOCTYPE", "<!doctype")):
        return "source"
    headings = len(re.findall(r"(?:\A|\n\r?\n)#{1,4} \S", text[:100_000]))
    # Without a status to go by, plain sentences may well be a log's.
    return "prose" if headings >= 3 or (failed is False and share(_SENTENCE) > 0.6) else "log"
