"""Answering a client's JSON-RPC batch with one batch, though its requests are relayed one by one."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

from .messages import JsonObject, MessageId, id_of, parse


class _AwaitedBatch(NamedTuple):
    awaited: set[str]
    """The IDs, as text, since some servers answer the ID 1 as "1"."""
    answers: list[bytes]


class BatchedAnswers:
    """Stands before the client, and holds back the answers to a batch until it has all. Safe on any thread."""

    def __init__(self, to_client: Callable[[bytes], None]) -> None:
        self._to_client = to_client
        self._batches: dict[str, _AwaitedBatch] = {}
        self._lock = threading.Lock()

    def expect(self, messages: list[JsonObject]) -> None:
        """Call this before any message of the batch is relayed."""
        batch = _AwaitedBatch(
            {str(id_of(each)) for each in messages if "method" in each and id_of(each) is not None}, []
        )
        with self._lock:
            self._batches |= dict.fromkeys(batch.awaited, batch)

    def give_up(self, request_id: MessageId) -> None:
        """That request is cancelled, and may never be answered."""
        self._settle(request_id, [])

    def send(self, line: bytes) -> None:
        """Pass any line on, at once unless it answers a part of a batch."""
        message = parse(line) if self._batches else {}
        if "method" in message or not self._settle(id_of(message), [line.strip()]):
            self._to_client(line)

    def _settle(self, request_id: MessageId, answers: list[bytes]) -> bool:
        """Whether a batch was waiting for that request."""
        with self._lock:
            if (batch := self._batches.pop(str(request_id), None)) is None:
                return False
            batch.awaited.discard(str(request_id))
            batch.answers.extend(answers)
            is_complete = not batch.awaited
        if is_complete and batch.answers:
            self._to_client(b"[" + b",".join(batch.answers) + b"]\n")
        return True
