"""How often an excerpt passes its budget by o200k_base's own count, on text with uncommon words.

    python benchmarks/budgets.py [WORD_LIST...]

The texts are sequences, codes and formulas that are drawn at random, the messages of the programs installed here in
each language that has enough, and the words of each list, which has one on a line.
"""

import argparse
import gettext
import random
import string
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

from rs_bpe.bpe import openai

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost

O200K = openai.o200k_base()
BUDGETS = (300, 2000, 8000)
LINES = 3000
CHANCE = random.Random(0)
DRAWN = {
    "DNA": "ACGT",
    "RNA in small letters": "acgu",
    "proteins": "ACDEFGHIKLMNPQRSTVWY",
    "read qualities": "".join(map(chr, range(33, 75))),
    "molecules": "CCCcccNOn()=[]@H12",
    "base32": string.ascii_uppercase + "234567",
    "Morse": ".- ",
    "Braille": "".join(map(chr, range(0x2800, 0x2840))),
    "mathematics": "".join(map(chr, range(0x2200, 0x2260))) + "xy ",
    "stacked accents": "aeo " + "".join(map(chr, range(0x300, 0x320))),
}


def messages_in(language: Path) -> list[str]:
    lines: list[str] = []
    for path in sorted(language.glob("LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            try:
                lines += "\n".join(vars(gettext.GNUTranslations(file))["_catalog"].values()).split("\n")
            except (ValueError, LookupError):
                continue
    return lines


def texts(word_lists: list[Path]) -> Iterator[tuple[str, str]]:
    def lines(make: Callable[[], str]) -> str:
        return "".join(f"{make()}\n" for _ in range(LINES))

    for name, alphabet in DRAWN.items():
        yield name, lines(lambda alphabet=alphabet: "".join(CHANCE.choices(alphabet, k=60)))
        yield f"{name} on one line", "".join(CHANCE.choices(alphabet, k=60 * LINES))
    for path in word_lists:
        words = [line.partition("/")[0] for line in path.read_text(errors="replace").split("\n")]
        yield path.name, lines(lambda words=words: " ".join(CHANCE.choices(words, k=6)))
        few = CHANCE.sample(words, 12)
        yield f"{path.name} as a table", "a,b,c\n" + lines(lambda few=few: ",".join(CHANCE.choices(few, k=3)))
    for language in sorted(Path("/usr/share/locale").glob("*/")):
        if len(messages := messages_in(language)) >= LINES:
            yield language.name, "\n".join(messages[-LINES:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word_lists", nargs="*", type=Path)
    used: dict[tuple[str, int], float] = {}
    with BlockingHost([], store=MemoryStore()) as host:
        for name, text in texts(parser.parse_args().word_lists):
            for tokens in BUDGETS:
                used[name, tokens] = O200K.count(host.fit(text, Budget(tokens), status=0)) / tokens
    fullest = max(used, key=used.__getitem__)
    print(f"{len(used) // len(BUDGETS)} texts, {len(used)} excerpts, {sum(share > 1 for share in used.values())} over")
    print(f"mean use {mean(used.values()):.1%}, the fullest {used[fullest]:.1%}: {fullest}")


if __name__ == "__main__":
    main()
