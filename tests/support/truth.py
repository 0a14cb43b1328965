"""Holding an excerpt to its input, without any of the code that made it.

Each line that is shown must be the input's own or plainly ours, each number of ours must be true, and each command that
is printed must give what it promises.
"""

import json
import re
import shlex
from collections import Counter
from decimal import Decimal

from offcut._base.text import escape_controls
from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from support.common import GAP, REFERENCE, real_tokens

CUT = r"\[\.\.\. (\d+) bytes omitted \.\.\.\]"
HEADING = re.compile(r"(.+) \((?:(\d+) of )?(\d+)\)")
STRING = r'"(?:[^"\\]|\\.)*"'
PATH = rf"@|(?:\.?(?:{STRING}|[A-Za-z_]\w*)|\[\d*\])+"
BRACKETED = rf'[\[{{](?:{STRING}|[^"\[\]{{}}])*[\]}}]'
CELL = rf"{STRING}|{BRACKETED}|[^|,\s](?:[^|,]*[^|,\s])?"


class Shown:
    """The excerpt of a text, once all that holds for every view has been checked."""

    def __init__(self, text, command="", status=0, tokens=2000, document=None):
        """`document` is the JSON that a text in another format stands for."""
        self.lines = re.sub(r"\x1b\[[0-9;]*[mK]", "", text).removesuffix("\n").split("\n")
        with BlockingHost(store=MemoryStore()) as self._host:
            self.text = self._host.fit(text, Budget(tokens), command=command, status=status)
            assert REFERENCE.search(self.text) and real_tokens(self.text) <= tokens
            *self.rows, self.notice = self.text.removesuffix("\n").split("\n")
            assert any(row.strip() and not row.startswith("[... ") for row in self.rows), self.text
            self._check_the_notice(text)
            if "JSON, reformatted" in self.notice:
                self._check_json(documents_in("\n".join(self.lines)))
            elif document is not None:
                self._check_json(documents_in(json.dumps(document)))
            elif self.is_plain:
                self._check_plain_lines()

    @property
    def is_plain(self):
        """In the smallest budgets the notice does not say, but only plain lines have gaps."""
        return any(map(GAP.fullmatch, self.rows)) or " in part; " in self.notice

    def _run(self, command):
        """A marker may have only the options of the notice's `read`."""
        command = re.sub(r"^(?=--)", f"read {REFERENCE.search(self.text)[0]} ", command.removeprefix("offcut "))
        done = self._host.run([*shlex.split(command), "--max-tokens", "1000000"])
        assert done.exit_code == 0, done.stderr
        return done.stdout

    def _check_the_notice(self, text):
        if counts := re.search(r"(?:\d+|parts) of (\d+) lines? shown.*; (\d+) bytes stored", self.notice):
            assert (int(counts[1]), int(counts[2])) == (len(self.lines), len(text.encode()))
        if asked := re.search(r"offcut (read \S+ --lines (\d+)-(\d+))$", self.notice):
            promised = "\n".join(text.split("\n")[int(asked[2]) - 1 : int(asked[3])])
            page = self._run(asked[1]).removesuffix("\n")
            assert escape_controls(promised[:2000]) in page

    def _check_plain_lines(self):
        number, count = 1, 0
        for row in self.rows:
            if gap := GAP.fullmatch(row):
                assert int(gap[1]) == number, self.text
                number = int(gap[2] or gap[1]) + 1
                if repeats := re.search(r"(\d+) repeats?\]", row):
                    assert self.lines[int(gap[1]) - 2 : number - 1] == [self.lines[number - 2]] * (int(repeats[1]) + 1)
            elif number <= len(self.lines) and is_of(row, self.lines[number - 1]):
                number, count = number + 1, count + 1
            else:
                assert row.startswith("[... ") and row.endswith("]"), row
        assert number == len(self.lines) + 1
        assert re.findall(r"(\d+) of \d+ lines? shown", self.notice) in ([], [str(count)])

    def _check_json(self, documents):
        """Each row is followed to its value, by the keys and the positions that the rows above it have given."""
        rows, frames, part = iter(self.rows), [Frame(documents)], None
        for whole_row in rows:
            frame, row = frames[-1], whole_row.strip()
            if part == "odd" and not re.match(r"[ \[\]{}]", whole_row):
                frame.check_odd_line(row)
                continue
            part = "odd" if row == "[... unlike the rest:]" else None
            if part or row == "[... in depth:]":
                continue
            if skip := re.fullmatch(r"\[\.\.\. item (\d+)(?:, unlike the rest)?:\]", row):
                frame.next = int(skip[1])
            elif shared := re.fullmatch(r"\[\.\.\. all (\d+) have (.*)\]", row):
                assert int(shared[1]) == len(frame.value)
                for key in frame.keys:
                    assert not check_fields(shared[2], frame.value[key])
            elif tally := re.fullmatch(rf"\[\.\.\. by ({PATH}): (.*)\]", row):
                frame.check_tally(tally[1], tally[2])
            elif table := re.fullmatch(r"\[\.\.\. (\d+)(?: more)? of (\d+) (?:item|key)s? as (.*)\]", row):
                assert int(table[2]) == len(frame.value)
                frame.check_table(int(table[1]), re.findall(rf"#|{PATH}", table[3]), rows)
            elif example := re.fullmatch(r"\[\.\.\. any (?:item|key) in full: (.*)\]", row):
                assert frame.shown | frame.told == set(frame.keys)
                wanted = frame.value[next(key for key in frame.keys if key not in frame.shown)]
                assert isinstance(wanted, str) or exact(self._run(example[1])) == wanted
                frame.has_marker = True
            elif marker := re.fullmatch(r"\[\.\.\. (\d+) of (\d+) (item|key)s? omitted: (.*)\]", row):
                omitted = [key for key in frame.keys if key not in frame.shown | frame.told]
                assert (int(marker[1]), int(marker[2])) == (len(omitted), len(frame.value))
                frame.has_marker = True
                if "--query" in marker[4]:
                    rest = list(frame.value) if marker[3] == "key" else frame.value[omitted[0] :]
                    assert exact(self._run(marker[4])) in (rest, frame.value)
            elif row.removesuffix(",") in ("]", "}"):
                assert frames.pop().is_accounted_for, self.text
            else:
                value, spelled = frame.take(row.removesuffix(","))
                if spelled in ("[", "{"):
                    frames.append(Frame(value))
                elif spelled == '"""':
                    while not next(rows).strip().startswith('"""'):
                        pass
                    said = re.fullmatch(r"\[\.\.\. that text has (\d+) lines?: (.*)\]", next(rows))
                    assert int(said[1]) == len(value.removesuffix("\n").split("\n"))
                    assert (
                        "--query" not in said[2]
                        or self._run(said[2]) == escape_controls(value.removesuffix("\n")) + "\n"
                    )
                else:
                    check_value(spelled, value)
        assert len(frames) == 1 and frames[0].is_accounted_for, self.text

    def hits(self):
        """For each path, how many hits it is said to have, and its rows. Any other file is under `None`."""
        files = {}
        for row in self.rows:
            if rest := re.fullmatch(r"\[\.\.\. (\d+) more files? with (\d+) hits?\]", row):
                files[None] = int(rest[1]), int(rest[2])
            elif alone := re.fullmatch(r"\[\.\.\. (\d+) of (\d+) hits?\]", row):
                rows = files.setdefault("", (int(alone[2]), int(alone[1]), []))[2]
            elif not row.startswith("  ") and not re.match(r"\d+[:-]", row) and (heading := HEADING.fullmatch(row)):
                assert heading[1] not in files
                rows = files.setdefault(heading[1], (int(heading[3]), int(heading[2] or heading[3]), []))[2]
            else:
                rows.append(row)
        return files

    def counted_paths(self):
        """How many paths the markers say are below each folder and not shown."""
        counts = Counter()
        for row in self.rows:
            if closed := re.fullmatch(r"(.*?)/? \[\.\.\. (\d+) inside\]", row):
                counts[closed[1]] += int(closed[2])
            elif rest := re.fullmatch(r"\[\.\.\. (\d+) more(?: in (.*?)/)?(?:: \d[^/]*)?\]", row):
                counts[rest[2]] += int(rest[1])
        return counts


def is_of(row, line):
    """Whether the row is that line, but for cuts whose sizes are true."""
    parts = re.split(CUT, row.removesuffix("\r"))
    pattern = b"".join(b".{%d}" % int(part) if at % 2 else re.escape(part.encode()) for at, part in enumerate(parts))
    return bool(re.fullmatch(pattern, line.removesuffix("\r").encode(), re.DOTALL))


def _as_written(text):
    return ("number", text, Decimal(text))


_DECODER = json.JSONDecoder(parse_float=_as_written, parse_int=_as_written)
exact = _DECODER.decode


def documents_in(text):
    values, text = [], text.strip()
    while text:
        value, end = _DECODER.raw_decode(text)
        values.append(value)
        text = text[end:].lstrip()
    return values


class Frame:
    """An array or an object whose rows are being read."""

    def __init__(self, value):
        self.value, self.shown, self.next, self.has_marker = value, set(), 0, False
        self.keys = list(value) if isinstance(value, dict) else range(len(value))
        self.told = set()
        """Those that have a row in a table, or a line as odd."""

    def check_table(self, count, headings, rows):
        is_keyed, position, end = isinstance(self.value, dict), len(self.told), len(self.told) + count
        while position < end:
            row = next(rows)
            if not is_keyed:
                start, row = re.fullmatch(r"(\d+)(?:-\d+)? \| (.*)", row).groups()
                assert int(start) == position
            cells = cells_in(row)
            is_packed = len(headings) == 2 - is_keyed
            for record in [[[name]] for name in cells[0]] if is_packed else [cells]:
                key = self.keys[position]
                if is_keyed:
                    check_cell(record.pop(0)[0], key)
                for heading, spelled in zip(headings[1:], record, strict=True):
                    values = values_at(self.value[key], heading)
                    assert values or spelled == ["-"]
                    for each, value in zip(spelled[:4], values, strict=False):
                        check_cell(each, value)
                self.told.add(key)
                position += 1

    def check_tally(self, heading, counts):
        values = [value for key in self.keys for value in values_at(self.value[key], heading)]
        said = re.findall(rf"(\d+) ({CELL})(?:, |$)", counts)
        assert sum(int(count) for count, _ in said) == len(values)
        for count, cell in said:
            assert values.count(cell_value(cell)) == int(count)

    def check_odd_line(self, row):
        first, rest = re.fullmatch(rf"({CELL})(?: \| (.*))?", row).groups()
        key = cell_value(first) if isinstance(self.value, dict) else int(first)
        self.told.add(key)
        if fields := re.search(rf"(?:^| \| )((?:{PATH})(?:: |\.\{{).*)", rest or ""):
            rest = check_fields(fields[1], self.value[key])
            assert not rest or not values_at(self.value[key], rest.removeprefix(" | no "))

    @property
    def is_accounted_for(self):
        return self.has_marker or len(self.shown) == len(self.value)

    def take(self, row):
        """The value that the row stands for, and how it is spelled there."""
        key, self.next = self.next, self.next + 1
        if isinstance(self.value, dict):
            key, end = _DECODER.raw_decode(row)
            row = row[end:].removeprefix(": ")
        self.shown.add(key)
        return self.value[key], row


def values_at(record, heading):
    found = [record]
    for key in re.findall(rf"{STRING}|\[\d*\]|\w+", heading):
        if key.startswith("["):
            lists = [each for each in found if isinstance(each, list)]
            found = [item for each in lists for item in (each if key == "[]" else [each[int(key[1:-1])]])]
        else:
            key = json.loads(key) if key.startswith('"') else key
            found = [each[key] for each in found if isinstance(each, dict) and key in each]
    return found


def cells_in(row):
    """For each column, how its values are spelled."""
    columns = [[]]
    for cell, separator in re.findall(rf"({CELL})(, | \| |$)", row):
        columns[-1].append(cell)
        columns += [[]] if separator == " | " else []
    return columns


def cell_value(cell):
    try:
        return exact(cell)
    except ValueError:
        return cell


def check_cell(cell, value):
    if cell.startswith(('"', "[", "{")):
        check_value(cell, value)
    else:
        assert cell_value(cell) == value


def check_fields(text, record):
    """Such as `a: 1, b.{c: 2, d: 3}`. Returns what follows them."""
    while True:
        heading, opens = re.match(rf"({PATH})(: |\.\{{)", text).groups()
        (value,), text = values_at(record, heading), text[len(heading + opens) :]
        if opens == ": ":
            spelled = re.match(rf"{BRACKETED}|{STRING}|[^,}} ]+", text)[0]
            check_value(spelled, value)
            text = text[len(spelled) :]
        else:
            text = check_fields(text, value).removeprefix("}")
        if not text.startswith(", "):
            return text
        text = text[2:]


def check_value(spelled, value):
    if isinstance(value, list) and (brief := re.fullmatch(r"\[\.\.\. (\d+) items?\]", spelled)):
        assert int(brief[1]) == len(value)
    elif isinstance(value, dict) and (brief := re.fullmatch(r"(\{.*?)(?:, )?\.\.\. (\d+) (?:more )?keys?\}", spelled)):
        fields = exact(brief[1] + "}")
        assert fields.items() <= value.items() and len(fields) + int(brief[2]) == len(value)
    elif isinstance(value, str) and re.search(CUT, spelled):
        assert is_of(spelled, json.dumps(value, ensure_ascii=False))
    else:
        assert exact(spelled) == value
