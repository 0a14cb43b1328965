"""Laying out the chosen parts of a document as JSON, with a marker for the rest of each array and object."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...._base.text import plural
from ..._analysis.json import Json
from ..._analysis.transcript import Transcript
from ..._analysis.trees.oddities import OddRecord
from ..._analysis.trees.records import KEYS_OF_A_RECORD
from ..._analysis.trees.tree import JsonKey, JsonPath, Tree, query_of, value_at
from ..excerpt import Pointer
from .markers import read_of_part
from .spelling import BriefAt, label_of
from .steps import TreeStep
from .table import Table


class Layout:
    """The rows for some steps. `brief_at` and `excerpt_of` remember their results, so all layouts share them."""

    def __init__(
        self,
        transcript: Transcript,
        tree: Tree,
        tables: Mapping[JsonPath, Table],
        steps: Sequence[TreeStep],
        brief_at: BriefAt,
        excerpt_of: Callable[[str], list[str]],
    ) -> None:
        self._transcript = transcript
        self._tree = tree
        self._tables = tables
        self._brief_at = brief_at
        self._excerpt_of = excerpt_of
        self._keys: dict[JsonPath, set[JsonKey]] = defaultdict(set)
        """For each array and object that is opened, the members that are shown."""
        self._numbers: dict[tuple[JsonPath, str], list[int]] = defaultdict(list)
        """For each path, the numbers of the other steps there, by what they show."""
        for step in steps:
            if step.shows != "value":
                self._numbers[step.path, step.shows].append(step.number)
            elif step.path:
                self._keys[step.path[:-1]].add(step.path[-1])
        self._tabulated = {path for path, shows in self._numbers if shows != "text"}

    def rows(self) -> Iterator[str | Pointer]:
        """The documents of a sequence, such as JSON Lines, have no brackets around them."""
        root = self._tree.root
        return self._inside((), root, "", "") if self._tree.is_a_sequence else self._value((), root, "", "")

    def _value(self, path: JsonPath, value: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        start = indent + (label_of(path[-1]) if path else "")
        if (path, "text") in self._numbers and isinstance(value, str):
            yield f'{start}"""'
            yield from self._excerpt_of(value)
            yield f'{indent}"""{comma}'
            lines = value.removesuffix("\n").count("\n") + 1
            yield self._pointer(f"that text has {plural(lines, 'line')}", path, query_of(path) or "@")
        elif path not in self._keys and path not in self._tabulated:
            yield start + self._brief_at(path)[0] + comma
        else:
            opener, closer = "{}" if isinstance(value, dict) else "[]"
            yield start + opener
            yield from self._inside(path, value, f"{indent} ", ",")
            yield indent + closer + comma

    def _inside(self, path: JsonPath, container: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        assert isinstance(container, dict | list)
        wanted = self._keys.get(path, set())
        keys = sorted(wanted, key=int) if isinstance(container, list) else [key for key in container if key in wanted]
        table = self._tables.get(path)
        odd = self._odd_in(table) if table else {}
        named = table.collection.keys[: len(self._numbers.get((path, "name"), ()))] if table else ()
        told = {*named, *odd}
        whole = {key for key in keys if isinstance(key, int) and self._brief_at((*path, key))[1]}
        if table:
            yield from self._table(table, [each for key, each in odd.items() if key not in whole])
        rest = len(container) - len(wanted | told)
        for position, key in enumerate(keys):
            if key in whole and key in odd:
                yield f"{indent}[... item {key}, unlike the rest:]"
            elif isinstance(key, int) and key - 1 not in wanted and (key or told - whole or named):
                yield f"{indent}[... item {key}:]"
            is_last = position == len(keys) - 1 and len(keys) == len(container)
            yield from self._value((*path, key), value_at(container, (key,)), indent, "" if is_last else comma)
        noun = "item" if isinstance(container, list) else "key"
        if rest:
            said = f"{rest} of {plural(len(container), noun)} omitted"
            yield self._pointer(said, path, _query_of_the_rest(path, container, wanted | told))
        elif table and len(keys) < len(container):
            example = (*path, next(key for key in table.collection.keys if key not in wanted))
            yield self._pointer(f"any {noun} in full", example, query_of(example))

    def _odd_in(self, table: Table) -> dict[JsonKey, OddRecord]:
        """Those that are shown as odd, the oddest first."""
        odd = (table.odd[number] for number in sorted(self._numbers.get((table.collection.path, "odd"), ())))
        return {table.collection.keys[each.row]: each for each in odd}

    def _table(self, table: Table, odd: Sequence[OddRecord]) -> Iterator[str]:
        def numbers(shows: str) -> list[int]:
            return sorted(self._numbers.get((table.collection.path, shows), ()))

        yield from (f"[... {table.shared}]" for _ in numbers("shared"))
        yield from (f"[... {table.tally(table.columns.tallied[number])}]" for number in numbers("tally"))
        count, columns = len(numbers("name")), [table.candidates[number][1] for number in numbers("column")]
        with_columns = (len(numbers("row")) or count) if columns else 0
        if with_columns:
            yield from table.rows(range(with_columns), columns)
        if with_columns < count:
            yield from table.rows(range(with_columns, count), ())
        if lines := list(map(table.odd_line, odd)):
            yield "[... unlike the rest:]"
            yield from lines
        if table.collection.is_keyed and (count or lines) and self._keys.get(table.collection.path):
            yield "[... in depth:]"

    def _pointer(self, text: str, path: JsonPath, query: str) -> Pointer:
        return Pointer(text, read_of_part(self._transcript, query, lambda: self._tree.span_of(path)))


def _query_of_the_rest(path: JsonPath, container: dict[str, Json] | list[Json], shown: set[JsonKey]) -> str:
    whole = query_of(path) or "@"
    if isinstance(container, dict):
        return whole if path and len(container) <= KEYS_OF_A_RECORD else f"keys({whole})"
    first = next(index for index in range(len(container)) if index not in shown)
    return whole if None in container[first:] else f"{query_of(path)}[{first}:]"  # A slice leaves out each null.
