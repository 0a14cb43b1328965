"""A stream as one document, and the few other lines around it, such as warnings or the headers of a response."""

from ...._base.quick_typing import NamedTuple
from ...._base.text import mend_surrogates
from ..._analysis.transcript import Transcript
from ..._analysis.trees.formats import DocumentPlace, read_tree
from ..._analysis.trees.tree import MOST_PARTS, Tree
from ..registry import DefaultExcerpter, parse
from ..sheet import Sheet
from .spelling import has_errors

_MOST_OTHER_LINES = 80
_MOST_OTHER_SHARE = 0.3
_ROOM_FOR_OTHER_LINES, _ROOM_FOR_OTHER_ERRORS = 0.25, 0.6
_MOST_CHARACTERS_A_TOKEN = 10


class Document(NamedTuple):
    tree: Tree
    before: str
    after: str


def document_at(transcript: Transcript, place: DocumentPlace) -> Document | None:
    """`None` unless it is most of the stream, and its tree would lose nothing of it."""
    text = transcript.text
    before, after = text[: place.start], text[place.end :]
    others = (before + after).strip()
    if others.count("\n") > _MOST_OTHER_LINES or len(others) > len(text) * _MOST_OTHER_SHARE:
        return None
    if place.format == "JSON" and sum(map(text.count, ",:[{")) > MOST_PARTS:  # A query may take more.
        return None
    try:
        tree = read_tree(text, place, transcript.first_number)
    except ValueError:
        return None
    return None if tree.repeats_a_key else Document(tree, before, after)


def other_lines(sheet: Sheet, transcript: Transcript, document: Document, share: float) -> tuple[list[str], list[str]]:
    """The rows for those before it, and for those after it. Each part is whole, or an excerpt of its own."""
    before, after = document.before.rstrip(), document.after.lstrip("\n")
    room = share * (_ROOM_FOR_OTHER_ERRORS if has_errors(f"{before}\n{after}") else _ROOM_FOR_OTHER_LINES)
    room /= 2 if before and len(after) > len("```\n") else 1

    def rows(text: str, first_number: int) -> list[str]:
        if len(text) <= room * _MOST_CHARACTERS_A_TOKEN and sheet.cost_of_note(text) <= room:
            return text.rstrip().split("\n") if text.strip() else []
        return inner_excerpt(sheet, text, room, first_number)

    return rows(before, transcript.first_number), rows(after, transcript.last_number - after.count("\n"))


def inner_excerpt(sheet: Sheet, text: str, room: float, first_number: int = 1) -> list[str]:
    """The rows of an excerpt of a text that lies in the output, such as a log in a string."""
    nested = sheet.nested(mend_surrogates(text), room, first_number)
    for transcript in nested.transcripts:
        parse(transcript, [""])
    DefaultExcerpter().choose(nested)
    return nested.render().stdout.removesuffix("\n").split("\n")
