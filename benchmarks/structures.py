"""Whether the excerpt of a structured result names its records, and shows its odd ones with their names.

    python benchmarks/structures.py FOLDER... [--budget 2000] [--offcut PROGRAM]

Each folder has labels.jsonl, as `structured_outputs.py` writes it. Names count for an output only if they would fit
in half the budget. An odd record counts if its evidence stands on a line with its name, or at most eight below one.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from rs_bpe.bpe import openai

O200K = openai.o200k_base()
REACH = 8


def excerpt_of(path: Path, row: dict, options: argparse.Namespace) -> str:
    argv = [options.offcut, "fit", path, "--command", row["command"], "--status", str(row["exit"])]
    with tempfile.TemporaryDirectory() as store:
        environment = os.environ | {"OFFCUT_HOME": store}
        done = subprocess.run(
            [*argv, "--max-tokens", str(options.budget)], input=b"", capture_output=True, env=environment
        )
    return (done.stdout + done.stderr).decode(errors="replace")


def has(text: str, words: str) -> bool:
    """Whatever stands between the words, but not as a part of a longer name."""
    parts = map(re.escape, re.findall(r"[^\W_]+", words))
    return bool(re.search(r"(?<![^\W_])(?<!\w-)" + r"[\W_]*".join(parts) + r"(?![^\W_]|-\w)", text))


def shows_odd(excerpt: str, odd: dict) -> bool:
    lines = excerpt.split("\n")
    named = [index for index, line in enumerate(lines) if has(line, odd["name"])]
    return any(has("\n".join(lines[index : index + 1 + REACH]), odd["evidence"]) for index in named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--offcut", default=Path(sys.executable).with_name("offcut"))
    options = parser.parse_args()
    for folder in options.folders:
        named_shares, odd_shown = [], []
        for row in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
            excerpt, names = excerpt_of(folder / row["log"], row, options), row["names"]
            named = sum(has(excerpt, name) for name in names)
            would_fit = names and O200K.count(" ".join(names)) <= options.budget / 2
            named_shares += [named / len(names)] if would_fit else []
            missed = [odd["name"] for odd in row["odd"] if not shows_odd(excerpt, odd)]
            odd_shown += [odd["name"] not in missed for odd in row["odd"]]
            said = f"{named}/{len(names)} named" + ("" if would_fit or not names else " (too many)")
            print(f"{row['log']:30} {O200K.count(excerpt):5} tokens  {said:26} {'missed: ' * bool(missed)}", *missed)
        print(f"{folder.name}: {sum(odd_shown)} of {len(odd_shown)} odd records ({mean(odd_shown):.1%});", end=" ")
        print(
            f"{mean(named_shares):.1%} of names, over the {len(named_shares)} outputs whose names would fit;", end=" "
        )
        print(f"{sum(share >= 0.9 for share in named_shares)} of those have 90%")


if __name__ == "__main__":
    main()
