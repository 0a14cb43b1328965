"""The view of every structured result, and which texts get it."""

import functools

from ..._analysis.kinds import file_read_by
from ..._analysis.programs import programs_in
from ..._analysis.transcript import Transcript
from ..._analysis.trees.formats import find_document
from ..._analysis.trees.records import main_collections
from ..._analysis.trees.tree import Tree, value_at
from ..document import DocumentView
from ..excerpt import Draft, Drafts, Pointer
from ..sheet import Sheet
from .document import Document, document_at, inner_excerpt, other_lines
from .layout import Layout
from .markers import with_few_commands
from .order import steps_for
from .spelling import WIDTH, briefs_of, has_errors, is_cut
from .steps import TreeStep
from .table import Table

_CLAUSES = {
    "JSON": "JSON, reformatted",
    "YAML": "YAML, as JSON",
    "XML": "XML, as JSON",
    "HTML": "HTML, as text",
    "snapshot": "snapshot, reformatted",
    "tree": "tree, reformatted",
}

# Excerpts of long strings.
_LOG_SHARE = 0.35
_TEXT_SHARE = 0.1
_MOST_TEXT_SHARE = 0.75

_LEAST_TEXT_OF_A_PAGE = 150

# Files that people write.
_MOST_COMMENTS_A_LINE = 0.02
_FEWEST_RECORDS_OF_DATA = 8
_LEAST_SHARE_OF_RECORDS = 0.6
_LEAST_SHARE_OF_TEXT = 0.1
_MOST_TEMPLATE_SIGNS_A_LINE = 0.02
_TEMPLATE_SIGNS = ("{%", "<%", "<?php", "{{")


def read_document(transcript: Transcript, command: str) -> Document | None:
    """`None` unless the stream is one whole document among a few other lines, and no file that people write."""
    place = find_document(transcript.text) if transcript.is_complete else None
    document = document_at(transcript, place) if place else None
    if document and document.tree.format == "HTML" and _text_size(document.tree) < _LEAST_TEXT_OF_A_PAGE:
        return None  # Its scripts would make its text.
    if document and file_read_by(programs_in(command)) and _is_written_by_hand(document.tree, transcript):
        return None
    return document


def _text_size(tree: Tree) -> int:
    return sum(len(node["text"]) for node in tree.nodes)


def _is_written_by_hand(tree: Tree, transcript: Transcript) -> bool:
    """Whoever reads such a file may mean to edit it, and needs its lines as they are."""
    if tree.format == "HTML":
        is_a_template = sum(map(transcript.text.count, _TEMPLATE_SIGNS)) > len(transcript) * _MOST_TEMPLATE_SIGNS_A_LINE
        return is_a_template or _text_size(tree) < transcript.size * _LEAST_SHARE_OF_TEXT
    if tree.format not in ("YAML", "XML"):
        return False
    long = ((each, share) for each, share in main_collections(tree.root) if len(each) >= _FEWEST_RECORDS_OF_DATA)
    records = sum(share for each, share in long if isinstance(each.records[0], dict))
    return records < _LEAST_SHARE_OF_RECORDS or tree.comments > max(3, len(transcript) * _MOST_COMMENTS_A_LINE)


class TreeView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, Document)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        document = transcript.parsed
        assert isinstance(document, Document)
        tree = document.tree
        before, after = other_lines(sheet, transcript, document, share)
        room = max(1, share - sheet.cost_of_rows([*before, *after]))
        inner, steps = (_drafts_of_nodes if tree.nodes else _drafts_of_data)(sheet, transcript, tree, room)
        clause = _CLAUSES[tree.format] + (" without comments" if tree.comments else "")

        def draft(count: int) -> Draft:
            own = inner(count)
            # A line filter has seen only the markup, in which a secret may be spelled in another way.
            rows = own.rows if tree.format == "JSON" else sheet.filtered(own.rows)
            if sheet.is_nested:  # No query reaches into a string.
                rows = [f"[... {row.text}]" if isinstance(row, Pointer) else row for row in rows]
            else:
                rows = with_few_commands(rows)
            shown = () if before or after else own.shown
            return Draft([*before, *rows, *after], shown, clause, cuts_lines=own.cuts_lines)

        if not sheet.arrange(transcript, draft, steps, share):
            DocumentView().show(sheet, transcript, share)


def _drafts_of_nodes(sheet: Sheet, transcript: Transcript, tree: Tree, room: float) -> Drafts:
    from .outline import NodeOutline  # Not at the top: data would pay for it.

    outline = NodeOutline(transcript, tree, sheet.intent, room)
    return outline.draft, outline.fullest


def _drafts_of_data(sheet: Sheet, transcript: Transcript, tree: Tree, room: float) -> Drafts:
    tables = [Table(collection, sheet.intent) for collection, _ in main_collections(tree.root)]
    by_path = {table.collection.path: table for table in tables}
    brief_at = briefs_of(tree.root)
    has_one_on_each_line = (
        tree.is_a_sequence and isinstance(tree.root, list) and len(tree.root) == len(transcript)
    ) and all(line.strip() for line in transcript.lines)

    @functools.cache
    def excerpt_of(text: str) -> list[str]:
        least = _LOG_SHARE if has_errors(text) else _TEXT_SHARE
        return inner_excerpt(sheet, text, room * max(least, _MOST_TEXT_SHARE * len(text) / transcript.size))

    def laid_out(steps: list[TreeStep]) -> Draft:
        rows = list(Layout(transcript, tree, by_path, steps, brief_at, excerpt_of).rows())
        shown = [step.path[0] for step in steps if step.path and isinstance(step.path[0], int)]
        shows_parts = any(step.shows == "name" or len(step.path) > 1 for step in steps)
        shown = [] if shows_parts or not has_one_on_each_line else [item for item in shown if brief_at((item,))[1]]
        # A line that is cut is always longer than this, which is much quicker to see.
        cuts_lines = any(is_cut(value_at(tree.root, (item,))) for item in shown if len(brief_at((item,))[0]) > WIDTH)
        return Draft(rows, shown, cuts_lines=cuts_lines)

    def cost(steps: list[TreeStep]) -> float:
        return sheet.cost_of_rows(with_few_commands(laid_out(steps).rows))

    steps = steps_for(tree.root, brief_at, tables, sheet.intent, room, cost)
    fewest = min(2, len(steps))  # The first step only says that the document exists.
    return lambda count: laid_out(steps[: fewest + count]), len(steps) - fewest
