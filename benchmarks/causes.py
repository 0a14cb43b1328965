"""Whether an excerpt shows every cause of a failed run, and what it says of the run after the first bug is mended.

    python benchmarks/causes.py RUNS... [--budgets 800 2000] [--behind 'tail -30'] [--chart FILE]

Each folder has labels.jsonl, with a row for each run: `log`, `command`, `exit`, the runner's own total as `failed`,
the second run's log and total as `next` and `next_failed`, and `bugs`. A bug has `failures`, each with a `name`, a
`file` and the numbers of its `message` lines. A text is shown if the excerpt has its first 60 letters and digits.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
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


def behind(filters: str, log: Path, run: dict) -> tuple[str, str]:
    """What a stand-in for the run's command gives through these filters: in a plain shell, and under `offcut run`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check").write_text(f"#!/bin/sh\ncat {shlex.quote(str(log.absolute()))}\nexit {run['exit']}\n")
        Path(folder, "check").chmod(0o755)
        env = os.environ | {"OFFCUT_HOME": folder, "PATH": f"{OFFCUT.parent}{os.pathsep}{os.environ['PATH']}"}
        argvs = ([*shell, "-c", f"./check 2>&1 | {filters}"] for shell in (["bash"], [OFFCUT, "run"]))
        plain, ours = (subprocess.run(argv, input=b"", capture_output=True, cwd=folder, env=env) for argv in argvs)
    return plain.stdout.decode(errors="replace"), (ours.stdout + ours.stderr).decode(errors="replace")


def causes_in(answer: str, log: Path, run: dict) -> float:
    lines = clean_terminal(log.read_bytes().decode(errors="replace")).split("\n")
    shown = "\n".join(map(bare, clean_terminal(answer).split("\n")))

    def is_shown(failure: dict) -> bool:
        texts = [failure["name"], *(lines[number - 1] for number in failure["message"])]
        return all(bare(text)[:60] in shown for text in texts)

    return 100 * mean(any(map(is_shown, bug["failures"])) for bug in run["bugs"])


def judge(folder: Path, budget: int, run: dict) -> dict[str, float]:
    log = folder / run["log"]
    with tempfile.TemporaryDirectory() as store:
        first, second = (excerpt_of(folder / run[name], run, budget, store) for name in ("log", "next"))
    shown = "\n".join(map(bare, clean_terminal(first).split("\n")))
    tokens = O200K.encode(log.read_bytes().decode(errors="replace"))
    tail, head, end = (
        O200K.decode(part) or "" for part in (tokens[-budget:], tokens[: budget // 2], tokens[-budget // 2 :])
    )
    failures = [failure for bug in run["bugs"] for failure in bug["failures"]]
    stated = re.search(r"(?m)^\[offcut\].*?\b([0-9]+) failures?\b", first)
    figures = {
        "causes": causes_in(first, log, run),
        "causes by tail": causes_in(tail, log, run),
        "causes by both ends": causes_in(f"{head}\n{end}", log, run),
        "files": 100 * mean([bare(file) in shown for file in {each["file"] for each in failures} if file] or [1]),
        "false totals": 100 * bool(stated and int(stated[1]) not in (run["failed"], len(failures))),
        "tokens": O200K.count(first),
    }
    if "[offcut]" in first and "[offcut]" in second:  # A run that fits is not stored, and arrives alone.
        has_totals = run["failed"] and run["next_failed"]  # Then a test that two bugs fail is not counted as gone.
        gone = run["failed"] - run["next_failed"] if has_totals else len(run["bugs"][0]["failures"])
        figures["second runs"] = 100 * (f"since the last run: {gone} gone, 0 new" in second)
    return figures


def judge_behind(folder: Path, filters: str, run: dict) -> dict[str, float]:
    plain, ours = behind(filters, log := folder / run["log"], run)
    return {
        "causes without us": causes_in(plain, log, run),
        "causes": causes_in(ours, log, run),
        "tokens without us": O200K.count(plain),
        "tokens": O200K.count(ours),
    }


def report(title: str, judge: Callable[[dict], dict[str, float]], runs: list[dict]) -> dict[str, float]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        judged = list(pool.map(judge, runs))
    columns = {name: [each[name] for each in judged if name in each] for row in judged for name in row}
    print(f"{title}:", *(f"{name} {mean(values):.1f} (of {len(values)})" for name, values in columns.items()), sep="  ")
    return {name: mean(values) for name, values in columns.items()}


def draw(figures: dict[int, dict[str, float]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "offcut"}
    figure, panel = plt.subplots(figsize=(6, 3.4), layout="tight")
    for name, label in (("causes", "Offcut"), ("causes by tail", "tail"), ("causes by both ends", "a blind cut")):
        panel.plot(list(figures), [each[name] for each in figures.values()], marker="o", label=label)
    panel.set(xscale="log", xlabel="budget in tokens", ylabel="causes shown, %", ylim=(0, 104))
    panel.set_xticks(list(figures), map(str, figures))
    panel.minorticks_off()
    panel.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--budgets", nargs="*", type=int, default=[800, 2000])
    parser.add_argument("--behind", nargs="+", default=[], help="filters, as shell text")
    parser.add_argument("--chart", type=Path, help="of the last folder")
    options = parser.parse_args()
    figures = {}
    for folder in options.folders:
        runs = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
        for budget in options.budgets:
            figures[budget] = report(f"{folder.name} at {budget}", partial(judge, folder, budget), runs)
        for filters in options.behind:
            report(f"{folder.name} behind {filters}", partial(judge_behind, folder, filters), runs)
    if options.chart:
        draw(figures, options.chart)


if __name__ == "__main__":
    main()
