"""How much of each failure's labelled cause an excerpt shows, cross-validated by project.

    python benchmarks/recall.py LOGS... [--budgets 500 2000] [--models FOLDER] [--chart FILE.svg]

Projects fall into five folds. Each log is excerpted by the real command line, with a model trained on the other
four. A line counts as shown if the excerpt has its first 160 letters and digits, and projects weigh the same.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

from corpus import Log, read_corpus
from rs_bpe.bpe import openai

from offcut.delivery._values.terminal import clean_terminal

O200K = openai.o200k_base()
FOLDS = 5


def train_folds(logs: list[Log], models: Path) -> None:
    from train_excerpter import examples_of, train, write_model  # Not at the top: only training needs CatBoost.

    groups = sorted({log.group for log in logs}, key=lambda group: zlib.crc32(group.encode()))
    fold_of = {group: position % FOLDS for position, group in enumerate(groups)}
    examples = list(map(examples_of, logs))
    models.mkdir(exist_ok=True)
    for fold in range(FOLDS):
        write_model(train([each for each in examples if fold_of[each.group] != fold]), models / f"{fold}.json")
    index = {str(log.path.resolve()): f"{fold_of[log.group]}.json" for log in logs}
    (models / "index.json").write_text(json.dumps(index))


def text_of(log: Log) -> str:
    return log.path.read_bytes().decode(errors="replace")


def offcut(models: Path, log: Log, budget: int) -> str:
    argv = [sys.executable, Path(__file__).with_name("held_out.py"), models, log.path, "run", "--max-tokens"]
    argv += [str(budget), "--merge", "--", "sh", "-c", 'cat "$0"; exit 1', log.path]
    done = subprocess.run(argv, input=b"", capture_output=True)
    return (done.stdout + done.stderr).decode(errors="replace")


def cleaned_tail(log: Log, budget: int) -> str:
    return O200K.decode(O200K.encode(clean_terminal(text_of(log))[-20 * budget :])[-budget:]) or ""


def both_raw_ends(log: Log, budget: int) -> str:
    text = text_of(log)
    tokens = O200K.encode(text[: 10 * budget])[: budget // 2], O200K.encode(text[-10 * budget :])[-budget // 2 :]
    return "\n".join(O200K.decode(part) or "" for part in tokens)


def bare_lines(text: str) -> list[str]:
    return [re.sub(r"\W", "", line) for line in clean_terminal(text).split("\n")]


def recall(log: Log, excerpt: str) -> float | None:
    lines, shown = bare_lines(text_of(log)), "\n".join(bare_lines(excerpt))
    wanted = {lines[number - 1][:160] for number in log.lines if len(lines[number - 1]) >= 4}
    return mean(line in shown for line in wanted) if wanted else None


def measure(logs: list[Log], method, budget: int) -> dict[str, float]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        excerpts = list(pool.map(lambda log: method(log, budget), logs))
    by_group = defaultdict(list)
    for log, excerpt in zip(logs, excerpts, strict=True):
        if (found := recall(log, excerpt)) is not None:
            by_group[log.group].append(found)
    used = [O200K.count(excerpt) / budget for excerpt in excerpts]
    figures = {"recall": float, "any": lambda found: found > 0, "whole": lambda found: found == 1}
    result = {name: mean(mean(map(figure, group)) for group in by_group.values()) for name, figure in figures.items()}
    return result | {"used": mean(used), "over": mean(share > 1 for share in used), "largest": max(used)}


def draw(curves: dict[tuple[str, str], dict[int, float]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "offcut"}
    corpora = list(dict.fromkeys(corpus for corpus, _ in curves))
    figure, panels = plt.subplots(1, len(corpora), figsize=(9, 3.6), sharey=True, squeeze=False, layout="tight")
    for (corpus, method), points in curves.items():
        panel = panels[0][corpora.index(corpus)]
        panel.plot(list(points), [100 * value for value in points.values()], marker="o", label=method)
        panel.set(title=corpus, xscale="log", xlabel="budget in tokens", ylim=(0, 100))
        panel.set_xticks(list(points), [str(budget) for budget in points])
        panel.minorticks_off()
    panels[0][0].set_ylabel("recall, %")
    panels[0][0].legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--budgets", nargs="+", type=int, default=[500, 1000, 2000, 4000])
    parser.add_argument("--models", type=Path, help="keep the folds' models here, or use those already there")
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    curves = defaultdict(dict)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OFFCUT_HOME"] = f"{scratch}/store"
        models = options.models or Path(scratch, "models")
        if not (models / "index.json").exists():
            train_folds(read_corpus(*options.folders), models)
        methods = {"Offcut": partial(offcut, models), "cleaned tail": cleaned_tail, "both raw ends": both_raw_ends}
        for folder in options.folders:
            for budget in options.budgets:
                for name, method in methods.items():
                    figures = measure(read_corpus(folder), method, budget)
                    curves[folder.name, name][budget] = figures["recall"]
                    row = "  ".join(f"{figure} {100 * value:5.1f}" for figure, value in figures.items())
                    print(f"{folder.name:10} {budget:5} {name:14} {row}", flush=True)
    if options.chart:
        draw(curves, options.chart)


if __name__ == "__main__":
    main()
