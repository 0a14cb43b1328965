"""Train the trees that rate a log's lines, and write `delivery/model.json`.

    python benchmarks/train_excerpter.py LOGS...

Each LOGS folder holds `labels.jsonl`. The shipped model was trained on the two sets that `CREDIT` names.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from catboost import CatBoostClassifier
from corpus import Log, read_corpus

from offcut.delivery import Budget, Transcript
from offcut.delivery._analysis.model import columns
from offcut.delivery._analysis.scanner import sample_of

CREDIT = [
    "LogChunks, labelled by Brandt, Panichella, Zaidman and Beller (MSR 2020, doi:10.5281/zenodo.3632351), CC BY 4.0",
    "Logs labelled in the CiDiff project, by Nicolas Hubner, Jean-Remy Falleri and contributors, Apache-2.0",
]
TREES = 200
"""At most 257: the sum of their 8-bit leaves must fit in 16 bits."""
SETTINGS = {"depth": 5, "learning_rate": 0.08, "l2_leaf_reg": 30, "rsm": 0.15, "random_strength": 5}


class Examples(NamedTuple):
    """A weighted sample of one log's lines."""

    group: str
    names: list[str]
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


def examples_of(log: Log) -> Examples:
    transcript = Transcript("stdout", sample_of(log.path.read_bytes(), Budget()), failed=True)
    found = {name: np.frombuffer(column, np.uint8) for name, column in columns(transcript).items()}
    count = len(transcript)
    labels = np.isin(transcript.numbers, log.lines) & (found["blank"] == 0)
    # Lines near an error or the end are the hard ones, so more of them are drawn, each with less weight.
    hard = (found["error_15_before"] + found["error_15_after"] > 0) | (np.arange(count) > count - 150)
    chance = np.where(hard, min(1.0, 500 / hard.sum()), min(1.0, 170 / count))
    chance[labels] = min(1, 100 / max(1, labels.sum()))
    drawn = (np.random.default_rng(count).random(count) < chance) & (found["blank"] == 0)
    # A cause weighs the same whether it has one line or a hundred, as it does in recall.
    weights = np.where(labels, 20 / max(1, labels.sum()), min(1, 2000 / count) ** 0.5) / chance
    return Examples(log.group, list(found), np.array(list(found.values())).T[drawn], labels[drawn], weights[drawn])


def train(examples: list[Examples]) -> dict[str, Any]:
    logs_in = Counter(each.group for each in examples)
    booster = CatBoostClassifier(iterations=TREES, verbose=0, allow_writing_files=False, random_seed=0, **SETTINGS)
    booster.fit(
        np.concatenate([each.features for each in examples]),
        np.concatenate([each.labels for each in examples]).astype(int),
        sample_weight=np.concatenate([each.weights / logs_in[each.group] ** 0.7 for each in examples]),
    )
    with tempfile.NamedTemporaryFile() as file:
        booster.save_model(file.name, format="json")
        exported = json.loads(Path(file.name).read_text())
    return as_document(exported, examples[0].names)


def as_document(exported: dict[str, Any], names: list[str]) -> dict[str, Any]:
    leaves = [np.array(tree["leaf_values"]) for tree in exported["oblivious_trees"]]
    unit = max(np.ptp(values) for values in leaves) / 255
    trees = [
        {
            "questions": [f"{names[s['float_feature_index']]} > {int(s['border'])}" for s in reversed(tree["splits"])],
            "leaves": np.rint((values - values.min()) / unit).astype(int).tolist(),
        }
        for tree, values in zip(exported["oblivious_trees"], leaves, strict=True)
    ]
    return {
        "about": "A tree's answers, read as a binary number, pick its leaf. Log-odds = base + unit * sum of leaves.",
        "trained_on": CREDIT,
        "base": round(exported["scale_and_bias"][1][0] + sum(values.min() for values in leaves), 4),
        "unit": round(unit, 8),
        "trees": trees,
    }


def write_model(document: dict[str, Any], path: Path) -> None:
    heading = json.dumps(document | {"trees": []}, indent=1).removesuffix("]\n}")
    path.write_text(heading + "\n" + ",\n".join(f"  {json.dumps(tree)}" for tree in document["trees"]) + "\n ]\n}\n")


if __name__ == "__main__":
    logs = read_corpus(*map(Path, sys.argv[1:]))
    write_model(train(list(map(examples_of, logs))), Path(__file__).parent.parent / "delivery" / "model.json")
