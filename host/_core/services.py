"""The services of a host: built once, on first use, in dependency order, and closed in reverse."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from ..._base.errors import OffcutError
from ..._base.threads import Outcome, is_awaitable
from ...catalog._catalog import ModuleFault
from ...catalog._module import Key, Module

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

_CLOSING_PATIENCE_SECONDS = 2.0
T = TypeVar("T")


class Services:
    def __init__(
        self,
        bound: Mapping[Key[Any], object],
        deferred: Mapping[Key[Any], Callable[[], object]],
        portal: Callable[[], BlockingPortal],
    ) -> None:
        """`deferred` gives a key's service unless `bound` has one. `portal` is called only if something is async."""
        self._bound = bound
        self._deferred = deferred
        self._built: dict[Module, object] = {}
        self._portal = portal
        self._lock = threading.Lock()
        self._building: dict[Module, threading.Lock] = {}
        self._open: list[tuple[Module, contextlib.ExitStack]] = []
        self._thread: ServiceThread | None = None

    def get(self, wanted: Module | Key[Any]) -> Any:
        if isinstance(wanted, Key):
            return self._bound[wanted] if wanted in self._bound else self._deferred[wanted]()
        if wanted in self._built:
            return self._built[wanted]
        return self.on_its_thread(wanted, lambda: self._build_once(wanted))

    def on_its_thread(self, module: Module, function: Callable[[], T], patience: float | None = None) -> T:
        """Call `function` where the module's service may be used.

        All that ask for one thread share the same, since a module may use the services of several.
        """
        if not _needs_one_thread(module):
            return function()

        with self._lock:
            thread = self._thread = self._thread or ServiceThread()
        return thread.call(function, patience)

    def resolve(self, value: Any) -> Any:
        """`value`, awaited if it is awaitable."""
        return self._portal().call(_awaited, value) if is_awaitable(value) else value

    def close(self) -> None:
        """Close every service, whichever fail, and then raise one `OffcutError` that names those."""
        faults: list[ModuleFault] = []
        while self._open:
            module, held = self._open.pop()
            try:
                self.on_its_thread(module, held.close, _CLOSING_PATIENCE_SECONDS)
            except (Exception, SystemExit) as error:
                faults.append(ModuleFault.logged(module.name, "closing its service failed", error))
        self._built = {}  # A host that is entered again starts them afresh.
        if self._thread:
            self._thread.close()
            self._thread = None
        if faults:
            raise OffcutError("; ".join(map(str, faults))) from faults[0]

    def _build_once(self, module: Module) -> object:
        requirements = [self.get(required) for required in module.requires]
        with self._lock:
            building = self._building.setdefault(module, threading.Lock())
        with building:
            if module not in self._built:
                self._built[module] = self._build(module, requirements)
        return self._built[module]

    def _build(self, module: Module, requirements: list[Any]) -> object:
        if module.service is None:
            return None
        held = contextlib.ExitStack()
        try:
            service: Any = self.resolve(module.service(*requirements))
            if hasattr(service, "__aenter__"):
                service = self._portal().wrap_async_context_manager(service)
            if hasattr(service, "__enter__"):
                service = held.enter_context(service)
        except (Exception, SystemExit) as error:
            raise ModuleFault.logged(module.name, "its service failed to start", error) from error
        self._open.append((module, held))
        return service


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _needs_one_thread(module: Module) -> bool:
    return module.one_thread or any(isinstance(each, Module) and _needs_one_thread(each) for each in module.requires)


class ServiceThread:
    """The thread of the modules that have asked to stay on one. It does their work in the order of its arrival."""

    def __init__(self) -> None:
        import queue  # Not at the top: few modules ask for one thread.

        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="offcut-services", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], T], patience: float | None = None) -> T:
        """What `function` gives, in the caller's context. Raises `TimeoutError` if it cannot begin in time."""
        if threading.current_thread() is self._thread:
            return function()
        outcome, context = Outcome[T](), contextvars.copy_context()
        claim = threading.Lock()  # Whoever takes it first decides: the thread to begin, or the caller to give up.

        def work() -> None:
            if claim.acquire(blocking=False):
                context.run(outcome.of_call, function)

        self._work.put(work)
        try:
            outcome.done.wait(patience)
        finally:
            has_not_begun = claim.acquire(blocking=False)
        if has_not_begun:
            raise TimeoutError("a command that was given up still holds its thread")
        return outcome.result()

    def close(self) -> None:
        self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
