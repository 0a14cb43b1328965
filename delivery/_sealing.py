"""Storing all the slots of a delivery in one atomic step."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.text import escape_unsendable, to_bytes
from ..scopes._retained import Retained
from ._capture.recording import Recording
from ._store.backend import StoreError
from ._store.manifest import Origin, SegmentEntry, Slot
from ._store.roots import Roots
from ._store.writer import OpenRecord, SlotWriter, open_record
from ._values.output import OmittedOutput, RecoveryOutput, Reference, slot_reference
from ._values.segment import Segment

_MOST_SEGMENTS = 6


def captures_of(recovery: Sequence[RecoveryOutput]) -> list[Recording]:
    return [slot.payload for slot in recovery if isinstance(slot.payload, Recording)]


def adopted_capture(recovery: Sequence[RecoveryOutput]) -> Recording | None:
    """The capture in slot 0, whose record the other slots join."""
    return next(iter(captures_of([slot for slot in recovery if slot.reference_index == 0])), None)


def seal(
    roots: Roots, name: str, scope: Retained, origin: Origin, module: str, recovery: Sequence[RecoveryOutput]
) -> tuple[Reference, ...]:
    """Raises `StoreError`, and then leaves no slot behind."""
    adopted = adopted_capture(recovery)
    record: OpenRecord | None = None
    sealed = False
    try:
        record = adopted.spool.record()[0] if adopted else open_record(roots, name, scope, origin)
        ordered = sorted(recovery, key=lambda slot: slot.reference_index)
        writers = [_fill(record, slot) for slot in ordered]
        record.seal(module, [_entry(slot, writer, origin) for slot, writer in zip(ordered, writers, strict=True)])
        sealed = True
    except OSError as error:
        raise StoreError.writing(error) from error
    finally:
        for capture in captures_of(recovery):
            if not (sealed and capture is adopted):
                capture.discard()
        if record:
            record.draft.release()
    return tuple(
        Reference(
            slot_reference(name, slot.reference_index),
            writer.streams["stdout"].size,
            writer.streams["stderr"].size,
            slot.stdout_shown,
            slot.stderr_shown,
            writer.lost,
        )
        for slot, writer in zip(ordered, writers, strict=True)
    )


def _fill(record: OpenRecord, slot: RecoveryOutput) -> SlotWriter:
    if isinstance(slot.payload, Recording):
        own_record, writer = slot.payload.spool.record()
        if own_record is not record:
            writer.move_to(record.draft, slot.reference_index)
        return writer
    writer = record.writer(slot.reference_index)
    if isinstance(slot.payload, OmittedOutput):
        writer.write(to_bytes(slot.payload.stdout), "stdout")
        writer.write(to_bytes(slot.payload.stderr), "stderr")
    return writer


def _entry(slot: RecoveryOutput, writer: SlotWriter, origin: Origin) -> Slot:
    capture = slot.payload if isinstance(slot.payload, Recording) else None
    about = capture.description if capture else slot.payload
    if not isinstance(about, OmittedOutput):
        about = OmittedOutput()
    return Slot(
        writer.streams["stdout"].entry(about.stdout_kind),
        writer.streams["stderr"].entry(about.stderr_kind),
        None if capture and not capture.status_known else (capture and capture.own_status) or slot.exit_code,
        escape_unsendable(capture.failure_class) if capture else "",
        about.source_row,
        about.max_tokens,
        slot.change_selection,
        _segment_entries(capture.segments, origin) if capture else None,
    )


def _segment_entries(segments: Sequence[Segment], origin: Origin) -> list[SegmentEntry] | None:
    """Of the longest segments that a later run could repeat, in their order."""
    repeatable = [each for each in segments if each.folder and not each.is_a_heading]
    longest = sorted(repeatable, key=lambda each: -each.size)[:_MOST_SEGMENTS]
    entries: list[SegmentEntry] = []
    for each in sorted(longest, key=repeatable.index):
        command, folder, _ = Origin(each.command, each.folder, origin.secrets).storable()
        entries.append(SegmentEntry(command, folder, each.status, [*each.stdout[:2]], [*each.stderr[:2]]))
    return entries or None
