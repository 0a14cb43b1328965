"""Showing source code: what answers the intent, the definitions, and code before comments."""

import itertools
import re
from collections.abc import Iterator, Sequence

from .._analysis.kinds import file_read_by
from .._analysis.outline import Outline, indented_outline, outline_of
from .._analysis.programs import programs_in
from .._analysis.transcript import HOLE, Transcript
from .document import prints_a_whole_file, take_outline, use_outline
from .sheet import LINE_WIDTH, Sheet
from .taking import NARROW_WIDTH, best_answers, take_each, take_unlike

_LEAST_COMMENT_LINES = 3
_QUOTES = r"\"\"\"|'''"
_COMMENT = r"\s*(?:#(?![a-z\[!])|//|/\*|\*(?:[ /]|$)|--(?: |$))"

_INTENT_SHARE = 0.9
_UNLIKE_SHARE = 0.15
_LINES_OF_DATA_A_DEFINITION = 100
"""A file with fewer definitions than that may be rows of data, as a dump or a generated table is."""
_WHOLE_FILE_SHARES = (0.4, 0.2, 0.4)
"""For its beginning, its end and its outline, from which the reader can ask for any definition."""
_PART_SHARES = (0.35, 0.45, 0.15)
"""A reader who has asked for a range of lines uses its end as often as its beginning."""
_LEAST_RELEVANCE = 0.25
_STRETCH_LINES = 24
_ASKED_COMMENT_LINES = 3
_LINE_NUMBER = r" *[0-9]+(?:\t|$)"


class SourceView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "source"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, programs = sheet.left - share, programs_in(sheet.command)
        source = _SourceText(transcript.lines, file_read_by(programs))
        outline = use_outline(sheet, transcript, source.outline, "definition", programs)
        source.take_asked_for(sheet, transcript, share * _INTENT_SHARE)
        if len(outline.entries) * _LINES_OF_DATA_A_DEFINITION < len(transcript):
            take_unlike(sheet, transcript, (sheet.left - floor) * _UNLIKE_SHARE)
        rest = sheet.left - floor
        head, tail, outline_share = _WHOLE_FILE_SHARES if prints_a_whole_file(programs) else _PART_SHARES
        sheet.take_run(transcript, source.code, rest * head)
        sheet.take_run(transcript, reversed(source.code), rest * tail, partly=False)
        take_outline(sheet, transcript, outline, rest * outline_share)
        source.read_on(sheet, transcript, sheet.left - floor)


class _SourceText:
    def __init__(self, lines: Sequence[str], name: str) -> None:
        self._lines = _without_numbers(lines)
        self._blocks = _comment_blocks(self._lines)
        folded = {index for block in self._blocks for index in block}
        self.code = [index for index, line in enumerate(self._lines) if index not in folded and line.strip()]
        """Without blank lines, which the sheet fills in."""
        skipped = len(_opening_string(self._lines))
        text = "\n" * skipped + "\n".join(self._lines[skipped:]).replace(HOLE, " ")
        found = outline_of(name, text)
        self.outline = found if found.entries else Outline(indented_outline(self._lines))

    def take_asked_for(self, sheet: Sheet, transcript: Transcript, limit: float) -> None:
        if not sheet.intent:
            return
        floor, code, stretches = sheet.left - limit, set(self.code), self._stretches()
        texts = [" ".join([*path, *self._lines[lines.start : lines.stop]]) for lines, path in stretches]
        in_comments = [
            index for index in best_answers(sheet.intent, self._lines)[:_ASKED_COMMENT_LINES] if index not in code
        ]
        for position in best_answers(sheet.intent, texts, _LEAST_RELEVANCE):
            wanted = [index for index in stretches[position][0] if index in code or index in in_comments]
            if len(take_each(sheet, transcript, wanted, sheet.left - floor)) < len(wanted):
                return

    def read_on(self, sheet: Sheet, transcript: Transcript, limit: float) -> None:
        """Take code from the top and, if all of it fits, the comments, the shortest first."""
        floor = sheet.left - limit
        for width in (LINE_WIDTH, NARROW_WIDTH):  # A long line does not end the view.
            take_each(sheet, transcript, self.code, sheet.left - floor, width)
        sheet.leads += [(transcript, index) for index in self.code if not sheet.has(transcript, index)][:1]
        for block in sorted(self._blocks, key=len) if all(sheet.has(transcript, each) for each in self.code) else ():
            sheet.take_run(transcript, block, sheet.left - floor, partly=False)
        if sheet.left - floor > limit / 2 and floor < sheet.gap_cost:
            sheet.widen()

    def _stretches(self) -> list[tuple[range, tuple[str, ...]]]:
        """Each definition, and what lies between them, in even parts. With each go the names that enclose it."""
        path_at: dict[int, tuple[str, ...]] = {0: ()}
        for entry in self.outline.entries:
            path_at[entry.first - 1] = entry.path
            path_at.setdefault(entry.last, entry.path[:-1])
        starts, code = sorted(start for start in path_at if start < len(self._lines)), set(self.code)
        found: list[tuple[range, tuple[str, ...]]] = []
        for start, end in zip(starts, [*starts[1:], len(self._lines)], strict=True):
            inside = [index for index in range(start, end) if index in code]
            parts = -(-len(inside) // _STRETCH_LINES)
            cuts = [start, *(inside[len(inside) * part // parts] for part in range(1, parts)), end]
            found += [
                (lines, path_at[start])
                for lines in map(range, cuts, cuts[1:])
                if any(self._lines[i].strip() for i in lines)
            ]
        return found


def _without_numbers(lines: Sequence[str]) -> Sequence[str]:
    """As `cat -n` and `nl` print them."""
    matches = list(map(re.compile(_LINE_NUMBER).match, lines))
    if sum(map(bool, matches)) < len(lines) * 0.7:
        return lines
    unnumbered = [line[match.end() :] if match else line for line, match in zip(lines, matches, strict=True)]
    is_a_column_of_numbers = sum(not line.strip() for line in unnumbered) > len(lines) * 0.7
    return lines if is_a_column_of_numbers else unnumbered


def _comment_blocks(lines: Sequence[str]) -> list[range]:
    """The indexes of each docstring, licence header and other long comment.

    They are found by their shape and not by a grammar, since a range of a file may well begin inside one.
    """
    is_comment = map(bool, map(re.compile(_COMMENT).match, lines))
    blocks, start = [*_docstrings(lines), *_block_comments(lines)], 0
    for is_one, run in itertools.groupby(is_comment):
        end = start + len(list(run))
        if is_one and end - start >= _LEAST_COMMENT_LINES:
            blocks.append(range(start, end))
        start = end
    return blocks


def _opening_string(lines: Sequence[str]) -> range:
    """The lines at the top that are the end of a docstring which began before them."""
    first = next((index for index, line in enumerate(lines) if re.search(_QUOTES, line)), None)
    if first is None or lines[first].strip() not in ('"""', "'''") or _may_precede_a_docstring(lines, first):
        return range(0)
    return range(0) if lines[first - 1].rstrip().endswith(("(", ",", "=", "\\")) else range(first + 1)


def _docstrings(lines: Sequence[str]) -> Iterator[range]:
    yield (opening := _opening_string(lines))
    start, open_quotes, is_docstring = 0, "", False
    for index in range(opening.stop, len(lines)):
        for quotes in re.findall(_QUOTES, lines[index]) if '"""' in lines[index] or "'''" in lines[index] else ():
            if not open_quotes:
                start, open_quotes = index, quotes
                begins_its_line = lines[index].lstrip(" \trRu").startswith(quotes)
                is_docstring = begins_its_line and _may_precede_a_docstring(lines, index)
            elif quotes == open_quotes:
                open_quotes = ""
                if is_docstring and index > start:
                    yield range(start, index + 1)
    if open_quotes and is_docstring:
        yield range(start, len(lines))


def _may_precede_a_docstring(lines: Sequence[str], index: int) -> bool:
    above = (lines[earlier].partition("#")[0].strip() for earlier in reversed(range(index)))
    return next(filter(None, above), ":").endswith(":")


def _block_comments(lines: Sequence[str]) -> Iterator[range]:
    """These need not have a star on each line."""
    start = None
    for index, line in enumerate(lines):
        if start is None and line.lstrip().startswith("/*"):
            start = index
        if start is not None and "*/" in line:
            if index - start >= _LEAST_COMMENT_LINES - 1:
                yield range(start, index + 1)
            start = None
