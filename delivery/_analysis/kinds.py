"""The kinds of text, and guessing which one a stream is, by the command that printed it and by its shape.

`KINDS` has a row for each kind, with its views, its parser and its traits. To add a kind, write its file in `_views`,
give it a row and a name in `TextKind`, and let `likely_kinds` suggest it.

A guess only says which parser is tried first. Without a suggestion from the command the shape must be plain, and after
a failure it must be beyond doubt, since compilers and tests quote code too.
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream
from .._values.output import PayloadKind
from .._values.terminal import without_colours
from .programs import SEARCHERS, Program, is_unknown, pipeline_of, prints_places, programs_in, search_by
from .roles import is_passing_test, is_total
from .tables import begins_like_a_table
from .trees.formats import BRANCH, JSON_START, format_of

TextKind = Literal[
    "log", "diff", "source", "json", "tree", "report", "hits", "listing", "prose", "binary", "table", "history"
]
"""What a stream is taken for. A log is whatever is none of the others."""

STRUCTURED: tuple[TextKind, ...] = ("tree", "report")
"""The kinds that a log may look like, so that only their parsers can tell."""

_LISTERS = {"ls", "find", "fd", "fdfind", "tree", "du", "git ls-files", "git ls-tree"}
_HISTORIES = {"git log", "git reflog", "git shortlog", "hg log", "jj log", "svn log"}
_DIFFERS = {"diff", "git diff", "git show", "git stash", "git diff-tree", "git format-patch"}
_READERS = {"cat", "sed", "head", "tail", "nl", "bat", "awk", "fit", "git show", "git blame"}
_PICKERS = SEARCHERS | {"sed", "tail", "awk", "sort", "uniq", "cut", "nl"}
_SUFFIXES: dict[TextKind, str] = {
    "source": "py pyi js mjs cjs jsx ts mts cts tsx go rs java c h cc cpp cxx hh hpp hxx cs kt scala swift rb php lua "
    "pl sh bash sql css scss html vue ex exs hs ml dart zig yaml yml toml",
    "prose": "md markdown mdx rst adoc",
}

_SAMPLED_LINES = 300
_LAST_CHARACTERS = 3000
_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])
_HUNK = r"(?m)^@@+ -[0-9]"
_DIFF_START = (
    r"diff |--- \S|commit [0-9a-f]{7}|From [0-9a-f]{40}|Index: |Only in |@@ -|Binary files .* differ|\* Unmerged path"
)
_PLAIN_DIFF = r"(?:diff .*\n)?(?:[0-9,]+[acd][0-9,]+\n[<>] |\*\*\* .*\n--- .*\n\*{15})"
_COMMIT = r"commit [0-9a-f]{40}"
_REPORT_START = (
    r"(?m)^[ \t]*+(?:<\?xml[^>]*>\s*)?<(?:testsuites?|TestRun)[\s>]"
    r'|^\{(?=.{0,200}"(?:Package|ImportPath)": ?").{0,200}"Action": ?"(?:start|run|output|build-output)"'
)
_NO_NODE = rf"(?!{BRANCH}\{{).*[{{}};,]$|.*[\u2713\u2714\u2716\u2717\u2718]|.*\[(?:OK|X)\]|\s*(?:at |File \")"
"""Code, a test's result or a frame. Braces around all of a drawn node are no code."""
_LOGGED = r'(?i)"@?(?:time(?:stamp)?|ts|level|msg)":'
"""A key of a log's records, as opposed to those of a linter's findings."""
_LABELLED = r"(?im)^(?:Failures:|Traceback |(?:\S+ )?(?:error|fatal|warning)(?:\[\w+\])?: )"
_NESTED_FIELD = r"(?: +|- )(?:- )?[\w.-][^\s:]*:(?: |$)"
_END_OF_FILES = r"\n[0-9]+ director(?:y|ies)\b"
_HIT = r"(?:[^\s:]{1,300}(?:\.\w{1,8}:|[:-][0-9]+[:-](?![0-9]{2}[-+:TZ .,\]]))|[0-9]+[:-](?![0-9]{2}[:-])|--$)"
_DIAGNOSTIC = r"[^\s:]{1,300}:[0-9]+(?::[0-9]+: \S|: (?:fatal )?(?:error|warning|note))"
_LISTED = (
    r"(?:[-dlcbps][-rwxsStT]{9}|[\w.@+~-]*/[^\s:]*:?$|[\w@+~.-]+\.[a-zA-Z]\w{0,7}$|"
    r"[\u2502\s\xa0]*[\u251c\u2514]\u2500|[0-9.]+[KMG]?\t\S+$)"
)
_SENTENCE = r"(?:[-*>] )?[^\W\d_]+,?(?: [^\W\d_]+[,.;]?){7}"
_STATEMENT = (
    r"\s*(?:[0-9]+\t\s*)?(?:(?:def|class|import|from|return|raise|if|elif|else|for|while|try|except|with|fn|func|pub"
    r"|let|const|var|function|export|package|use|public|private|static|struct|type|end|fi|done|async|await|assert|self)\b"
    r"|#include|#define|.*;\s*$)"
)
_CODE = (
    _STATEMENT + r"|\s*(?:[0-9]+\t\s*)?(?://|/\*|\* |\"\"\"|@\w|[})\]]|[\w.\[\]]+ [-+:|]?= |[\w.]+\(.*\)$|.*[{,(]\s*$)"
)


class Kind(NamedTuple):
    """How one kind of text is cleaned, parsed and shown."""

    views: tuple[str, ...] = ()
    """Asked in turn, before the document view. Each is `MODULE.NAME` in `_views`, and is imported on first use."""
    parser: str = ""
    """Named like a view. It takes a transcript and a command, and returns `None` unless it understands all of it."""
    usual_commands: tuple[str, ...] = ()
    """Where a rule or a command states this kind, the text is also parsed as the output of these."""
    holds_unparsed: Callable[[Stream, str, bool | None], bool] | None = None
    """Given the stream, the command and whether that failed: whether a text that the parser rejects keeps this kind.

    Such a text only quotes files. Taken for a log, its lines would be counted as failures.
    """
    declared_as: PayloadKind = ""
    """The `stdout_kind` by which a command states it."""
    clean: Callable[[str], str] | None = None
    """Removes terminal noise. By default, each line becomes what a terminal would show of it."""
    quotes_codes: bool = False
    """Whether a code that moves the cursor is a part of what the text quotes, and so is not drawn."""
    keeps_crs: bool = False
    """Whether a CR inside a line is content. Otherwise it ends a row."""
    has_errors: bool = False
    """Whether a line that reads like an error counts as one."""
    folds_repeats: bool = False
    """Whether a marker stands for a run of equal lines."""
    is_text: bool = True


def _without_added_colours(text: str) -> str:
    """Colours that a program has put around a file are no part of it, but those in the file are."""
    return without_colours(text) if text.startswith("\x1b[") else text


def _without_diff_colours(text: str) -> str:
    return without_colours(text) if "\n\x1b[" in text else _without_added_colours(text)


def as_data(text: str) -> str:
    """Without colours, a byte order mark or CRs at the ends of lines."""
    return without_colours(text).removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\r")


def _is_a_search(stream: Stream, command: str, failed: bool | None) -> bool:
    printers = pipeline_of(command).printers
    return stream == "stdout" and bool(printers) and all(map(prints_places, printers))


def _is_no_failure(stream: Stream, command: str, failed: bool | None) -> bool:
    """`diff` has a status of 1 whenever it has something to print."""
    return not failed or _only_compare({program.name for program in programs_in(command)})


KINDS: dict[TextKind, Kind] = {
    "log": Kind(("log.FailureView", "success.SuccessView"), has_errors=True, folds_repeats=True),
    "hits": Kind(
        ("hits.HitsView",),
        "hits.read_hits",
        usual_commands=("grep -n", "grep -H"),
        holds_unparsed=_is_a_search,
        clean=as_data,
        quotes_codes=True,
    ),
    "source": Kind(("source.SourceView",), clean=_without_added_colours, quotes_codes=True, keeps_crs=True),
    "json": Kind(
        ("tree.view.TreeView",),
        "tree.view.read_document",
        holds_unparsed=_is_no_failure,
        declared_as="json",
        clean=as_data,
        quotes_codes=True,
    ),
    "tree": Kind(("tree.view.TreeView",), "tree.view.read_document", clean=as_data, quotes_codes=True),
    "report": Kind(("report.ReportView",), "report.read_report", clean=as_data, quotes_codes=True),
    "listing": Kind(("listing.ListingView",), "listing.read_listing", usual_commands=("ls -lR", "du", "ls -R", "tree")),
    "table": Kind(("table.TableView",), "table.read_table", declared_as="rows"),
    "diff": Kind(
        ("diff.DiffView",),
        "diff.read_diff",
        holds_unparsed=_is_no_failure,
        clean=_without_diff_colours,
        quotes_codes=True,
        keeps_crs=True,
    ),
    "history": Kind(("history.HistoryView",), quotes_codes=True),
    "prose": Kind(),
    "binary": Kind(("document.BinaryView",), clean=str, quotes_codes=True, keeps_crs=True, is_text=False),
}


def is_binary(data: bytes) -> bool:
    """By its control characters alone: bytes that are not UTF-8 may be text in a legacy encoding."""
    data = data[:65536]
    return len(data) - len(data.translate(None, _CONTROLS)) > len(data) / 20


def file_read_by(programs: Sequence[Program]) -> str:
    """The name of the file that these programs print, if that is all that they do."""
    if not all(program.name in _READERS for program in programs):
        return ""
    names = (operand for program in programs for operand in program.operands)
    return next((name for name in names if re.search(r"\.[a-zA-Z]\w*$", name)), "")


def kind_of(text: str, command: str = "", *, failed: bool | None = None) -> TextKind:
    """What a text is taken for, if this shell text has printed it. Its beginning is mostly enough."""
    is_json = re.match(JSON_START, text)
    for kind in likely_kinds(text, failed, programs_in(command)):
        if kind == "report" or not (is_json or (kind == "tree" and failed)):
            return kind
    return "json" if is_json else "log"


def likely_kinds(
    text: str, failed: bool | None, programs: Sequence[Program] = (), declared: PayloadKind = ""
) -> Iterator[TextKind]:
    """The likeliest first, and what is none of them is a log.

    `text` has no colour codes. What a command has `declared` of it prevails.
    """
    if declared == "json":
        yield declared
    elif declared:  # Rows are a table's, unless they have a shape of their own.
        for kind in likely_kinds(text, failed, programs):
            if kind in ("json", "hits", "listing"):
                yield kind
        yield "table"
    else:
        yield from _guessed(text, failed, programs)


def _guessed(text: str, failed: bool | None, programs: Sequence[Program]) -> Iterator[TextKind]:
    start = text[:20_000].removeprefix("\ufeff")
    if ('"Action"' in start or "<test" in start or "<TestRun" in start) and re.search(_REPORT_START, start):
        yield "report"
    if kind := _by_its_beginning(text, failed, {program.name for program in programs}):
        yield kind
        return
    shape = _Shape(text)
    if _is_a_tree(start, shape, failed, programs):
        yield "tree"
    yield from _suggested(shape, programs, failed)
    if not failed:
        yield from _by_shape(shape, is_unknown(programs), failed)


def kind_declared_by(declared: PayloadKind) -> TextKind | None:
    return next((name for name, kind in KINDS.items() if declared and kind.declared_as == declared), None)


def _only_compare(names: set[str]) -> bool:
    return bool(names & _DIFFERS) and names <= _DIFFERS | {"head", "cat"}


def _by_its_beginning(text: str, failed: bool | None, names: set[str]) -> TextKind | None:
    start = text[:20_000].removeprefix("\ufeff")
    if _is_history(start, names, failed):
        return "history"
    if (re.match(_DIFF_START, start) and re.search(_HUNK, start)) or re.match(_PLAIN_DIFF, start):
        return "diff"
    if _only_compare(names) and re.search(_HUNK, text):
        return "diff"
    if re.match(JSON_START, start) and text[-1000:].rstrip().endswith(("}", "]")):
        return "log" if _is_a_failed_json_log(start, failed) else "json"
    return None


def _is_a_failed_json_log(start: str, failed: bool | None) -> bool:
    return bool(failed and "}\n{" in start and re.search(_LOGGED, start))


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


def _is_a_tree(start: str, shape: _Shape, failed: bool | None, programs: Sequence[Program]) -> bool:
    """Markup and JSON prove themselves by parsing. Where only indentation gives the structure, many texts would."""
    suffix = file_read_by(programs).rpartition(".")[2].lower()
    if suffix not in ("yaml", "yml", "html") and any(suffix in each.split() for each in _SUFFIXES.values()):
        return False
    format = format_of(start)
    if format in (None, "JSON", "XML"):
        return format is not None and not _is_a_failed_json_log(start, failed)
    if _picks_lines(programs):  # A line's parent may be missing.
        return False
    if format == "HTML" or (format == "snapshot" and not failed):
        return True
    if format == "tree" and shape.share(BRANCH) > (0.8 if failed else 0.5):
        is_a_listing = any(each.name in _LISTERS for each in programs) or re.search(_END_OF_FILES, shape.text[-80:])
        return not is_a_listing and shape.share(_NO_NODE) < 0.05
    if failed:
        return format == "YAML" and _is_one_nested_document(shape)
    if format == "YAML":
        return shape.share(r" |- |---") > 0.3
    is_deep = len({len(line) - len(line.lstrip()) for line in shape.lines}) > 2
    is_code = shape.share(_NO_NODE) >= 0.05 or shape.share(_STATEMENT) > 0.05
    return is_deep and not (is_code or _is_a_run(shape) or begins_like_a_table(shape.text))


def _is_one_nested_document(shape: _Shape) -> bool:
    """As a scanner's findings are. After one of several documents, a last complaint would be taken for its field."""
    return shape.share(_NESTED_FIELD) > 0.6 and "\n---" not in shape.text and not re.search(_LABELLED, shape.text)


def _is_a_run(shape: _Shape) -> bool:
    """A runner may indent its tests under their suites, and a build its steps."""
    has_totals = any(map(is_total, shape.text[-_LAST_CHARACTERS:].split("\n")))
    return has_totals or any(map(is_passing_test, shape.lines)) or bool(re.search(_LABELLED, shape.text))


def _picks_lines(programs: Sequence[Program]) -> bool:
    """A lone search with nothing to search stands for a tool's result."""
    if len(programs) == 1 and (search := search_by(programs[0])) and search.reads_input:
        return False
    return any(program.name in _PICKERS for program in programs)


def _suggested(shape: _Shape, programs: Sequence[Program], failed: bool | None) -> Iterator[TextKind]:
    """The kinds that the command suggests."""
    names = {program.name for program in programs}
    # `make | grep error` prints lines of a log. A search that meets one unreadable file fails, but still has its hits.
    if not names <= SEARCHERS | _LISTERS | _READERS | {"sort", "uniq", "cut", "tee"}:
        return
    if names & _LISTERS and not names & SEARCHERS:
        yield "listing"
    if names & (SEARCHERS | {"find"}):
        yield from ("listing", "hits") if shape.share(_LISTED) > 0.8 else ("hits", "listing")
    suffix = file_read_by(programs).rpartition(".")[2].lower()
    if suffix == "log" and not failed and shape.share(_CODE) < 0.6 and not begins_like_a_table(shape.text):
        yield "log"
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes.split():
            yield kind


def _by_shape(shape: _Shape, may_be_any_program: bool, failed: bool | None) -> Iterator[TextKind]:
    if len(shape.lines) < 3:
        return
    if shape.share(_HIT) > 0.8:
        if shape.share(_DIAGNOSTIC) > 0.3:
            return
        if may_be_any_program:
            yield "hits"
    if may_be_any_program and shape.share(_LISTED) > 0.8:
        yield "listing"
    if begins_like_a_table(shape.text):
        yield "table"
    # Reports have brackets and equals signs too, but no statements.
    is_code = shape.share(_CODE) > 0.35 and shape.share(_STATEMENT) > 0.05
    if shape.text.removeprefix("\ufeff").startswith("<?xml"):  # It has no definitions, whatever code it quotes.
        yield "prose"
    if is_code or shape.text.removeprefix("\ufeff").startswith(("#!", "<!DOCTYPE", "<!doctype")):
        yield "source"
    headings = len(re.findall(r"(?:\A|\n\r?\n)#{1,4} \S", shape.text[:100_000]))
    # Without a status to go by, plain sentences may well be a log's.
    if headings >= 3 or (failed is False and shape.share(_SENTENCE) > 0.6):
        yield "prose"
