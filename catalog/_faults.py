"""When a module's own code fails, the caller gets one line and the log gets the traceback."""

from __future__ import annotations

from ..scopes import OffcutError

_LOGGER = "offcut"


class ModuleFault(OffcutError):
    """A module's own code failed."""

    failure_class = "module"

    @staticmethod
    def logged(module: str, what: str, error: BaseException) -> ModuleFault:
        """Log `error` with its traceback to the logger `offcut`, and give the fault that names it in one line."""
        import logging  # Not at the top: a call that goes well would pay for it.

        detail = str(error) if isinstance(error, OffcutError) else f"{type(error).__name__}: {error}"
        fault = ModuleFault(f"module {module!r}: {what}: {detail}" if module else f"{what}: {detail}")
        logger = logging.getLogger(_LOGGER)
        if logger.hasHandlers():  # Otherwise `logging` would print it on stderr, which may be the reader's.
            logger.error("%s", fault, exc_info=error)
        return fault
