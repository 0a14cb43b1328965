"""Which processes a request may end."""

import enum


class ProcessScope(enum.Enum):
    """Which processes a timeout or cancellation may end."""

    STANDALONE_PROCESS = "standalone"
    """The child leads a group of its own, and a timeout or cancellation ends that whole group."""
    HOST_PROCESS_GROUP = "host-group"
    """The child stays in our group, so that the client's kill reaches it. We end only the child."""
    DEDICATED_HOST_PROCESS = "dedicated"
    """Every descendant of the command may be ended, even a daemon (Linux). No other process is touched."""
