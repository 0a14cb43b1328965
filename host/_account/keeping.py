"""The listeners that note each completed call in the account, and in the debug log."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from ..._base.constants import RECORD_NAME
from ..._base.errors import OffcutError
from ..._base.text import to_text
from ...delivery._store.root_folder import Logbook
from .._core.events import CallCompleted
from .._core.prepare import working_folder
from .._settings.settings import Settings
from .._surroundings import DEBUG_VARIABLE
from .entries import ACCOUNT, BY_A_FILTER, BY_THE_CLIENT, NOTHING, READ, WHOLE, AccountEntry

Kept = Callable[[int, bool], Sequence[range]]
"""Gives the ranges that a client would pass of so many bytes, if the command failed or not."""

_NEVER_RAN = ("usage", "cancelled", "token", "unsupported", "reference", "refused")


def listener_for(settings: Settings, kept: Kept | None) -> Callable[[CallCompleted], None] | None:
    """`kept` says what of an output its reader's client would pass. It is `None` for a person."""
    listeners: list[Callable[[CallCompleted], None]] = []
    if os.environ.get(DEBUG_VARIABLE, "") not in ("", "0"):
        listeners.append(_start_logging())
    if kept and settings.keep_account:
        listeners.append(Accountant(kept))

    def tell_all(event: CallCompleted) -> None:
        for listener in listeners:
            listener(event)

    return tell_all if listeners else None


class Accountant:
    """A listener for `CallCompleted`."""

    def __init__(self, kept_by_client: Kept) -> None:
        self._kept_by_client = kept_by_client
        self._logbook = Logbook.usual(ACCOUNT)

    def __call__(self, event: CallCompleted) -> None:
        is_a_follow_up = event.accounting == "read_back"
        if event.failure_class in _NEVER_RAN or event.accounting == "none":
            return
        if event.budget.channel.is_exact and not is_a_follow_up:
            return  # It is for a pipe or a file. Whatever of it reaches the model is another call's output.
        secrets = event.budget.channel.secrets
        subject, made_by = event.subject, event.made_by
        if secrets and event.references:
            subject, made_by = secrets.redacted(subject), secrets.redacted(made_by)
        kind = READ if is_a_follow_up else event.kind or WHOLE
        entry = AccountEntry.of(subject, kind, working_folder(), made_by)
        entry.end_with(event.exit_code)
        entry.produced, entry.delivered = event.produced_tokens, event.delivered_tokens
        kept = self._kept_by_client(event.produced_bytes, event.exit_code != 0)
        entry.baseline = round(event.produced_tokens * sum(map(len, kept)) / max(1, event.produced_bytes))
        if event.hidden_failures:
            entry.hidden_by = BY_A_FILTER
        elif event.has_failed and event.kind == "log" and _shows_an_error_beyond(kept, event):
            entry.hidden_by = BY_THE_CLIENT
        client = event.budget.channel.client
        if event.budget.raw or (client.parses_successes and event.delivered_bytes > client.success_bytes):
            # If it has gone to the model, the client has cut it.
            entry.delivered = entry.baseline
        if is_a_follow_up:
            entry.reference = _reference_in(event.args)
            entry.produced = entry.baseline = 0
        elif event.references:
            entry.reference = event.references[0].id.partition(".")[0]
        if entry.is_ours:
            return
        if not event.references:
            entry.keep_only_known_checksums(self._logbook)
        self._logbook.add(event.scope.name, entry.line(), may_begin=bool(event.references))


def _shows_an_error_beyond(kept: Sequence[range], event: CallCompleted) -> bool:
    """Whether the result has a kind of error that these ranges of the output lack."""
    # Not at the top: a call that has stored nothing would pay for them.
    from ...delivery._analysis.cues import SearchedText, shape_of
    from ...delivery._stores import FileStore
    from ...delivery._values.terminal import clean_terminal

    def shapes_of_errors(text: str) -> set[str]:
        lines = text.split("\n")
        errors = (lines[index] for index in SearchedText(text).likely_errors())
        return {shape_of(line) for line in errors if not line.startswith("[offcut]") and "[... " not in line}

    if sum(map(len, kept)) >= event.produced_bytes:
        return False
    try:
        record = FileStore(archive="").open(event.scope, event.references[0].id)
        parts = [stream.read(each.start, each.stop) for stream in (record.stdout, record.stderr) for each in kept]
    except OffcutError:
        return False
    passed = event.budget.channel.filtered(clean_terminal(to_text(b"\n".join(parts))))
    return not shapes_of_errors(event.result.as_text()) <= shapes_of_errors(passed)


def _reference_in(args: tuple[str, ...]) -> str:
    found = re.search(rf"(?<![\w-]){RECORD_NAME}\b", " ".join(args).lower())
    return found[0] if found else "last" if "last" in args else NOTHING


def _start_logging() -> Callable[[CallCompleted], None]:
    """Send the log to stderr, and give the listener that adds each call's end to it."""
    import logging

    logger, handler = logging.getLogger("offcut"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("offcut: %(levelname)s: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)

    def log(event: CallCompleted) -> None:
        references = [reference.id for reference in event.result.references]
        logger.debug(
            "%s ended with %d after %.3f s; stored %s",
            event.command,
            event.result.exit_code,
            event.duration,
            references,
        )

    return log
