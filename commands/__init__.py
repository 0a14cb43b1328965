"""The built-in commands, and `Tracker`, with which a module's command can be undone as a tracked run can."""

from .._base.lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._builtin import builtin_modules
    from ._changes.tracker import Tracker

__all__ = ["Tracker", "builtin_modules"]

__getattr__, __dir__ = lazy_exports(__name__, {"._builtin": "builtin_modules", "._changes.tracker": "Tracker"})
