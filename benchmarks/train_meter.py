"""Fit the token meter's prices to o200k_base, and write `delivery/meter.json`.

    python benchmarks/train_meter.py LOGS... --projects FOLDER...

The text is the logs, Python's standard library, the projects' source files as `cat`, `grep` and `find` print them,
and random data in the encodings that programs print.
"""

import argparse
import base64
import json
import random
import string
import sysconfig
import unicodedata
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from corpus import read_corpus
from rs_bpe.bpe import openai
from scipy import optimize, sparse

from offcut.delivery import clean_terminal, escape_controls
from offcut.delivery._meter import ALPHABET, PRICE_DIGITS, PRICE_UNIT, symbols

O200K = openai.o200k_base()
MARGIN = 1.035
"""Raises every price, so that an estimate is seldom too low."""
SHORTFALL_WEIGHT = 40
"""How much worse too low an estimate is than too high a one. It puts the caution where text is hard to predict."""
FILES_A_PROJECT = 150
SOURCE_SUFFIXES = {".py", ".js", ".ts", ".go", ".rs", ".java", ".c", ".h", ".cc", ".md", ".rst"}
SPELLED_OUT = ("CYRILLIC", "GREEK", "ARABIC", "HEBREW", "DEVANAGARI", "THAI", "BENGALI", "TAMIL", "GEORGIAN")
"""Scripts in which a token is usually several letters."""


def stretches(text: str, rng: random.Random, count: int) -> Iterator[str]:
    lines = [line[:400] + "\n" for line in text.split("\n")]
    for _ in range(count):
        start = rng.choice([rng.randrange(len(lines)), max(0, len(lines) - rng.randrange(1, 300))])
        yield "".join(lines[start : start + rng.randint(1, 8)])


def generated(rng: random.Random) -> Iterator[str]:
    def some(alphabet: str, longest: int) -> str:
        return "".join(rng.choices(alphabet, k=rng.randint(1, longest)))

    words = ["id", "name", "value", "items", "status", "ok", "user", "tags", "x", "created_at"]
    for _ in range(1500):
        data = rng.randbytes(rng.randint(20, 200))
        values = [rng.randrange(10**6), rng.random(), True, None, some("abcxyz", 9), [1, 2]]
        row = {rng.choice(words): rng.choice(values) for _ in range(6)}
        yield from (base64.encodebytes(data).decode(), data.hex(), data.hex(" "), data.hex().upper())
        yield from (base64.b32encode(data).decode(), base64.b85encode(data).decode(), str(uuid.UUID(bytes=data[:16])))
        yield from (
            json.dumps([row, row], separators=(",", ":")),
            json.dumps(row, indent=2),
            json.dumps(json.dumps(row)),
        )
        yield escape_controls(data.decode("ascii", "surrogateescape"))
        for alphabet in (string.ascii_lowercase, string.ascii_uppercase, string.ascii_letters, string.printable[:95]):
            yield rng.choice(" \n,").join(some(alphabet, 30) for _ in range(6))
        yield rng.choice(" \n,\t.").join(some(string.digits, 9) for _ in range(20))
        yield (rng.choice(string.printable[:97]) * rng.randint(1, 300) + "\n") * 2
        yield f"[... lines {rng.randrange(9999)}-{rng.randrange(99999)} omitted]\n"


def printed_from(project: Path, rng: random.Random) -> Iterator[str]:
    """Paths repeat a project's own words, which a tokenizer often does not know."""
    files = sorted(path for path in project.rglob("*") if path.suffix in SOURCE_SUFFIXES and path.is_file())
    for file in rng.choices(files, k=FILES_A_PROJECT):
        text, path = (
            file.read_text(errors="replace"),
            rng.choice(["", "./", "src/"]) + str(file.relative_to(project.parent)),
        )
        lines = [line[:200] for line in text.split("\n")]
        hits = sorted(rng.choices(list(enumerate(lines, 1)), k=rng.randint(1, 4)))
        yield from stretches(text, rng, 2)
        yield "".join(f"{path}:{number}:{line}\n" for number, line in hits)
        yield f"{path} ({len(hits)} of {rng.randint(5, 40)})\n" + "".join(f"{n}:{line.strip()}\n" for n, line in hits)
        yield f"{path}\n" * 3


def training_text(folders: list[Path], projects: list[Path]) -> list[str]:
    rng = random.Random(0)
    texts = list(generated(rng))
    for log in read_corpus(*folders):
        raw = log.path.read_bytes().decode(errors="replace")
        texts += map(escape_controls, stretches(clean_terminal(raw), rng, 90))
        texts += [*stretches(raw, rng, 6), *map(escape_controls, stretches(raw, rng, 6))]
        texts += [json.dumps(text)[1:-1] for text in stretches(clean_terminal(raw), rng, 8)]
    for source in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        texts += stretches(source.read_text(errors="replace"), rng, 70)
    for project in projects:
        texts += printed_from(project, rng)
    return [text for text in texts if text.isascii() and text]


def fit_pairs(texts: list[str]) -> np.ndarray:
    """Least squares, with each price drawn towards that of a pair seen nowhere: one token."""
    size = len(ALPHABET)
    index = np.zeros(256, int)
    index[list(ALPHABET.encode())] = range(size)
    rows, columns = [], []
    for row, text in enumerate(texts):
        codes = index[np.frombuffer(symbols(text), np.uint8)]
        columns.append(codes[:-1] * size + codes[1:])
        rows.append(np.full(len(codes) - 1, row))
    rows, columns = np.concatenate(rows), np.concatenate(columns)
    tokens = np.array([O200K.count(text) for text in texts], float)
    weights = 1 / np.sqrt(tokens + 5)
    counts = sparse.csr_matrix((weights[rows], (rows, columns)), shape=(len(texts), size * size))

    def loss(prices: np.ndarray) -> tuple[float, np.ndarray]:
        error = counts @ prices - tokens * weights
        weighted = np.where(error < 0, SHORTFALL_WEIGHT, 1) * error
        return weighted @ error + 0.3 * (prices - 1) @ (prices - 1), 2 * (counts.T @ weighted) + 0.6 * (prices - 1)

    bounds = optimize.Bounds(PRICE_UNIT, 1.7)
    prices = optimize.minimize(loss, np.full(size * size, 0.5), jac=True, bounds=bounds, options={"maxiter": 600}).x
    prices = prices.reshape(size, size) * MARGIN
    # A backslash after a word always begins a token. The fit shares that among the neighbours that logs happen to have.
    in_a_word = [ALPHABET.index(character) for character in string.ascii_letters + "0"]
    prices[in_a_word, ALPHABET.index("\\")] = np.maximum(prices[in_a_word, ALPHABET.index("\\")], MARGIN)
    # Other characters are priced one by one; what is left here is the token that they keep from merging.
    prices[:, -1] = 0
    prices[-1, :] = 1
    prices[-1, [-1, ALPHABET.index(" ")]] = 0, 0.5
    return prices


def in_rows(text: str, width: int) -> list[str]:
    return [text[start : start + width] for start in range(0, len(text), width)]


def price_characters() -> tuple[dict[str, list[str]], list[str]]:
    """The characters that are one token, and for each block of 64 the most that any other takes."""
    cheap: dict[str, str] = {"0.6": "", "1.02": ""}
    blocks = ""
    for block in range(0x20000 >> 6):
        characters = [chr(code) for code in range(block << 6, block + 1 << 6) if not 0xD800 <= code < 0xE000]
        counts = {character: O200K.count(character) for character in characters if not character.isascii()}
        blocks += str(max(counts.values(), default=2))
        for character in (character for character, count in counts.items() if count == 1):
            letter = unicodedata.name(character, "").startswith(SPELLED_OUT) and not character.isupper()
            cheap["0.6" if letter else "1.02"] += character
    return {price: in_rows(text, 48) for price, text in cheap.items()}, in_rows(blocks, 64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--projects", nargs="+", type=Path, required=True)
    options = parser.parse_args()
    prices = fit_pairs(training_text(options.logs, options.projects))
    digits = np.clip(np.rint(prices / PRICE_UNIT), 0, len(PRICE_DIGITS) - 1).astype(int)
    characters, blocks = price_characters()
    document = {
        "about": "Written by benchmarks/train_meter.py. A pair's price is one base-62 digit, in 32nds of a token.",
        "pairs": {first: "".join(PRICE_DIGITS[d] for d in row) for first, row in zip(ALPHABET, digits, strict=True)},
        "characters": characters,
        "blocks": blocks,
    }
    target = Path(__file__).parent.parent / "delivery" / "meter.json"
    target.write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
