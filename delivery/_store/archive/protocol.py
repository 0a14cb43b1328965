"""The little that Offcut needs from storage which several machines share."""

from collections.abc import Iterable
from typing import Protocol


class Archive(Protocol):
    """Objects under keys, which every worker sees as soon as a write has returned. `check_archive` tests one.

    A key has up to 400 ASCII letters, digits and `. _ - /`. Methods block, and are called from many threads at once.
    They raise `ConnectionError` if the storage cannot be reached, and another `OSError` if it refuses.
    """

    @property
    def name(self) -> str:
        """What messages call it, such as its URL. It is the same in every process, and differs between archives."""
        ...

    def put(self, key: str, data: bytes, *, create_only: bool = False) -> None:
        """Write an object, so that a reader gets all of it or none.

        With `create_only`, it raises `FileExistsError` if there is one. Of writers that race, exactly one succeeds.
        """
        ...

    def get(self, key: str, offset: int = 0, size: int = -1) -> bytes:
        """Give `size` bytes from `offset` on, or as many as there are; -1 is all. Raises `FileNotFoundError`."""
        ...

    def list(self, prefix: str) -> Iterable[str]:
        """Give all keys that begin with `prefix`, which ends in `/`, in ascending order. A caller may stop early."""
        ...

    def delete(self, key: str) -> None:
        """Delete an object. It is no error if there is none."""
        ...
