"""How well `offcut diff` isolates a failure's labelled cause, given a passing run of the same job.

python benchmarks/diff_pairs.py LOGS
"""

import re
import sys
from pathlib import Path
from statistics import mean, median

from corpus import read_corpus

from offcut.delivery import Budget, MemoryStore
from offcut.delivery._values.terminal import clean_terminal
from offcut.host import BlockingHost


def new_lines(text: str) -> set[int]:
    return set(map(int, re.findall(r"^\+(\d+):", text, re.MULTILINE)))


def main() -> None:
    rows = []
    for log in read_corpus(Path(sys.argv[1])):
        lines = clean_terminal(log.path.read_bytes().decode(errors="replace")).split("\n")
        cause = {number for number in log.lines if lines[number - 1].strip()}
        with BlockingHost(store=MemoryStore()) as host:
            runs = [host.run(["fit", str(path)], budget=Budget(100)) for path in (log.path, log.passing)]
            argv = ["diff", *(run.references[0].id for run in runs)]
            new, shown = (new_lines(host.run(argv, budget=Budget(size)).stdout) for size in (1_000_000, 2000))
        rows.append((len(new & cause) / len(cause), len(new) / len(lines), len(shown & cause) / len(cause)))
    reported, share, shown = zip(*rows, strict=True)
    print(f"{len(rows)} pairs")
    print(f"labelled lines reported as new: {mean(reported):.1%}")
    print(f"share of the failing log reported as new, median: {median(share):.1%}")
    print(f"labelled lines shown within 2,000 tokens: {mean(shown):.1%}")


if __name__ == "__main__":
    main()
