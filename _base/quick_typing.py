"""`NamedTuple` and `final` as `typing` has them, but quick to load. A leaf.

Importing `typing` brings `re`, and takes most of Python's own start-up again. Its `NamedTuple` also compiles the type
of every field, which doubles the cost of each of the ninety that a long call defines.
"""

from __future__ import annotations

__all__ = ["NamedTuple", "final"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NamedTuple, final
else:
    from collections import namedtuple

    class _TupleMaker(type):
        def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, object]) -> type:
            if not bases:
                return super().__new__(cls, name, bases, body)
            # From Python 3.14 on, only a class may know its annotations.
            fields = body.get("__annotations__") or type(name, (), body).__annotations__
            made = namedtuple(name, fields, defaults=[body[field] for field in fields if field in body])
            made.__annotations__ = made.__new__.__annotations__ = fields
            for member, value in body.items():
                if member not in fields and not member.startswith(("__annotate", "__class")):
                    setattr(made, member, value)
            return made

    class NamedTuple(metaclass=_TupleMaker):
        """A class that names this as its base becomes a named tuple, with its annotations as the fields."""

    def final(cls: type) -> type:
        cls.__final__ = True
        return cls
