"""Boosted trees that rate how likely a line is to explain a failure.

Each tree asks the same few questions of every line, so all lines go through it at once: a column of answers is
one big integer with a byte for each line, and `bytes.translate` looks up the leaves.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from typing import Any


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
