"""Prints the public API of whichever Offcut this Python imports, as JSON: each name with its parameters, if any."""

import enum
import importlib
import inspect
import json
import re

PACKAGES = ["catalog", "commands", "delivery", "host", "scopes"]
KEPT_DUNDERS = {"__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__len__", "__iter__", "__bool__"}


def exports():
    for name in PACKAGES:
        package = importlib.import_module(f"offcut.{name}")
        for export in package.__all__:
            yield f"{name}.{export}", getattr(package, export)


def members(cls):
    """The public attributes that our own classes give to `cls`."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("offcut.")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_") or name in KEPT_DUNDERS}
    return {name: getattr(cls, name) for name in sorted(names)}


def instance_attributes(cls):
    sources = [inspect.getsource(base) for base in cls.__mro__ if base.__module__.startswith("offcut.")]
    return set(re.findall(r"self\.([a-z]\w*)(?:: [^=\n]+)? = ", "".join(sources)))


def parameters(value):
    if not (inspect.isfunction(value) or inspect.isclass(value)) or isinstance(value, enum.EnumType):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # An exception that takes whatever its base does.
        return None
    return [[each.name, each.kind.name, _default(each)] for each in found]


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    return repr(parameter.default) if isinstance(parameter.default, str | int | float | None) else "optional"


def describe():
    described = {}
    for name, value in exports():
        described[name] = parameters(value)
        if inspect.isclass(value):
            described |= dict.fromkeys(f"{name}.{attribute}" for attribute in instance_attributes(value))
            described |= {f"{name}.{member}": parameters(each) for member, each in members(value).items()}
    return described


if __name__ == "__main__":
    print(json.dumps(describe()))
