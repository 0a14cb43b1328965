"""Reading a folder of labelled logs: `labels.jsonl` gives each `log`, its `group` and the `lines` of its cause."""

import json
from pathlib import Path
from typing import NamedTuple


class Log(NamedTuple):
    path: Path
    group: str
    lines: list[int]
    passing: Path | None
    corpus: str


def read_corpus(*folders: Path) -> list[Log]:
    logs = []
    for folder in folders:
        for row in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
            passing = folder / row["passing"] if row.get("passing") else None
            logs.append(Log(folder / row["log"], row["group"], row["lines"], passing, folder.name))
    return logs
