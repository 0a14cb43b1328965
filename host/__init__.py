"""Running catalog commands from Python. The command line and the other frontends are built on the same core."""

from .._base.lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core.events import CallCompleted
    from ._core.tools import Tool, ToolReply
    from ._embedding.asynchronous import Host
    from ._embedding.blocking import BlockingHost
    from ._settings.settings import Rule, Settings

__all__ = ["BlockingHost", "CallCompleted", "Host", "Rule", "Settings", "Tool", "ToolReply"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "._core.events": "CallCompleted",
        "._core.tools": "Tool ToolReply",
        "._embedding.asynchronous": "Host",
        "._embedding.blocking": "BlockingHost",
        "._settings.settings": "Rule Settings",
    },
)
