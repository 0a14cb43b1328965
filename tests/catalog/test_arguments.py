"""Commands that declare their arguments."""

import enum
import functools
import json
import math
import shlex
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NewType

import attrs
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.catalog import CatalogError, Module, Option, Positional, Request, command, command_group
from offcut.commands import builtin_modules
from offcut.delivery import Budget, MemoryStore, Output
from offcut.host import BlockingHost
from support.common import REFERENCE, numbers, offcut

BUILT_IN = [each for module in builtin_modules() for each in module.commands]


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


def everything(
    name: str,
    rest: Annotated[list[str] | None, Positional("More names")] = None,
    count: Annotated[int, Option("How many", "-c", "--count", minimum=0, maximum=99)] = 1,
    ratio: float | None = None,
    loud: Annotated[bool, Option("Shout", "-l", group="volume")] = False,
    soft: Annotated[bool, Option("Whisper", group="volume")] = False,
    cache: Annotated[bool, "Use the cache"] = True,
    colour: Colour = Colour.RED,
    level: Literal[1, 2] | None = None,
    tag: tuple[str, ...] = (),
    from_: str | None = None,
) -> str:
    """Say what was given.

    It has a second paragraph.
    """
    return repr(locals())


EVERYTHING = command(everything)


def host_of(*commands, service=None):
    return BlockingHost([Module("m", service=service, commands=commands)], store=MemoryStore())


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("a", {}),
        ("a b -c 3 c", {"rest": ["b", "c"], "count": 3}),
        ("-lc3 a", {"loud": True, "count": 3}),
        ("a -c=3 --count=4 --ratio -.5", {"count": 4, "ratio": -0.5}),
        ("a --no-cache --colour blue --level 2", {"cache": False, "colour": Colour.BLUE, "level": 2}),
        ("a --tag x --tag -- --from --json", {"tag": ("x", "--"), "from_": "--json"}),
        ("a --from --max-tokens --max-tokens 500 --from=-h", {"from_": "-h"}),
        ("a -1 - '-x y' -- --soft --", {"rest": ["-1", "-", "-x y", "--soft", "--"]}),
    ],
)
def test_words_become_values(words, values):
    with host_of(EVERYTHING) as host:
        assert host.run(["everything", *shlex.split(words)]).stdout == everything("a", **values)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "NAME is required"),
        ("a --cou 3", "no option '--cou'"),
        ("a -c", "-c needs a value"),
        ("a -c x", "-c: 'x' is not a whole number"),
        ("a -c 100", "-c: it is at most 99"),
        ("a --ratio nan", "--ratio: 'nan' is not a number"),
        ("a --colour green", "--colour: 'green' is not one of red, blue"),
        ("a --soft=yes", "--soft takes no value"),
        ("a -l --soft", "--soft is not allowed with -l"),
    ],
)
def test_bad_words_get_one_line_that_names_the_argument(words, message):
    with host_of(EVERYTHING) as host:
        result = host.run(["everything", *words.split()])
    assert (result.exit_code, result.failure_class, result.stderr.count("\n")) == (2, "usage", 1)
    assert message in result.stderr and "offcut everything --help" in result.stderr


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": None}, "name is required"),
        ({"name": 7}, "name: it must be a JSON string"),
        ({"rest": "ls"}, "rest: it must be a JSON array of strings"),
        ({"rest": ["a", None]}, "rest: it must be"),
        ({"count": "3"}, "count: it must be a JSON integer"),
        ({"count": True}, "count: it must be"),
        ({"count": 1.5}, "count: it must be"),
        ({"count": -1}, "count: it is at least 0"),
        ({"loud": "false"}, "loud: it must be a JSON boolean"),
        ({"level": "1"}, "level: it must be"),
        ({"colour": "green"}, "colour: 'green' is not one of"),
        ({"from_": "x"}, "unknown argument 'from_'"),
        ({"max_tokens": "500"}, "max_tokens: it must be"),
        ({"args": ["a"]}, "unknown argument 'name'"),
    ],
)
def test_a_tool_call_is_never_coerced_and_its_error_names_the_field(fields, message):
    with host_of(EVERYTHING) as host:
        reply, [tool, _] = host.call_tool("everything", {"name": "a"} | fields), host.tools(typed=True)
    assert reply.exit_code == 2 and message in reply.text
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"name": "a"} | fields, tool.input_schema)


AWKWARD = st.sampled_from(["", "-", "--", "-h", "--help", "--json", "--timeout", "-c", "-l", "a b", "'", "$(x)", "-1"])
WORDS = AWKWARD | st.text(st.characters(codec="utf-8"), max_size=6)
FIELDS = st.fixed_dictionaries(
    {"name": WORDS},
    optional={
        "rest": st.lists(WORDS, min_size=1, max_size=3),
        "count": st.integers(0, 99),
        "ratio": st.floats(allow_nan=False, allow_infinity=False),
        "loud": st.booleans(),
        "cache": st.booleans(),
        "colour": st.sampled_from(["red", "blue"]),
        "level": st.sampled_from([1, 2]),
        "tag": st.lists(WORDS, max_size=3),
        "from": WORDS,
    },
)


@given(FIELDS)
def test_a_tool_call_and_a_printed_command_give_the_same_values(fields):
    conversions = {"colour": Colour, "tag": tuple}
    values = {
        key.replace("from", "from_"): conversions.get(key, lambda same: same)(each) for key, each in fields.items()
    }
    with host_of(EVERYTHING) as host:
        jsonschema.validate(fields, host.tools(typed=True)[0].input_schema)
        assert host.call_tool("everything", fields).text == everything(**values)
        assert host.run(shlex.split(EVERYTHING.line(**values, max_tokens=900))).stdout == everything(**values)


def test_help_comes_from_the_declaration():
    with host_of(EVERYTHING) as host:
        text = host.run(["everything", "a", "-h"]).stdout
    assert text.startswith("usage: offcut everything NAME [REST...] [-c N] [--ratio X] [-l | --soft] [--no-cache] ")
    assert "\n\nSay what was given\n\nIt has a second paragraph.\n\n" in text
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert {"-c, --count N How many (default 1)", "--no-cache Turn off: Use the cache"} <= set(rows)


@attrs.frozen
class Search:
    pattern: str
    folder: Path = Path()
    limit: int = attrs.field(default=10, validator=attrs.validators.gt(0))
    skip: list[Path] = attrs.Factory(list)


class Finder:
    @command(read_only=True)
    async def find_files(self, search: Search, request: Request) -> Output:
        """Find files."""
        return Output(repr((type(self).__name__, search.folder, search.limit, search.skip, request.args[0])))


def test_an_attrs_class_a_service_a_request_and_paths_from_the_callers_folder():
    with host_of(Finder.find_files, service=Finder) as host:
        found = host.run(["find-files", "x", "--folder", "a", "--skip", "/b"], cwd="/else").stdout
        assert found == repr(("Finder", Path("/else/a"), 10, [Path("/b")], "x"))
        assert host.run(["find-files", "x"], cwd="/else").stdout == repr(("Finder", Path("/else"), 10, [], "x"))
        refused = host.call_tool("find-files", {"pattern": "x", "limit": 0})
        assert refused.exit_code == 2 and "'limit' must be > 0" in refused.text
        assert host.commands["find-files"].read_only


def test_a_commands_own_flag_comes_before_the_hosts():
    @command
    def fetch(timeout: str = "", max_tokens: int = 0) -> str:
        """Fetch."""
        return f"{timeout} {max_tokens}"

    with host_of(fetch) as host:
        assert host.run(["fetch", "--timeout", "never", "--max-tokens", "7"]).stdout == "never 7"
        assert host.call_tool("fetch", {"timeout": "never", "max_tokens": 7}).text == "never 7"
    assert fetch.line(max_tokens=7) == "fetch --max-tokens 7"


def test_verbs():
    def add(item: str, urgent: bool = False) -> str:
        """Add an item."""
        return f"add {item} {urgent}"

    def show(item: int | None = None) -> None:
        """Show nothing."""

    todo = command_group("todo", "Keep a list.", {"add": add, "show": show}, default="show")
    with host_of(todo) as host:
        assert host.run(["todo", "--urgent", "add", "milk"]).stdout == "add milk True"
        assert host.call_tool("todo", {"verb": "add", "item": "-x"}).text == "add -x False"
        assert host.run(["todo"]) == host.run(["todo", "--item", "3"]) and host.run(["todo"]).exit_code == 0
        assert "use one of add, show" in host.run(["todo", "drop"]).stderr
        assert "todo show: unknown argument 'urgent'" in host.call_tool("todo", {"urgent": True}).text
        assert "  add ITEM [--urgent]\n    Add an item\n" in host.run(["todo", "--help"]).stdout
    assert todo.line("add", item="a b", urgent=True) == "todo add 'a b' --urgent"


def test_all_faults_of_a_declaration_are_reported_at_once():
    def wrong(
        many: list[str],
        last: str,
        flag: bool,
        table: dict | None = None,
        stdin: str = "",
        *,
        x: Annotated[int, Option("", "x")],
    ):
        """Wrong."""

    with pytest.raises(CatalogError) as raised:
        command(wrong)
    expected = ["last cannot follow", "flag is a bool", "table has the type", "stdin has a name", "neither like -x"]
    assert len(raised.value.faults) == len(expected) and all(words in str(raised.value) for words in expected)
    with pytest.raises(CatalogError, match="declare a list"):
        command_group("it", "It.", {"verb": lambda *words: None})


@pytest.mark.parametrize("declared", BUILT_IN, ids=lambda each: each.spec.name)
def test_every_built_in_command_has_a_schema_that_model_apis_take(declared):
    with BlockingHost() as host:
        [schema] = [tool.input_schema for tool in host.tools(typed=True) if tool.name == declared.spec.name]
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema.keys() <= {"type", "properties", "required", "additionalProperties"}
    assert "args" not in schema["properties"]
    assert all("description" in each or "anyOf" in each for each in schema["properties"].values())


@pytest.mark.parametrize("value", ["--timeout", "--json", "--raw", "--help", "-h", "--max-tokens=5", "--runtime", "--"])
def test_the_hosts_options_do_not_steal_a_flags_value(value):
    with BlockingHost() as host:
        name = REFERENCE.findall(host.fit(f"{numbers(900)}use {value} here\n", Budget(100)))[0]
        assert host.run(["read", name, "--grep", value]).stdout == f"901:use {value} here\n"
    assert offcut("read", name, "--grep", value, "--max-tokens", 200).stdout.decode() == f"901:use {value} here\n"


def test_commands_work_without_their_docstrings():
    done = offcut("cat", "-n", __file__ + ":1", env={"PYTHONOPTIMIZE": "2", "PYTHONDONTWRITEBYTECODE": "1"})
    assert done.stdout.startswith(b"1\t") and done.returncode == 0


class Speed(enum.Enum):
    SLOW = enum.auto()
    FAST = enum.auto()


def as_people_write_it(
    done: bool | None = None,
    no_colour: bool = True,
    tags: list = ["a"],  # noqa: B006
    roots: tuple[Path, ...] = (Path("src"),),
    out: Path = "made",
    log=Path("log"),
    speed: Speed = Speed.SLOW,
    limit: float = math.inf,
    ids: list[Annotated[NewType("Id", int), Option("Which", "-i", minimum=1)]] | None = None,
    price: Annotated[Decimal | None, Option(parse=Decimal)] = None,
) -> "OnlyForTypeCheckers":  # noqa: F821
    """Say what was given."""
    return json.dumps(locals(), default=str)


def test_signatures_as_people_write_them():
    def given_to(**fields):
        return json.loads(host.call_tool("it", fields, cwd="/here").text)

    with host_of(command(as_people_write_it, name="it")) as host:
        assert [given_to(done=done)["done"] for done in (None, True, False)] == [None, True, False]
        assert [given_to()[name] for name in ("roots", "out", "log")] == [["/here/src"], "/here/made", "/here/log"]
        assert (
            given_to(speed="fast", ids=[7], price="1.50").items()
            >= {"speed": "Speed.FAST", "ids": [7], "price": "1.50"}.items()
        )
        assert '"done": false, "no_colour": false' in host.run(["it", "--no-done", "--colour"]).stdout
        assert "tags: it cannot be empty" in host.call_tool("it", {"tags": []}).text
        assert [host.run(["it", *words]).exit_code for words in (["--price", "abc"], ["-i", "0"])] == [2, 2]
        assert "Infinity" not in json.dumps(host.tools(typed=True)[0].input_schema)


def with_a_mark_as_default(rows: int = Option("How many")):
    """Count."""


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (with_a_mark_as_default, "rows has a default of type Option"),
        ("name", "pass name="),
        (functools.partial(everything, "a"), "made of a function"),
        (lambda: None, "has no docstring"),
    ],
)
def test_other_libraries_habits_are_refused_with_the_way_out(declared, message):
    with pytest.raises(CatalogError, match=message):
        command(declared)


def test_words_are_joined_only_after_dashes_so_that_none_is_taken_for_a_flag():
    @command
    def send(text: Annotated[str, Positional(joins_words=True)], n: Annotated[bool, Option("", "-n")] = False) -> str:
        """Send."""
        return text

    with host_of(send) as host:
        assert host.run(["send", "--", "head", "-n", "5"]).stdout == "head -n 5"
        assert host.run(["send", "head", "-n", "5"]).exit_code == 2
