"""Boosted trees that rate how likely a line is to explain a failure, and the features that they ask about.

Each tree asks the same few questions of every line, so all lines go through it at once: a column of answers is
one big integer with a byte for each line, and `bytes.translate` looks up the leaves.
"""

from __future__ import annotations

import functools
import itertools
import operator
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .cues import FEATURE_CUES, SHOUTED
from .transcript import Transcript

_WITH_NEIGHBOURS = (
    "error", "new_error", "error_label", "warning", "location", "success", "mismatch", "refusal", "crash", "frame",
    "chore", "red", "blank", "rare", "tally", "routine", "shouted", "alarm", "odd_alarm", "verdict", "rule",
    "alarm_kinds",
)  # fmt: skip
_WITH_DISTANCES = (
    "error", "new_error", "error_label", "exited", "command", "red", "tally", "blank", "success", "shouted", "alarm",
    "odd_alarm", "verdict",
)  # fmt: skip
_SHAPE_BYTES = 60
_DIGITS = b"0123456789"


class Model:
    def __init__(self, document: Mapping[str, Any]) -> None:
        """`document` is in the form of `model.json`, which `benchmarks/train_excerpter.py` writes."""
        self._unit: float = document["unit"]
        self._base: float = document["base"]
        self._trees: list[tuple[list[str], bytes]] = [
            (tree["questions"], bytes(tree["leaves"]).ljust(256, b"\0")) for tree in document["trees"]
        ]

    def log_odds(self, columns: Mapping[str, bytes]) -> list[float]:
        count = len(next(iter(columns.values())))

        @functools.cache
        def answers(question: str) -> int:
            feature, _, threshold = question.partition(" > ")
            return int.from_bytes(columns[feature].translate(bytes(int(threshold) + 1).ljust(256, b"\x01")), "little")

        total, widened = 0, bytearray(2 * count)
        for questions, leaves in self._trees:
            index = 0
            for question in questions:
                index = index << 1 | answers(question)
            widened[::2] = index.to_bytes(count, "little").translate(leaves)  # A sum needs 16 bits a line.
            total += int.from_bytes(widened, "little")
        sums = memoryview(total.to_bytes(2 * count, sys.byteorder)).cast("H")[:: 1 if sys.byteorder == "little" else -1]
        return [self._base + self._unit * value for value in sums]


def columns(transcript: Transcript) -> dict[str, bytes]:
    """Each feature as a column, which has one byte for each line of the transcript."""
    lines, lowered = transcript.lines, transcript.lowered
    count = len(lines)
    found = {name: bytes(transcript.flags(cue)) for name, cue in FEATURE_CUES.items()}
    stripped = list(map(len, map(str.lstrip, lines)))
    sizes = list(map(len, lines))
    shapes = [line[:_SHAPE_BYTES] for line in lowered.encode().translate(None, _DIGITS).split(b"\n")]
    starts = [shape.lstrip()[:8] for shape in shapes]
    found["red"] = bytes(transcript.red)
    found["blank"] = bytes(map(operator.not_, stripped))
    found["length"] = _scaled(stripped)
    found["indent"] = _scaled(map(operator.sub, sizes, stripped))
    found["copies"] = _frequency(lines)
    found["shape_copies"] = _frequency(shapes)
    found["start_copies"] = _frequency(starts)
    found["starts_as_previous"] = bytes(map(operator.eq, starts, [None, *starts]))
    found["rare"] = found["start_copies"].translate(bytes(value <= _scale(4) for value in range(256)))
    found["new_error"] = _first_of_their_shape(found["error"], shapes)
    found["shouted"] = bytes(transcript.flags(SHOUTED))
    alarms = _either(found["error"], found["shouted"], found["verdict"])
    found["alarm"] = _first_of_their_shape(alarms, shapes)
    found["odd_alarm"] = _first_of_their_shape(alarms, [shape.lstrip()[:24] for shape in shapes])
    found["alarm_kinds"] = _sum(
        found["error"],
        found["shouted"],
        found["verdict"],
        found["error_label"],
        found["location"],
        found["refusal"],
        found["crash"],
        found["red"],
    )
    found["lines_before"] = _scaled(range(count))
    found["lines_after"] = found["lines_before"][::-1]
    found["bytes_after"] = _scaled(itertools.accumulate(min(size, 400) for size in reversed(sizes)))[::-1]
    found["line_count"] = bytes([_scale(count)]) * count
    for name in _WITH_NEIGHBOURS:
        for reach in (3, 15):
            found[f"{name}_{reach}_before"], found[f"{name}_{reach}_after"] = _neighbours(found[name], reach)
    for name in _WITH_DISTANCES:
        found[f"since_{name}"] = _distance(found[name], found["lines_before"])
        found[f"until_{name}"] = _distance(found[name][::-1], found["lines_before"])[::-1]
    for name in ("new_error", "exited", "error_label", "red"):
        found[f"all_{name}_before"] = _scaled(itertools.accumulate(found[name]))
        found[f"all_{name}_after"] = _scaled(itertools.accumulate(found[name][::-1]))[::-1]
    found["in_failed_step"] = bytes(map(operator.lt, found["until_exited"], found["until_command"]))
    return found


def _scale(value: int) -> int:
    """Twice the base-2 logarithm, roughly: trees need the order of values, not their size."""
    return (value * value).bit_length()


def _scaled(values: Iterable[int]) -> bytes:
    values = list(values)
    return bytes(map(int.bit_length, map(operator.mul, values, values)))


def _sum(*flags: bytes) -> bytes:
    return sum(map(int.from_bytes, flags)).to_bytes(len(flags[0]))


def _either(*flags: bytes) -> bytes:
    return _sum(*flags).translate(b"\0".ljust(256, b"\x01"))


def _frequency(items: Sequence[object]) -> bytes:
    return _scaled(map(Counter(items).__getitem__, items))


def _first_of_their_shape(flags: bytes, shapes: Sequence[bytes]) -> bytes:
    firsts = bytearray(len(flags))
    for index in {shapes[index]: index for index in reversed(range(len(flags))) if flags[index]}.values():
        firsts[index] = 1
    return bytes(firsts)


def _neighbours(flags: bytes, reach: int) -> tuple[bytes, bytes]:
    """How many of the `reach` lines before each line have the flag, and how many after."""
    # As digits of base 256, multiplying by 11...1 sums each window at once.
    sums = (int.from_bytes(flags) * int.from_bytes(b"\x01" * reach)).to_bytes(len(flags) + reach)
    return sums[: len(flags)], sums[reach + 1 :] + b"\0"


def _distance(flags: bytes, ramp: bytes) -> bytes:
    """Lines since the last one with the flag; 255 before the first."""
    first, *runs = flags.split(b"\x01")
    return b"\xff" * len(first) + b"".join([ramp[: len(run) + 1] for run in runs])
