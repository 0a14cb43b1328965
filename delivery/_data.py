"""The trained tables that ship with the package."""

import os
from typing import Any

import orjson


def load_table(name: str) -> Any:
    # `importlib.resources` takes longer to import than an excerpt takes to make.
    with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
        return orjson.loads(file.read())
