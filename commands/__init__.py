"""The built-in modules. They use only what any other module may use."""

from ..scopes import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._builtin import BUILTIN_COMMANDS, builtin_modules
    from ._changes.tracker import Tracker
    from ._project import project_of
    from ._references import resolve_reference

__all__ = ["BUILTIN_COMMANDS", "Tracker", "builtin_modules", "project_of", "resolve_reference"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "_builtin": "BUILTIN_COMMANDS builtin_modules",
        "_changes.tracker": "Tracker",
        "_project": "project_of",
        "_references": "resolve_reference",
    },
)
