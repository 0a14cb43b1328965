"""The short names of stored output."""

import os
import re

from ..scopes import OffcutError

MAX_SLOTS = 1000
LONGEST_REFERENCE = "oc_0q0q0q0q.999"
"""As costly as a reference gets: a plan measures its notice with this."""

_ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789"
_DECORATION = " \t\r\n\"'`.,;:()[]<>*\u2018\u2019\u201c\u201d\u3002"


class BadReference(OffcutError):
    """A reference that cannot be read. `reason` is final: trying again gives the same."""

    failure_class = "reference"

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        """One of malformed, unknown, foreign, expired, evicted, forgotten, damaged, newer and elsewhere."""


def new_record_name() -> str:
    number = int.from_bytes(os.urandom(16))
    return "oc_" + "".join(_ALPHABET[number // 36**place % 36] for place in range(8))


def is_record_name(name: str) -> bool:
    return bool(re.fullmatch(r"oc_[a-z0-9]{8}", name))


def slot_reference(record: str, slot: int) -> str:
    return f"{record}.{slot}" if slot else record


def parse_reference(text: str) -> tuple[str, int]:
    """The record and the slot, from a reference as people and models retype it."""
    record, dot, slot = text.strip(_DECORATION).lower().partition(".")
    if not is_record_name(record) or (dot and not re.fullmatch(r"[0-9]{1,3}", slot)):
        raise BadReference(
            "malformed",
            f"{text[:40]!r} is not a reference: one looks like oc_1a2b3c4d; `offcut list` shows those stored",
        )
    return record, int(slot or 0)
