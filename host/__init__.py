"""Running catalog commands from Python. The command line and the other frontends are built on the same core."""

from ..scopes import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._blocking import BlockingHost
    from ._library import Host
    from ._tools import Tool, ToolReply

__all__ = ["BlockingHost", "Host", "Tool", "ToolReply"]

__getattr__, __dir__ = lazy_exports(
    __name__, {"_blocking": "BlockingHost", "_library": "Host", "_tools": "Tool ToolReply"}
)
