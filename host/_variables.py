"""The environment variables by which one Offcut process tells another how it was started. A leaf."""

WRAPPER_VARIABLE = "OFFCUT_WRAPPER"
"""Under a client wrapper: the identity of the pipe that leads to the model, and its limits in tokens and bytes."""
TOKEN_VARIABLE = "OFFCUT_TOKEN"
LAUNCH_VARIABLE = "OFFCUT_LAUNCH"
DEBUG_VARIABLE = "OFFCUT_DEBUG"
