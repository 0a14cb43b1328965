"""Which records this process may see."""

import os

from ...scopes import BadToken, Retained
from .._surroundings import LAUNCH_VARIABLE, TOKEN_VARIABLE

KEY_FILE = "key"


def scope_from_environment(shim_of: str = "") -> Retained:
    """The launch's scope inside `offcut launch`, otherwise the user's. A shim trusts only its own launch's key."""
    folder, token = shim_of or os.environ.get(LAUNCH_VARIABLE), os.environ.get(TOKEN_VARIABLE)
    if not folder and not token:
        return Retained.user()
    way_out = "start the agent with `offcut launch`, and keep its environment"
    if not folder or not token:
        raise BadToken(f"{TOKEN_VARIABLE if folder else LAUNCH_VARIABLE} is missing; {way_out}")
    try:
        with open(os.path.join(folder, KEY_FILE), "rb") as key:
            return Retained.from_token(token, key.read())
    except OSError:
        raise BadToken(f"the scope token has expired, since its launch has ended; {way_out}") from None
    except BadToken as error:
        raise BadToken(f"{error}; {way_out}") from None
