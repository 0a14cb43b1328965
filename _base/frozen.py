"""Frozen values for the paths whose start-up counts.

Importing attrs takes longer than starting Python, and each of its classes most of a millisecond more. A `Frozen` class
costs next to nothing to define. It lends itself to attrs on demand, so users change any value with `attrs.evolve`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, dataclass_transform

REQUIRED: Any = object()
"""The default of a field that has none."""

_Value = TypeVar("_Value", bound="Frozen")


class Field:
    """How a field gets its value."""

    def __init__(
        self,
        *,
        default: Any = REQUIRED,
        factory: Callable[[Any], Any] | None = None,
        converter: Callable[[Any], Any] | None = None,
        kw_only: bool = False,
        repr: bool = True,
        alias: str = "",
    ) -> None:
        self.default = default
        self.factory = factory
        """Makes the default. It is given the new value, which has its earlier fields."""
        self.converter = converter
        """Checks what is given, and returns what is kept."""
        self.kw_only = kw_only
        self.repr = repr
        self.alias = alias
        """Its name as an argument."""


def field(*, factory: Callable[[Any], Any] | None = None, **options: Any) -> Any:
    """Declare a field with the options of `Field`, where a plain default will not do."""
    return Field(factory=factory, **options)


class _FieldsForAttrs:
    """The class attribute by which `attrs.evolve`, `attrs.fields` and `attrs.asdict` know a class."""

    def __get__(self, _: object, owner: type[Frozen]) -> object:
        return _attributes_of(owner)


@functools.cache
def _attributes_of(cls: type[Frozen]) -> object:
    import attrs

    def twin(own: Field) -> Any:
        default = attrs.Factory(own.factory, takes_self=True) if own.factory else own.default
        return attrs.field(default=attrs.NOTHING if default is REQUIRED else default, kw_only=True, alias=own.alias)

    return attrs.fields(attrs.make_class(cls.__name__, {name: twin(own) for name, own in cls.fields.items()}))


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A value that cannot change, and equals any of its class with equal fields. Its annotations are its fields."""

    fields: ClassVar[dict[str, Field]] = {}
    __match_args__: ClassVar[tuple[str, ...]]
    __attrs_attrs__ = _FieldsForAttrs()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.fields = dict(cls.fields)
        for name in cls.__annotations__:
            declared = vars(cls).get(name, REQUIRED)
            cls.fields[name] = declared if isinstance(declared, Field) else Field(default=declared)
            cls.fields[name].alias = cls.fields[name].alias or name
        cls.__match_args__ = tuple(name for name, each in cls.fields.items() if not each.kw_only)

    def __init__(self, *args: Any, **keywords: Any) -> None:
        title, given = type(self).__name__, iter(args)
        for name, each in self.fields.items():
            value = REQUIRED if each.kw_only else next(given, REQUIRED)
            if value is REQUIRED:
                value = keywords.pop(each.alias, each.default)
            if value is REQUIRED and each.factory:
                value = each.factory(self)
            if value is REQUIRED:
                raise TypeError(f"{title}() needs the argument {each.alias!r}")
            vars(self)[name] = each.converter(value) if each.converter else value
        if next(given, REQUIRED) is not REQUIRED:
            raise TypeError(f"{title}() takes fewer than {len(args)} arguments by position")
        if keywords:
            raise TypeError(f"{title}() got an unknown or repeated argument {min(keywords)!r}")
        self._check()

    def _check(self) -> None:
        """Raise unless the fields make sense together."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; make another with `attrs.evolve`")

    def __delattr__(self, name: str) -> None:
        setattr(self, name, None)

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        shown = (f"{each.alias}={getattr(self, name)!r}" for name, each in self.fields.items() if each.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


def evolve(value: _Value, /, **changes: Any) -> _Value:
    """A copy with these fields changed, as `attrs.evolve` would give."""
    kept = {each.alias: getattr(value, name) for name, each in value.fields.items()}
    return type(value)(**kept | changes)
