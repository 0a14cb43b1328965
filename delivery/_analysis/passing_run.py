"""The lines of a run that did not fail, sorted into those that say something and those that are routine."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from .cues import NO_DIGITS
from .failures.shapes import end_of_indented, indent_of
from .roles import TRIED_WIDTH, flags_of_command, has_label, is_passing_test, is_total, is_warning, wording_of
from .transcript import Transcript

_PREFIX = (
    r"(?:\[?(?:[0-9/-]{10}[T ])?[0-9]{2}:[0-9]{2}:[0-9][0-9.,]*Z?\]? )?"
    r"(?P<tags>(?:[A-Z]{4,6} +(?=\[))?(?:\[[\w@][\w@/.: -]{0,60}\](?: |$))*(?:#[0-9]+ )?)"
    r"(?:(?<=[0-9] )[0-9]+\.[0-9]+ )?"
    r"(?P<name>[\w@][\w@/.:-]{0,60}(?:(?: [\w:-]+)?:| +\|)(?: |$)|)"
)
"""A time, tags such as `[INFO]` or `[api]`, and a name such as `api:test:` or `web-1 |`. Each may be missing."""
_LEVEL = r"\[?\b(?:INFO|WARN|WARNING|ERROR|DEBUG|STDOUT|STDERR)\b\]? *"
_LEAST_OPENINGS = 3
_LEAST_ROUTINE_LINES = 8
_LONGEST_MESSAGE = 20
_LEAST_NAMES = 4

_Words = tuple[str, ...]


class PassingRun:
    """Lines are given by their indexes in the transcript."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        units, texts = _split_prefixes(transcript.lines)
        self.units = units
        """Each line's prefix without the time and the level. It often names a package or a service."""
        self.texts = texts
        """Each line without its prefix."""
        self.commands = _repeated_commands(texts)
        """The command lines whose flags many others have too."""
        self.routine = _passing_tests(texts).union(self.commands)
        """Those, and the lines of passing tests with the titles of their suites."""
        self.messages: dict[int, range] = {}
        """For each error and warning, the lines that belong to it."""
        errors = self._find_messages(transcript.errors)
        warnings = self._find_messages([index for index, line in enumerate(transcript.lines) if is_warning(line)])
        self.kinds = [*self._kinds(errors), *self._kinds(warnings)]
        """The errors of each kind, and then the warnings. The rarest kinds come first."""
        told = self.routine.union(*self.messages.values())
        self.others = [index for index, text in enumerate(texts) if index not in told and text.strip()]
        """The lines that are neither blank, nor routine, nor a part of a message."""

    @property
    def is_mostly_routine(self) -> bool:
        """Whether most of its lines are routine or belong to messages."""
        return 2 * len(self.others) < sum(bool(text.strip()) for text in self.texts)

    def _find_messages(self, indexes: Sequence[int]) -> list[int]:
        """Record the messages that begin at these lines, and return their beginnings."""
        texts, found, end = self.texts, list[int](), 0
        if len(indexes) > len(texts) / 2:  # A word that most lines have is the text's subject, unless it is a label.
            indexes = [index for index in indexes if has_label(self.transcript.lines[index])]
        for index in indexes:
            text = texts[index]
            # Quoted source code and a command's arguments may have any word.
            is_quoted = (index < end and not has_label(text)) or flags_of_command(text)
            if is_quoted or index in self.routine or index in self.messages or is_total(text) or not text.strip():
                continue
            limit = min(len(texts), index + _LONGEST_MESSAGE)
            foreign = (each for each in range(index + 1, limit) if not self._may_continue(index, each))
            end = end_of_indented(texts, index, next(foreign, limit))
            self.messages[index] = range(index - self._has_a_lead(index), end)
            found.append(index)
        return found

    def _has_a_lead(self, index: int) -> bool:
        """Whether the line above only says where it is, like `a.c: In function 'main':` or the name of a test."""
        above = self.texts[index - 1] if index else ""
        return above.endswith(":") or (len(above.split()) == 1 and _indent(above) < _indent(self.texts[index]))

    def _may_continue(self, start: int, index: int) -> bool:
        text, numbers = self.texts[index], self.transcript.numbers
        is_near = numbers[index] - numbers[start] == index - start and self.units[index] == self.units[start]
        follows_a_blank = not self.texts[index - 1].strip()
        return is_near and not follows_a_blank and index not in self.routine and not has_label(text)

    def _kinds(self, indexes: Sequence[int]) -> list[list[int]]:
        wordings = {index: self._wording(index) for index in indexes}
        general = _without_names(set(wordings.values()))
        kinds: dict[_Words, list[int]] = defaultdict(list)
        for index, wording in wordings.items():
            kinds[general[wording]].append(index)
        return sorted(kinds.values(), key=len)

    def _wording(self, index: int) -> _Words:
        text = self.texts[index]
        if text.endswith(":") and index + 1 in self.messages[index]:  # The message itself is on the next line.
            text += self.texts[index + 1]
        return wording_of(text) or (text[:TRIED_WIDTH].translate(NO_DIGITS),)


def _split_prefixes(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each line's unit and text. A name is a unit's only if it stands before several different words."""
    prefixes = [match for match in map(re.compile(_PREFIX).match, lines) if match]  # It matches every line.
    openings: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for prefix in prefixes:
        if prefix["name"]:
            openings[prefix["name"]].add(wording_of(prefix.string[prefix.end() :][:40])[:1])
    names = {name for name, words in openings.items() if len(words) >= _LEAST_OPENINGS and not has_label(name)}
    ends = [prefix.end() - (0 if prefix["name"] in names else len(prefix["name"])) for prefix in prefixes]
    units = [prefix["tags"] + (prefix["name"] if prefix["name"] in names else "") for prefix in prefixes]
    without_level = {unit: re.sub(_LEVEL, "", unit).strip() for unit in set(units)}
    return [without_level[unit] for unit in units], [line[end:] for line, end in zip(lines, ends, strict=True)]


def _repeated_commands(texts: Sequence[str]) -> list[int]:
    flags = list(map(flags_of_command, texts))
    copies = Counter(filter(None, flags))
    return [index for index, each in enumerate(flags) if copies[each] >= _LEAST_ROUTINE_LINES]


def _passing_tests(texts: Sequence[str]) -> set[int]:
    found = {index for index, text in enumerate(texts) if is_passing_test(text) and not is_total(text)}
    if len(found) < _LEAST_ROUTINE_LINES:  # A few check marks are a build's results.
        return set()
    for index in sorted(found):
        # A suite's title stands above its tests, and is indented less.
        while index > 0 and 0 < _indent(texts[index - 1]) < _indent(texts[index]) and index - 1 not in found:
            found.add(index := index - 1)
    return found


def _indent(text: str) -> int:
    return indent_of(text) if text.strip() else 0


def _without_names(wordings: set[_Words]) -> dict[_Words, _Words]:
    """Where several wordings differ in just one word, that word is a name. Each is mapped to its form without it."""

    def forms(wording: _Words) -> list[_Words]:
        places = range(len(wording)) if len(wording) > 2 else ()
        return [(*wording[:place], "*", *wording[place + 1 :]) for place in places if wording[place].isalpha()]

    counts = Counter(form for wording in wordings for form in forms(wording))
    best = {wording: max(forms(wording), key=counts.__getitem__, default=wording) for wording in wordings}
    return {wording: form if counts[form] >= _LEAST_NAMES else wording for wording, form in best.items()}
