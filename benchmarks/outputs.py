"""How much of what agents went on to use an excerpt shows, cross-validated by project.

    python benchmarks/outputs.py OUTPUTS [--budget 2000]

OUTPUTS has `labels.jsonl`, whose rows give a `log`, its `group`, `kind`, `command`, `exit` and `task`, the `lines`
that were used, and the same grouped into `places`. Each goes through the real `offcut fit`, with weights for search
hits that were fitted on the other projects. The weights fitted on all of them are printed first.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
from recall import O200K, bare_lines
from scipy import optimize, special

from offcut.delivery import Budget, Transcript
from offcut.delivery._analysis.scanner import sample_of
from offcut.delivery._views.hits import WEIGHTS, features, read_hits

SET_BY_HAND = ("definition", "intent")
WITH_WEIGHTS = (
    "import json, sys; from offcut.delivery._views.hits import WEIGHTS; "
    "WEIGHTS.update(json.loads(sys.argv.pop(1))); from offcut.host._cli.launcher import main; main()"
)


def lines_of(row: dict) -> list[str]:
    return row["log"].read_bytes().decode(errors="replace").split("\n")


def choices_in(row: dict) -> list[tuple[np.ndarray, np.ndarray]]:
    """The features of a search's hits, and which of them were used: once without an intent, and once with."""
    transcript = Transcript("stdout", sample_of(row["log"].read_bytes(), Budget()), failed=False, kind="hits")
    if row["kind"] != "search" or not (found := read_hits(transcript, row["command"])):
        return []
    hits = [hit for hit in found.hits if not hit.is_context]
    used = np.array([hit.position + 1 in row["lines"] for hit in hits])
    if not used.any():
        return []
    columns = [features(hits, found.alternatives, intent) for intent in ("", row["task"])]
    return [(np.array([each[name] for name in WEIGHTS], float).T, used) for each in columns]


def fit_weights(choices: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """A conditional logit: the weights under which each search's used hits are likeliest among all of its hits."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = weights @ weights, 2 * weights  # Draws each weight towards 0.
        for values, used in choices:
            scores = values @ weights
            total += special.logsumexp(scores) - scores[used].mean()
            slope += special.softmax(scores) @ values - values[used].mean(axis=0)
        return total, slope

    fitted = optimize.minimize(loss, np.zeros(len(WEIGHTS)), jac=True).x.round(1).tolist()
    return dict(zip(WEIGHTS, fitted, strict=True)) | {name: WEIGHTS[name] for name in SET_BY_HAND}


def offcut(weights: dict[str, dict[str, float]], has_intent: bool, budget: int, row: dict) -> str:
    argv = [sys.executable, "-c", WITH_WEIGHTS, json.dumps(weights[row["group"]]), "fit", "--max-tokens", str(budget)]
    argv += ["--command", row["command"], "--status", str(row["exit"]), "--intent", row["task"] if has_intent else ""]
    done = subprocess.run([*argv, row["log"]], input=b"", capture_output=True)
    return (done.stdout + done.stderr).decode(errors="replace")


def bare(line: str) -> str:
    return "".join(bare_lines(line))


def is_shown(line: str, rows: list[str], bare_excerpt: str) -> bool:
    """By its first 160 letters and digits or, for a hit below its path, by its number and its first 60."""
    if bare(line)[:160] in bare_excerpt:
        return True
    if not (hit := re.match(r"(?:([^:]*[^:0-9]):)?([0-9]+[:-])(.*)", line)):
        return False
    heading = ""
    for row in rows:
        if not re.match(r"[0-9]+[:-]|\[\.\.\.", row):
            heading = row
        elif row.startswith(hit[2]) and heading.startswith(hit[1] or "") and bare(hit[3])[:60] in bare(row):
            return True
    return False


def figures_of(row: dict, excerpt: str, budget: int) -> dict[str, float]:
    lines, used = lines_of(row), O200K.count(excerpt) / budget
    rows = excerpt.split("\n")
    bare_excerpt = "\n".join(map(bare, rows))
    shown = {number: is_shown(lines[number - 1], rows, bare_excerpt) for number in row["lines"]}
    places = mean(any(map(shown.get, place)) for place in row["places"])
    return {"recall": mean(shown.values()), "places": places, "used": used, "over": used > 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("--budget", type=int, default=2000)
    options = parser.parse_args()
    labels = map(json.loads, (options.outputs / "labels.jsonl").read_text().splitlines())
    rows = [row | {"log": options.outputs / row["log"]} for row in labels]
    choices = [(row["group"], choice) for row in rows for choice in choices_in(row)]
    print(json.dumps(fit_weights([choice for _, choice in choices])))
    groups = {row["group"] for row in rows}
    weights = {held_out: fit_weights([choice for group, choice in choices if group != held_out]) for held_out in groups}
    with tempfile.TemporaryDirectory() as store, ThreadPoolExecutor(os.cpu_count()) as pool:
        os.environ["OFFCUT_HOME"] = store
        for has_intent in (False, True):
            excerpts, kinds = pool.map(partial(offcut, weights, has_intent, options.budget), rows), defaultdict(list)
            for row, excerpt in zip(rows, excerpts, strict=True):
                kinds[row["kind"]].append(figures_of(row, excerpt, options.budget))
            for kind, found in sorted(kinds.items()):
                means = "  ".join(f"{name} {100 * mean(each[name] for each in found):5.1f}" for name in found[0])
                print(f"{kind:7} {len(found):4} {'with intent' if has_intent else '':12} {means}", flush=True)


if __name__ == "__main__":
    main()
