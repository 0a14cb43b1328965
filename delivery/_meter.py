"""A token estimate that needs no tokenizer: it prices each pair of neighbouring characters.

`meter.json` holds the prices, fitted to o200k_base by `benchmarks/train_meter.py`.
"""

import functools
import math
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from ._data import load_table

_NUMBER = re.compile(rb"[0-9]{1,3}")
_NOT_ASCII = r"[^\x00-\x7f]"
PRICE_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
PRICE_UNIT = 1 / 32
ALPHABET = "\t\n" + "".join(map(chr, range(32, 127))) + "\x7f"
"""What `symbols` yields. The last stands for any other character."""
_SYMBOL_OF_BYTE = bytes(byte if chr(byte) in ALPHABET else 0x7F for byte in range(256))


class _Prices(NamedTuple):
    pairs: bytes
    """Indexed by two symbols read as one native 16-bit number."""
    characters: Mapping[str, list[str]]
    """For each price, rows of the characters outside ASCII that have it."""
    blocks: str
    """The price of any other character, one digit for each 64 code points."""


def symbols(text: str) -> bytes:
    """The text as the pair table sees it. Up to three digits are one token, so they become one symbol."""
    plain = text if text.isascii() else re.sub(_NOT_ASCII, "\x7f", text)
    return b"\n" + _NUMBER.sub(b"0", plain.encode()).translate(_SYMBOL_OF_BYTE)


def estimate_tokens(text: str) -> int:
    """Errs on the high side, and never gives more than one token a byte."""
    prices = _prices()
    view = memoryview(symbols(text))
    units = 0
    for shifted in (view, view[1:]):
        units += sum(map(prices.pairs.__getitem__, shifted[: len(shifted) & ~1].cast("H")))
    tokens = units * PRICE_UNIT
    if text.isascii():
        return min(math.ceil(tokens), len(text))
    characters = _character_prices()
    for character in re.findall(_NOT_ASCII, text):
        block = ord(character) >> 6
        tokens += characters.get(character) or int(prices.blocks[block : block + 1] or 4)
    return min(math.ceil(tokens), len(text.encode(errors="replace")))


@functools.cache
def _prices() -> _Prices:
    data = load_table("meter.json")
    digit_values = bytes.maketrans(PRICE_DIGITS.encode(), bytes(range(len(PRICE_DIGITS))))
    pairs = bytearray(1 << 16)
    first_step, second_step = (1, 256) if sys.byteorder == "little" else (256, 1)
    for first, row in data["pairs"].items():
        by_second = bytes.maketrans(ALPHABET.encode(), row.encode().translate(digit_values))
        start = ord(first) * first_step
        pairs[start : start + 256 * second_step : second_step] = by_second  # Only the alphabet's are ever looked up.
    return _Prices(bytes(pairs), data["characters"], "".join(data["blocks"]))


@functools.cache
def _character_prices() -> dict[str, float]:
    characters: dict[str, float] = {}
    for price, rows in _prices().characters.items():
        characters |= dict.fromkeys("".join(rows), float(price))
    return characters
