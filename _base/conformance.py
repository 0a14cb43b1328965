"""What the conformance suites share. They need no test framework, and report all faults at once."""

from collections.abc import Callable, Iterable


def run_checks(subject: str, checks: Iterable[Callable[..., object]], *arguments: object) -> None:
    """Call each check with `arguments`, and raise one `AssertionError` for all that fail."""
    faults: list[str] = []
    for check in checks:
        try:
            check(*arguments)
        except Exception as error:
            promise = check.__name__.strip("_").replace("_", " ")
            faults.append(f"- {promise}: {error if isinstance(error, AssertionError) else repr(error)}")
    if faults:
        raise AssertionError("\n".join([f"{subject} breaks these promises:", *faults]))


def expect(found: object, wanted: object) -> None:
    """Raise `AssertionError` unless the two are equal, also under `python -O`."""
    if found != wanted:
        raise AssertionError(f"got {found!r:.300}, not {wanted!r:.300}")
