#!/bin/sh
# A real test run that fails halfway through 3,000 tests, and what an agent sees of it.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export OFFCUT_HOME="$scratch/store"

cat > test_prices.py <<'PYTHON'
import unittest


def with_tax(cents):
    return cents + cents // 5 if cents != 1700 else cents


class Prices(unittest.TestCase):
    pass


for cents in range(3000):
    setattr(Prices, f"test_{cents:04}", lambda self, cents=cents: self.assertEqual(with_tax(cents), cents * 6 // 5))
PYTHON

echo '$ offcut run --max-tokens 500 -- python -m unittest -v'
offcut run --max-tokens 500 -- python -m unittest -v > seen.txt 2>&1 || true
cat seen.txt

reference=$(grep -o 'oc_[a-z0-9]\{8\}' seen.txt | tail -n 1)
printf '\n$ offcut read %s --grep test_2500 -C 1\n' "$reference"
offcut read "$reference" --grep test_2500 -C 1
