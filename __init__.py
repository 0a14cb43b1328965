"""Run commands for coding agents: an excerpt that fits the budget, and the rest under a reference.

The public names are in `offcut.catalog`, `offcut.commands`, `offcut.delivery`, `offcut.host` and `offcut.scopes`.
"""

__version__ = "0.2.0"
