"""The order in which hits deserve a place."""

import bisect
import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ..._excerpt.relevance import relevance
from ..._outline.indented import DEFINITION
from ..unusual import batches, rare_lines, unlike_lines
from .parsing import Hit

# What each feature adds to the logarithm of a hit's worth. `benchmarks/outputs.py` fits all but the first two: the
# labels say which ranges were opened, not which line led there, and whole issue texts stand in for intents.
WEIGHTS = {
    "definition": 0.7,
    "intent": 2.5,
    "rare_alternative": 1.0,
    "import": -0.5,
    "file_has_rare_alternative": 1.9,
    "file_has_definition": 0.4,
    "file_size": -0.2,
    "file_is_test": -0.3,
    "file_is_prose": -1.4,
    "file_intent": 0.8,
    "path_has_pattern": 0.7,
    "path_intent": 0.6,
}
HIT_WIDTH = 110

_HITS_RANKED_AT_ONCE = 20_000
_PLACE_LINES = 40
_NEW_PLACE_WORTH = 3
_FIRST_IN_FILE_WORTH = 1.25
_CONTEXT_WORTH = 0.5
_FARTHER_CONTEXT_WORTH = 0.95
_NUMBER_CHARACTERS = 14
_ODD_WORTH = 50
_MOST_ODD_HITS = 10
_MOST_ODD_SHARE = 0.02
_LOG_PATH = r"\A\Z|(?i:\.(?:log|out|err|txt|[ct]sv|jsonl)(?:\.[0-9]+)?$|(?:^|/)logs?/)"
_TEST_PATH = r"(?:^|/)(?:tests?|testing|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.|Tests?\."
_PROSE_PATH = r"\.(?:rst|md|txt|pot?|html|lock|map|snap|svg|min\.js)$|CHANGE|(?:^|/)(?:node_modules|vendor|dist)/"


def ranked(
    hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str, alarms: Collection[int], most: int
) -> list[Hit]:
    """The best, by worth for their length. The first in a file, or in a part of one, counts more, which spreads them.

    `alarms` are the positions of the lines that are labelled as errors.
    """
    best: dict[Hit, float] = {}
    for batch in batches(hits, _HITS_RANKED_AT_ONCE):
        priority = best | _priorities_among(batch, alternatives, intent, alarms)
        best = {hit: priority[hit] for hit in sorted(priority, key=priority.__getitem__, reverse=True)[:most]}
    return list(best)


def _priorities_among(
    hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str, alarms: Collection[int]
) -> dict[Hit, float]:
    matches = [hit for hit in hits if not hit.is_context]
    columns = [
        [WEIGHTS[name] * value for value in column] for name, column in features(matches, alternatives, intent).items()
    ]
    worth = {hit: math.exp(sum(values)) for hit, *values in zip(matches, *columns, strict=True)}
    for hit in _odd_ones(matches, alarms):
        worth[hit] *= _ODD_WORTH
    priority: dict[Hit, float] = {}
    for file in by_file(hits).values():
        priority |= _priorities(file, worth)
    return priority


def by_file(hits: Sequence[Hit]) -> dict[str, list[Hit]]:
    files: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        files[hit.path].append(hit)
    return files


def features(hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str) -> dict[str, Sequence[float]]:
    """For each name in `WEIGHTS`, its value for each hit."""
    files, texts = by_file(hits), [hit.text.lstrip()[:400] for hit in hits]
    paths = list(files)

    def of_file(values: Sequence[float]) -> list[float]:
        value_of = dict(zip(paths, values, strict=True))
        return [value_of[hit.path] for hit in hits]

    def best_in_file(values: Sequence[float]) -> list[float]:
        best = {hit.path: value for value, hit in sorted(zip(values, hits, strict=True))}
        return [best[hit.path] for hit in hits]

    rarity = _rarity([hit.text for hit in hits], alternatives)
    definitions = list(map(bool, map(re.compile(DEFINITION).match, texts)))
    whole_files = ["\n".join(hit.text[:400] for hit in file) for file in files.values()] if intent else paths
    return {
        "definition": definitions,
        "intent": relevance(intent, texts),
        "rare_alternative": rarity,
        "import": [text.startswith(("import ", "from ", "use ", "#include")) for text in texts],
        "file_has_rare_alternative": best_in_file(rarity),
        "file_has_definition": best_in_file(definitions),
        "file_size": of_file([math.log(len(file)) for file in files.values()]),
        "file_is_test": of_file([bool(re.search(_TEST_PATH, path)) for path in paths]),
        "file_is_prose": of_file([bool(re.search(_PROSE_PATH, path)) for path in paths]),
        "file_intent": of_file(relevance(intent, whole_files)),
        "path_has_pattern": of_file(relevance(" ".join(" ".join(each) for each in alternatives), paths)),
        "path_intent": of_file(relevance(intent, paths)),
    }


def _odd_ones(hits: Sequence[Hit], alarms: Collection[int]) -> list[Hit]:
    """The few that stand out from a mass of others: errors and odd rows in logs and data, and rare lines anywhere."""
    logs = {path for path in {hit.path for hit in hits} if re.search(_LOG_PATH, path)}
    in_logs = [hit for hit in hits if hit.path in logs]
    errors = [hit for hit in in_logs if hit.position in alarms]
    unlike = [in_logs[index] for index in unlike_lines([hit.text for hit in in_logs])]
    rare = [hits[index] for index in rare_lines([hit.text for hit in hits])]
    few = (group for group in (errors, unlike, rare) if len(group) <= len(hits) * _MOST_ODD_SHARE)
    return list(dict.fromkeys(hit for group in few for hit in group[:_MOST_ODD_HITS]))


def _rarity(texts: Sequence[str], alternatives: Sequence[Sequence[str]]) -> list[float]:
    """From 0 for a hit of an alternative that all match, to 1 for the only hit of one."""
    rarity = [0.0] * len(texts)
    lowered = list(map(str.lower, texts))
    for stretches in alternatives:
        matching = _holding(texts, stretches) or _holding(lowered, list(map(str.lower, stretches)))
        for position in matching:
            rarity[position] = max(rarity[position], 1 - math.log(len(matching), len(texts) + 1))
    return rarity


def _holding(texts: Sequence[str], stretches: Sequence[str]) -> Sequence[int]:
    positions: Sequence[int] = range(len(texts))
    for stretch in stretches:
        positions = [position for position in positions if stretch in texts[position]]
    return positions


def _priorities(file: Sequence[Hit], worth: Mapping[Hit, float]) -> dict[Hit, float]:
    def price(hit: Hit) -> int:
        return min(len(hit.text.strip()), HIT_WIDTH) + _NUMBER_CHARACTERS

    priority: dict[Hit, float] = {}
    places: list[int] = []
    ceiling = math.inf
    for hit in sorted(filter(worth.__contains__, file), key=lambda hit: worth[hit] / price(hit), reverse=True):
        nearest = bisect.bisect_left(places, hit.number - _PLACE_LINES)
        is_new_place = nearest == len(places) or places[nearest] > hit.number + _PLACE_LINES
        if is_new_place:
            places.insert(nearest, hit.number)
        heading = 0 if priority else len(hit.path) / 2  # The file would be named anyway, if there were room.
        spread = (_NEW_PLACE_WORTH if is_new_place else 1) * (1 if priority else _FIRST_IN_FILE_WORTH)
        priority[hit] = min(ceiling, worth[hit] * spread / (price(hit) + heading))
        ceiling = priority[hit] if len(priority) == 1 else ceiling
    return priority | _context_priorities(file, priority)


def _context_priorities(file: Sequence[Hit], priority: Mapping[Hit, float]) -> dict[Hit, float]:
    """A line of context comes some way after the best hit that it belongs to."""
    found: dict[Hit, float] = {}
    for lines in (file, file[::-1]) if len(file) > len(priority) else ():
        level, previous = 0.0, -1
        for line in lines:
            if not line.is_context:
                level = priority[line] * _CONTEXT_WORTH
            else:
                level *= _FARTHER_CONTEXT_WORTH if abs(line.position - previous) == 1 else 0
                found[line] = max(level, found.get(line, 0))
            previous = line.position
    return found
