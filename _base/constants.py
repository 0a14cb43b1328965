"""Sizes and shapes that several layers agree on. A leaf."""

DEFAULT_TOKENS = 2000
MIN_TOKENS = 100
MAX_TOKENS = 1_000_000
BYTES_PER_TOKEN = 5
"""A budget has this many bytes for each token, unless it says otherwise."""
MIN_BYTES = 300
USUAL_BYTES_PER_TOKEN = 4
"""For estimating the tokens of output that no meter has seen."""

CLIENTS_LIMIT = "client"
"""As the budget of a rule: whatever the agent's client would pass."""
ENDS = ("head", "tail")
"""The views that show one end of the output."""
MOST_TOKENS_FOR_A_PROJECT = 6000
"""A project's largest budget where the user has set none: that of 30,000 bytes, which every client passes."""

LONGEST_PATTERN = 1000
"""In characters, for a user's regular expression or glob."""

RECORD_NAME = r"oc_[a-z0-9]{8}"
"""A regular expression for a reference without its slot."""

DEFAULT_SIZE = (120, 40)
"""The columns and rows of the terminal that a program gets from us."""

ESCAPE_STRING = r"[\]PX^_][^\x07\x1b\n]{0,65536}+"
"""A regular expression for what follows ESC in a terminal's title, link or picture, up to its terminator."""
ESCAPE_SEQUENCE = rf"\[[0-?]{{0,64}}+[ -/]{{0,4}}+[@-~]|{ESCAPE_STRING}(?:\x07|\x1b\\)"
"""A regular expression for what follows ESC in a whole control sequence or string. Put it in a group."""
