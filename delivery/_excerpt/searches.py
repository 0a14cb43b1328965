"""What the options of grep and its like say of their output.

Only options that are known to keep the form `PATH:LINE:TEXT` are let through. Any other, such as `-c`, `-o`, `-b` or
`--json`, may print something else.
"""

import re
from typing import NamedTuple

from .invocation import Options, Program

SEARCHERS = {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "ugrep", "git grep"}

_MOST_ALTERNATIVES = 40
_LONG_WITH_A_VALUE = (
    "--regexp --file --max-count --context --after-context --before-context --include --exclude --exclude-dir "
    "--exclude-from --binary-files --directories --devices --glob --iglob --type --type-not --type-add --max-depth "
    "--max-columns --max-filesize --sort --sortr --threads --encoding --engine --ignore-file --ignore --ignore-dir"
)
_LONG_SWITCHES = (
    "--extended-regexp --fixed-strings --basic-regexp --perl-regexp --pcre2 --ignore-case --smart-case --word-regexp "
    "--case-sensitive --line-regexp --invert-match --recursive --dereference-recursive --line-number --with-filename "
    "--text --binary --color --colour --line-buffered --hidden --follow --unrestricted --search-zip --heading --break "
    "--pretty --cached --untracked --full-name --recurse-submodules --exclude-standard --all-match --and --or --not "
    "--max-columns-preview --crlf --trim --files-with-matches --files-without-match --files -NUMBER"
)
_PLACE_OPTIONS = {"-n", "--line-number", "--column", "--vimgrep", "-b", "--byte-offset"}
_NAME_OPTIONS = {"-l", "--files", "--files-with-matches", "--files-without-match"}


class _Dialect(NamedTuple):
    """The letters of short options."""

    with_a_value: str
    switches: str
    hides_paths: str
    lists_paths: str


_GREP = _Dialect(with_a_value="ABCDdefm", switches="EFGHIPRUainrsvwxy", hides_paths="h", lists_paths="lL")
_RIPGREP = _Dialect(with_a_value="ABCEMTdefgjmt", switches=".FHLNPSainpsuvwxz", hides_paths="I", lists_paths="l")


class SearchCall(NamedTuple):
    patterns: list[str]
    files: list[str]
    """The files and folders to search, as typed."""
    lists_paths: bool
    """Whether it prints only the names of files."""
    is_numbered: bool
    has_paths: bool | None
    """Whether a path begins each line; `None` if that depends on what `files` turn out to be."""
    reads_input: bool
    """Whether it is given nothing to search. Then it may also stand for a client's tool, whose options are unknown."""

    def alternatives(self) -> list[list[str]]:
        """For each alternative of its patterns, the stretches of plain text that a line must hold to match it."""
        found = [_plain_stretches(each) for pattern in self.patterns for each in re.split(r"\\?\|", pattern)]
        return list(filter(None, found))[:_MOST_ALTERNATIVES]


def search_by(program: Program) -> SearchCall | None:
    """`None` unless it is a searcher, all of whose options are understood."""
    dialect, options = _dialect_and_options(program)
    known = {*_short("".join(dialect)), *_LONG_WITH_A_VALUE.split(), *_LONG_SWITCHES.split()}
    if program.name not in SEARCHERS or any(not name.startswith("--no-") for name in options.names - known):
        return None

    def has(letters: str, *names: str) -> bool:
        return not options.names.isdisjoint([*_short(letters), *names])

    patterns, files = _patterns_and_files(options)
    is_recursive = has("rR", "--recursive", "--dereference-recursive")
    has_paths = None
    if has(dialect.hides_paths, "--no-filename"):
        has_paths = False
    elif has("H", "--with-filename") or program.name == "git grep" or (is_recursive and not files):
        has_paths = True
    return SearchCall(
        patterns,
        files,
        lists_paths=has(dialect.lists_paths, *_NAME_OPTIONS),
        is_numbered=program.name in ("ag", "ack") or has("np", "--line-number", "--pretty"),
        has_paths=has_paths,
        reads_input=not files and not has_paths and program.name != "rg",
    )


def prints_places(program: Program) -> bool:
    """Whether it is a searcher that puts numbers before what it finds, whatever its other options are."""
    if program.name not in SEARCHERS:
        return False
    names = _dialect_and_options(program)[1].names
    return not names.isdisjoint(_PLACE_OPTIONS) and names.isdisjoint(_NAME_OPTIONS)


def _dialect_and_options(program: Program) -> tuple[_Dialect, Options]:
    dialect = _RIPGREP if program.name == "rg" else _GREP
    with_a_value = {*_short(dialect.with_a_value), *_LONG_WITH_A_VALUE.split()}
    return dialect, program.options(with_a_value | {"--color"} if program.name == "rg" else with_a_value)


def _short(letters: str) -> list[str]:
    return [f"-{letter}" for letter in letters]


def _patterns_and_files(options: Options) -> tuple[list[str], list[str]]:
    if options.names & {"-e", "--regexp", "-f", "--file", "--files"}:
        return options.values("-e", "--regexp"), options.operands
    return options.operands[:1], options.operands[1:]


def _plain_stretches(alternative: str) -> list[str]:
    without_classes = re.sub(
        r"\\[a-zA-Z<>]|(?<!\\)(?:\[[^\]]*\]|\{[0-9,]*\}|\(\?[a-z]*:?)|(?<!\\)[^\\]\?", ".", alternative
    )
    stretches = re.findall(r"(?:\\.|[^\\.*+?^$()])+", without_classes)
    return [re.sub(r"\\(.)", r"\1", stretch) for stretch in stretches]
