"""The two streams on which output travels."""

from collections.abc import Callable
from typing import Literal

Stream = Literal["stdout", "stderr"]
"""The name of one of a command's two output streams."""

Listener = Callable[[bytes, Stream], None]
"""Takes each chunk of output as it comes, with the stream that it came on."""
