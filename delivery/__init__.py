"""Fitting output to a budget, and keeping the rest readable."""

from ..scopes import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._archive.conformance import check_archive
    from ._archive.protocol import Archive
    from ._archive.s3 import S3Archive
    from ._budget import Budget
    from ._capture.capture import Capture
    from ._channel import Channel
    from ._cleaned import cleaned
    from ._excerpt.arrangement import Draft, Pointer
    from ._excerpt.cues import Cue, alarming_lines
    from ._excerpt.excerpt import Excerpt
    from ._excerpt.kinds import TextKind, kind_of
    from ._excerpt.rendering import Rendering
    from ._excerpt.sheet import Sheet
    from ._excerpt.tables import header_above, table_header
    from ._excerpt.transcript import Transcript
    from ._failures.found import FoundFailure, find_failures
    from ._filter import LineFilter
    from ._json.parsing import dump_exact_json, load_exact_json
    from ._json.query import JsonQuery
    from ._known_secrets import KnownSecrets, Spelling
    from ._meter import estimate_tokens
    from ._outline.entry import OutlineEntry
    from ._outline.outline import outline
    from ._output import (
        OmittedOutput,
        Output,
        PayloadKind,
        PendingDelivery,
        PreparedDelivery,
        Ranges,
        RecoveryFailure,
        RecoveryOutput,
        Reference,
        Result,
        StreamedOutput,
    )
    from ._pages.checks import BrokenPlan, check_plan
    from ._pages.notice import Remark
    from ._pages.page import Page, Passage
    from ._pattern import Pattern
    from ._progress import Progress
    from ._publication import publish
    from ._references import LONGEST_REFERENCE, BadReference
    from ._secrets.markers import refusal_for_markers
    from ._secrets.masker import SecretMasker
    from ._secrets.signs import may_hold_a_secret
    from ._store.limits import Collected, Limits
    from ._store.record import Record
    from ._store.shelf import StoreError
    from ._store.stream import Chunk, StoredStream
    from ._stores import FileStore, MemoryStore, Store
    from ._terminal import clean_terminal, without_colours
    from ._text import escape_controls, mend_surrogates, plural, to_bytes, to_text
    from ._views.default import DefaultExcerpter
    from ._views.style import Excerpter, Style
    from ._views.view import View
    from ._wire import to_json

__all__ = [
    "LONGEST_REFERENCE",
    "Archive",
    "BadReference",
    "BrokenPlan",
    "Budget",
    "Capture",
    "Channel",
    "Chunk",
    "Collected",
    "Cue",
    "DefaultExcerpter",
    "Draft",
    "Excerpt",
    "Excerpter",
    "FileStore",
    "FoundFailure",
    "JsonQuery",
    "KnownSecrets",
    "Limits",
    "LineFilter",
    "MemoryStore",
    "OmittedOutput",
    "OutlineEntry",
    "Output",
    "Page",
    "Passage",
    "Pattern",
    "PayloadKind",
    "PendingDelivery",
    "Pointer",
    "PreparedDelivery",
    "Progress",
    "Ranges",
    "Record",
    "RecoveryFailure",
    "RecoveryOutput",
    "Reference",
    "Remark",
    "Rendering",
    "Result",
    "S3Archive",
    "SecretMasker",
    "Sheet",
    "Spelling",
    "Store",
    "StoreError",
    "StoredStream",
    "StreamedOutput",
    "Style",
    "TextKind",
    "Transcript",
    "View",
    "alarming_lines",
    "check_archive",
    "check_plan",
    "clean_terminal",
    "cleaned",
    "dump_exact_json",
    "escape_controls",
    "estimate_tokens",
    "find_failures",
    "header_above",
    "kind_of",
    "load_exact_json",
    "may_hold_a_secret",
    "mend_surrogates",
    "outline",
    "plural",
    "publish",
    "refusal_for_markers",
    "table_header",
    "to_bytes",
    "to_json",
    "to_text",
    "without_colours",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "_archive.conformance": "check_archive",
        "_archive.protocol": "Archive",
        "_archive.s3": "S3Archive",
        "_budget": "Budget",
        "_capture.capture": "Capture",
        "_channel": "Channel",
        "_cleaned": "cleaned",
        "_excerpt.arrangement": "Draft Pointer",
        "_excerpt.cues": "Cue alarming_lines",
        "_excerpt.excerpt": "Excerpt",
        "_excerpt.kinds": "TextKind kind_of",
        "_excerpt.rendering": "Rendering",
        "_excerpt.sheet": "Sheet",
        "_excerpt.tables": "header_above table_header",
        "_excerpt.transcript": "Transcript",
        "_failures.found": "FoundFailure find_failures",
        "_filter": "LineFilter",
        "_json.parsing": "dump_exact_json load_exact_json",
        "_json.query": "JsonQuery",
        "_known_secrets": "KnownSecrets Spelling",
        "_meter": "estimate_tokens",
        "_outline.entry": "OutlineEntry",
        "_outline.outline": "outline",
        "_output": "OmittedOutput Output PayloadKind PendingDelivery PreparedDelivery Ranges RecoveryFailure RecoveryOutput Reference Result StreamedOutput",
        "_pages.checks": "BrokenPlan check_plan",
        "_pages.notice": "Remark",
        "_pages.page": "Page Passage",
        "_pattern": "Pattern",
        "_progress": "Progress",
        "_publication": "publish",
        "_references": "LONGEST_REFERENCE BadReference",
        "_secrets.markers": "refusal_for_markers",
        "_secrets.masker": "SecretMasker",
        "_secrets.signs": "may_hold_a_secret",
        "_store.limits": "Collected Limits",
        "_store.record": "Record",
        "_store.shelf": "StoreError",
        "_store.stream": "Chunk StoredStream",
        "_stores": "FileStore MemoryStore Store",
        "_terminal": "clean_terminal without_colours",
        "_text": "escape_controls mend_surrogates plural to_bytes to_text",
        "_views.default": "DefaultExcerpter",
        "_views.style": "Excerpter Style",
        "_views.view": "View",
        "_wire": "to_json",
    },
)
