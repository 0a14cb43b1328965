"""An archive such as another author might write, on nothing but the public protocol, and one that fails."""

import threading


class DictArchive(dict):
    """Being a `dict`, it is false while it is empty."""

    name = "dict"

    def __init__(self):
        self._lock = threading.Lock()

    def put(self, key, data, *, create_only=False):
        with self._lock:
            if create_only and key in self:
                raise FileExistsError(key)
            self[key] = data

    def get(self, key, offset=0, size=-1):
        if (data := super().get(key)) is None:
            raise FileNotFoundError(key)
        return data[offset:] if size < 0 else data[offset : offset + size]

    def list(self, prefix):
        return sorted(key for key in self.copy() if key.startswith(prefix))

    def delete(self, key):
        self.pop(key, None)


class Failing(DictArchive):
    """It raises `error`, if there is one, for each write to a key that has `where` in it."""

    def __init__(self, error=None, where=""):
        super().__init__()
        self.error, self.where = error, where

    def put(self, key, data, *, create_only=False):
        if self.error and self.where in key:
            raise self.error
        super().put(key, data, create_only=create_only)
