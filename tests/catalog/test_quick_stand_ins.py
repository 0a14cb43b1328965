"""What stands in for attrs, `typing` and `inspect` at start-up must behave as they do."""

import copy
import functools
import inspect
import pickle
import typing

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut._base import quick_typing
from offcut._base.frozen import REQUIRED, evolve
from offcut.catalog import Request, Spec
from offcut.catalog._introspection import declared_by, docstring_of, unindented
from offcut.delivery import Budget, Output
from offcut.scopes import ExitStatus, UsageError


@pytest.mark.parametrize("change", [attrs.evolve, evolve])
def test_a_value_is_changed_by_copying_and_checked_again(change, tmp_path):
    assert change(Output("out", "err"), exit_code=3) == Output("out", "err", 3) != Output("out", "err")
    request = change(Request(args=("a",), stdin=None, cwd=tmp_path), budget=Budget(300))
    assert (request.args, request.cwd, request.budget.tokens) == (("a",), tmp_path, 300)
    with pytest.raises(UsageError):
        change(Budget(), tokens=1)


def test_a_value_is_frozen_and_can_be_hashed_copied_matched_and_shown():
    spec = Spec("name", "What it does")
    with pytest.raises(AttributeError, match="evolve"):
        spec.name = "other"
    with pytest.raises(AttributeError, match="evolve"):
        del spec.name
    assert {spec, copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))} == {Spec("name", "What it does")}
    assert repr(spec) == "Spec(name='name', description='What it does')" and spec != ("name", "What it does")
    assert attrs.asdict(ExitStatus(3)) == {"code": 3, "signal": None} and Spec.__match_args__ == ("name", "description")
    assert "made-up-77" not in repr(Request(args=(), stdin=None, env={"A_TOKEN": "made-up-77"}))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Spec("name"), "needs the argument 'description'"),
        (lambda: Spec("a", "b", "c"), "fewer than 3"),
        (lambda: Spec("a", "b", name="c"), "repeated argument 'name'"),
        (lambda: Spec("a", "b", colour="c"), "unknown or repeated argument 'colour'"),
        (lambda: Request((), None), "needs the argument 'args'"),
    ],
)
def test_wrong_arguments_are_named(make, cause):
    with pytest.raises(TypeError, match=cause):
        make()


def test_a_named_tuple_is_what_typing_would_make():
    def facts(base):
        class Point(base):
            """A place."""

            x: int
            y: int = 2

            @property
            def total(self):
                return self.x + self.y

        point = Point(1)._replace(y=3)
        return point, repr(point), point.total, Point.__doc__, Point._field_defaults, typing.get_type_hints(Point)

    assert facts(quick_typing.NamedTuple) == facts(typing.NamedTuple)


def plain(first: int, second: str = "b", *, third: bool, fourth: float = 4.0):
    """Its summary.

    More about it.
        And deeper.
    """
    local = first
    return local, local


@functools.wraps(plain)
def decorated(*args, **keywords):
    return plain(*args, **keywords)


class Holder:
    def method(self, first: "list[int]", *, second: int = 2):
        """A method."""


@pytest.mark.parametrize("function", [plain, decorated, Holder().method, Holder.method, lambda: None])
def test_a_function_is_read_as_inspect_reads_it(function):
    hints = typing.get_type_hints(function)
    assert [each[:4] for each in declared_by(function)] == [
        (
            name,
            hints.get(name),
            REQUIRED if each.default is each.empty else each.default,
            each.kind is each.KEYWORD_ONLY,
        )
        for name, each in inspect.signature(function).parameters.items()
    ]
    assert docstring_of(function) == (inspect.getdoc(function) or "")


@given(
    st.lists(st.tuples(st.text(" \t", max_size=5), st.text("ab", min_size=1, max_size=3)).map("".join) | st.just(""))
)
def test_a_docstring_loses_its_indentation_as_with_inspect(lines):
    assert unindented("\n".join(lines)) == inspect.cleandoc("\n".join(lines))
