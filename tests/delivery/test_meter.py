"""The estimate against the real o200k_base."""

import argparse
import base64
import json
import random
import uuid
from pathlib import Path

import pytest

from offcut.delivery import Budget, MemoryStore, Output
from offcut.delivery._values.meter import estimate_tokens
from offcut.host import BlockingHost
from support.common import module_of, real_tokens


def characters(first, last):
    return lambda chance: "".join(chr(chance.randint(first, last)) for _ in range(30))


def words(text):
    return lambda chance: " ".join(chance.choices(text.split(), k=9))


LINES = {
    "drugs": words("atorvastatin levothyroxine lisinopril amlodipine omeprazole gabapentin montelukast"),
    "dna": lambda chance: "".join(chance.choices("ACGT", k=60)),
    "proteins": lambda chance: "".join(chance.choices("ACDEFGHIKLMNPQRSTVWY", k=60)),
    "finnish": words("käyttöoikeudet tiedostojärjestelmä epäonnistui lukuvirhe hakemistossa"),
    "hindi": words("फ़ाइल नहीं मिली संकलन विफल चेतावनी"),
    "chinese": lambda chance: "編譯失敗" * chance.randint(1, 9),
    "rare chinese": characters(0x4E00, 0x9FFF),
    "japanese": words("ビルドに失敗しました ファイルが見つかりません 警告 型が一致しません"),
    "kana": characters(0x3041, 0x30FF),
    "hangul": characters(0xAC00, 0xD7A3),
    "russian": words("ошибка компиляции файл не найден предупреждение модуль"),
    "emoji": characters(0x1F300, 0x1FAFF),
    "joined emoji": words("👨\u200d👩\u200d👧 ✅ ❌ 🚀 🇯🇵 ⚠\ufe0f"),
    "base64": lambda chance: base64.b64encode(chance.randbytes(57)).decode(),
    "hex": lambda chance: chance.randbytes(32).hex(),
    "hex dump": lambda chance: chance.randbytes(16).hex(" "),
    "uuids": lambda chance: str(uuid.UUID(bytes=chance.randbytes(16))),
    "digits": lambda chance: str(chance.getrandbits(chance.randint(1, 200))),
    "escapes": lambda chance: json.dumps(f'  {chance.randint(1, 9999)}\t"a\\b"\n')[1:-1],
    "json": lambda chance: json.dumps(
        {"id": chance.getrandbits(20), "k": [chance.random(), None], "v": chance.randbytes(3).hex()},
        separators=(",", ":"),
    ),
}


def excerpt(text, budget):
    with BlockingHost([module_of(lambda request: Output(text, exit_code=1))], store=MemoryStore()) as host:
        result = host.run(["it"], budget=budget)
    return result.stdout + result.stderr


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize("separator", ["\n", ""], ids=["lines", "one line"])
@pytest.mark.parametrize("tokens", [500, 2000])
def test_dense_text_stays_within_the_budget(kind, separator, tokens):
    chance = random.Random(tokens)
    text = separator.join(LINES[kind](chance) for _ in range(2000))
    assert real_tokens(excerpt(text, Budget(tokens))) <= tokens


@pytest.mark.parametrize("kind", LINES)
def test_the_estimate_is_within_a_hundredth(kind):
    chance = random.Random(0)
    text = "\n".join(LINES[kind](chance) for _ in range(300))
    assert estimate_tokens(text) == pytest.approx(real_tokens(text), rel=0.01)


def test_a_long_failure_uses_most_of_its_budget():
    text = "".join(
        f"step {n}: {line.strip()[:50]} ./x{n}.o\n"
        for n, line in enumerate(Path(argparse.__file__).read_text().split("\n"))
    )
    assert 0.8 * 2000 <= real_tokens(excerpt(text, Budget())) <= 2000


def test_an_exact_tokenizer_can_be_plugged_in():
    text = "".join(f"{LINES['russian'](random.Random(n))}\n" for n in range(2000))
    assert 900 <= real_tokens(excerpt(text, Budget(1000, 20_000, meter=real_tokens))) <= 1000
