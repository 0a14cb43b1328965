"""The tables that ship with the package."""

import os


def read_data(name: str) -> bytes:
    # `importlib.resources` takes longer to import than an excerpt takes to make.
    with open(os.path.join(os.path.dirname(__file__), os.pardir, name), "rb") as file:
        return file.read()
