"""How many made-up secrets are masked, and how many lines of real output are changed, each beside its target.

    python benchmarks/masking.py [--full] [--seed N] [--show] [FOLDER...]

A secret counts as masked only if no eight of its characters in a row are left, beyond those that the rest of its text
has too. Each FOLDER holds labelled logs or outputs. --show prints what was missed, and what was changed.
It measures the default settings, or with --full those of `mask_secrets = true`.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from corpus import read_corpus
from made_up_secrets import MadeUp, made_up_secrets

from offcut._base.text import to_text
from offcut.delivery import Channel, SecretMasker

FRAGMENT = 8
LEAST_MASKED = 0.95
"""With --full, and of formats that the rules meet for the first time. Those that they were tuned on do better."""
MOST_CHANGED = 0.001
Masking = Callable[[str], str]


def is_hidden(sample: MadeUp, masked: Masking) -> bool:
    shown, rest = re.sub(r"\[masked:.*?\]", "\0", masked(sample.text)), sample.text.replace(sample.secret, "")
    size = min(FRAGMENT, len(sample.secret))
    fragments = (sample.secret[start : start + size] for start in range(len(sample.secret) - size + 1))
    return not any(fragment in shown and fragment not in rest for fragment in fragments if not fragment.isspace())


def verdict(is_met: bool) -> str:
    return "ok" if is_met else "MISSED"


def measure_secrets(masked: Masking, seed: int, is_full: bool, show: bool) -> None:
    samples = list(made_up_secrets(seed))
    missed = [sample for sample in samples if not is_hidden(sample, masked)]
    formats = len({sample.format for sample in samples})
    share = 1 - len(missed) / len(samples)
    target = f"at least {LEAST_MASKED:.0%} {verdict(share >= LEAST_MASKED) if is_full else 'with --full'}"
    print(f"{share:.1%} of {len(samples)} secrets in {formats} formats are masked; target: {target}")
    for name, count in Counter(sample.format for sample in missed).most_common():
        print(f"  {count:3} missed: {name}")
    for sample in missed if show else ():
        print(f"--- {sample.format}\n{masked(sample.text).rstrip()}")


def measure_changes(masked: Masking, folder: Path, show: bool) -> None:
    lines = changed = 0
    for log in read_corpus(folder):
        text = to_text(log.path.read_bytes())
        for before, after in zip(text.split("\n"), masked(text).split("\n"), strict=True):
            lines, changed = lines + 1, changed + (before != after)
            if show and before != after:
                print(f"{log.path.name}: {after[:300]!r}")
    target = f"at most {MOST_CHANGED:.1%} {verdict(changed / lines <= MOST_CHANGED)}"
    print(f"{folder.name}: {changed} of {lines} lines are changed, {changed / lines:.3%}; target: {target}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    masking = Channel(line_filter=SecretMasker(b"benchmark", {}, only_certain=not options.full)).filtered
    measure_secrets(masking, options.seed, options.full, options.show)
    for each in options.folders:
        measure_changes(masking, each, options.show)
