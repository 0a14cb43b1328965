"""Whether an excerpt shows every cause of a failed run, and what it says of the run after the first bug is mended.

    python benchmarks/causes.py RUNS... [--budgets 800 2000]

Each folder has labels.jsonl, with a row for each run: `log`, `command`, `exit`, the runner's own total as `failed`,
the second run's log and total as `next` and `next_failed`, and `bugs`. A bug has `failures`, each with a `name`, a
`file` and the numbers of its `message` lines. A text is shown if the excerpt has its first 60 letters and digits.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

from rs_bpe.bpe import openai

from offcut.delivery._values.terminal import clean_terminal

O200K = openai.o200k_base()
OFFCUT = Path(sys.executable).with_name("offcut")


def bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def excerpt_of(log: Path, run: dict, budget: int, store: str) -> str:
    argv = [OFFCUT, "fit", log, "--command", run["command"], "--status", str(run["exit"]), "--max-tokens", str(budget)]
    path = f"{OFFCUT.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(argv, input=b"", capture_output=True, env=os.environ | {"OFFCUT_HOME": store, "PATH": path})
    return (done.stdout + done.stderr).decode(errors="replace")


def judge(folder: Path, budget: int, run: dict) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as store:
        first, second = (excerpt_of(folder / run[name], run, budget, store) for name in ("log", "next"))
    lines = clean_terminal((folder / run["log"]).read_bytes().decode(errors="replace")).split("\n")
    shown = "\n".join(map(bare, clean_terminal(first).split("\n")))

    def is_shown(failure: dict) -> bool:
        texts = [failure["name"], *(lines[number - 1] for number in failure["message"])]
        return all(bare(text)[:60] in shown for text in texts)

    failures = [failure for bug in run["bugs"] for failure in bug["failures"]]
    stated = re.search(r"(?m)^\[offcut\].*?\b([0-9]+) failures?\b", first)
    figures = {
        "causes": 100 * mean(any(map(is_shown, bug["failures"])) for bug in run["bugs"]),
        "files": 100 * mean([bare(file) in shown for file in {each["file"] for each in failures} if file] or [1]),
        "false totals": 100 * bool(stated and int(stated[1]) not in (run["failed"], len(failures))),
        "tokens": O200K.count(first),
    }
    if "[offcut]" in first and "[offcut]" in second:  # A run that fits is not stored, and arrives alone.
        has_totals = run["failed"] and run["next_failed"]  # Then a test that two bugs fail is not counted as gone.
        gone = run["failed"] - run["next_failed"] if has_totals else len(run["bugs"][0]["failures"])
        figures["second runs"] = 100 * (f"since the last run: {gone} gone, 0 new" in second)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--budgets", nargs="+", type=int, default=[800, 2000])
    options = parser.parse_args()
    for folder in options.folders:
        runs = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
        for budget in options.budgets:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                judged = list(pool.map(partial(judge, folder, budget), runs))
            columns = {name: [each[name] for each in judged if name in each] for row in judged for name in row}
            figures = (f"{name} {mean(values):.1f} (of {len(values)})" for name, values in columns.items())
            print(f"{folder.name} at {budget}:", *figures, sep="  ")


if __name__ == "__main__":
    main()
