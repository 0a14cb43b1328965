"""The listeners that note each completed call in the account, and in the debug log."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from ..._base.constants import RECORD_NAME
from ...delivery._store.root_folder import Logbook
from .._core.events import CallCompleted
from .._core.prepare import working_folder
from .._settings.settings import Settings
from .._surroundings import DEBUG_VARIABLE
from .entries import ACCOUNT, NOTHING, READ, WHOLE, AccountEntry

_NEVER_RAN = ("usage", "cancelled", "token", "unsupported", "reference", "refused")


def listener_for(settings: Settings, kept: Callable[[int, bool], int] | None) -> Callable[[CallCompleted], None] | None:
    """`kept` says how much of an output its reader's client would pass. It is `None` for a person."""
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

    def __init__(self, kept_by_client: Callable[[int, bool], int]) -> None:
        """`kept_by_client` gives how many of so many bytes the client would pass, if the command failed or not."""
        self._kept_by_client = kept_by_client
        self._logbook = Logbook.usual(ACCOUNT)

    def __call__(self, event: CallCompleted) -> None:
        is_a_follow_up = event.accounting == "read_back"
        if event.failure_class in _NEVER_RAN or event.accounting == "none":
            return
        if event.budget.channel.is_exact and not is_a_follow_up:
            return  # It is for a pipe or a file. Whatever of it reaches the model is another call's output.
        secrets = event.budget.channel.secrets
        subject = secrets.redacted(event.subject) if secrets and event.references else event.subject
        entry = AccountEntry.of(subject, READ if is_a_follow_up else event.kind or WHOLE, str(working_folder()))
        entry.end_with(event.exit_code)
        entry.produced, entry.delivered = event.produced_tokens, event.delivered_tokens
        kept = self._kept_by_client(event.produced_bytes, event.exit_code != 0)
        entry.baseline = round(event.produced_tokens * kept / max(1, event.produced_bytes))
        if event.budget.raw:  # If it has gone to the model, the client has cut it.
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
