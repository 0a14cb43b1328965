"""The archive in an S3 bucket, with a client that is set up as AWS's own tools would be.

obstore knows the `AWS_*` variables, and the roles of instances, containers and web identities. It reads no profile, so
botocore is asked where AWS's files are in use. The launcher loads this file to check a URL, so each slow import waits
until a request needs it.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, final

from ...._base.errors import UsageError

if TYPE_CHECKING:
    from obstore import GetOptions
    from obstore.store import ClientConfig, RetryConfig, S3Config, S3Credential, S3CredentialProvider, S3Store

_URL = r"s3://([a-zA-Z0-9][\w.-]{1,254})((?:/(?!\.\.?(?:/|\Z))[^/\x00-\x1f\x7f\ud800-\udfff]+)*)/?"
_LONGEST_URL = 600
"""With our longest key, that stays within S3's 1,024 bytes."""
_AWS_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_LONGEST_REQUEST_MINUTES = 2
_CREDENTIALS_MINUTES = 9
"""botocore renews credentials that have less than ten minutes left."""
_first_user: dict[str, int] = {}
"""A forked child has none of obstore's threads, but shares their descriptors. Its requests would crash the parent."""


@final
class S3Archive:
    """An `Archive` at `s3://BUCKET/PREFIX`, which needs the `s3` extra. Raises `UsageError` for any other URL.

    Credentials, the region and the endpoint come from AWS's usual variables, files and roles.
    """

    def __init__(self, url: str) -> None:
        found = re.fullmatch(_URL, url, re.ASCII)
        if not found or len(url.encode()) > _LONGEST_URL:
            raise UsageError(f"an archive is named as s3://BUCKET/PREFIX, not as {url[:60]!r}")
        self.name = url.removesuffix("/")
        """Its URL."""
        self._bucket, self._prefix = found[1], found[2].removeprefix("/")

    def put(self, key: str, data: bytes, *, create_only: bool = False) -> None:
        """Write an object in one request."""
        with self._requesting() as store:
            store.put(key, data, mode="create" if create_only else "overwrite", use_multipart=False)

    def get(self, key: str, offset: int = 0, size: int = -1) -> bytes:
        """Read a range of an object in one request."""
        options: GetOptions = {}
        if size > 0 or offset:
            options["range"] = (offset, offset + size) if size > 0 else {"offset": offset}
        with contextlib.suppress(_PastTheEnd), self._requesting() as store:
            return store.get(key, options=options).bytes().to_bytes() if size else b""
        return b""

    def list(self, prefix: str) -> Iterator[str]:
        """Give the keys, with one request for each thousand."""
        with self._requesting() as store:
            for page in store.list(prefix, chunk_size=1000):  # pyright: ignore[reportUnknownMemberType]
                yield from (found["path"] for found in page)

    def delete(self, key: str) -> None:
        """Delete an object in one request."""
        with contextlib.suppress(FileNotFoundError), self._requesting() as store:
            store.delete(key)

    @functools.cached_property
    def _store(self) -> S3Store:
        try:
            return _connect(self._bucket, self._prefix)
        except ImportError as error:
            raise OSError(f"{error.name} is missing; install Offcut again with its [s3] extra") from None
        except Exception as error:  # A file that is missing here must not pass for a missing object.
            raise OSError(f"AWS's settings cannot be used: {_first_line(error)}") from None

    @contextlib.contextmanager
    def _requesting(self) -> Generator[S3Store]:
        if _first_user.setdefault("pid", os.getpid()) != os.getpid():
            raise OSError("its client does not survive a fork; fork workers before its first use, or spawn them")
        store = self._store
        try:
            yield store
        except Exception as error:
            raise _translated(error) from None


def _connect(bucket: str, prefix: str) -> S3Store:
    from datetime import timedelta
    from pathlib import Path

    from obstore.store import S3Store

    files = (os.path.expanduser(os.environ.get(name, path)) for name, path in _AWS_FILES.items())
    has_a_profile = any(map(os.path.exists, files)) or os.environ.get("AWS_PROFILE")
    credentials, profile = _profile() if has_a_profile else (None, dict[str, str]())
    # One key is deleted at a time, and not every server has the call that deletes many.
    config: S3Config = {"disable_bulk_delete": True}
    options: ClientConfig = {"timeout": timedelta(minutes=_LONGEST_REQUEST_MINUTES)}
    # A reader is waiting, and what fails is tried again by a later call.
    retries: RetryConfig = {
        "max_retries": 2,
        "backoff": {"init_backoff": timedelta(milliseconds=50), "max_backoff": timedelta(milliseconds=200), "base": 2},
    }
    if region := _variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region"):
        config["region"] = region
    if endpoint := _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT") or profile.get("endpoint_url"):
        config["endpoint"], options["allow_http"] = endpoint, endpoint.startswith("http://")
    if (bundle := _variable("AWS_CA_BUNDLE") or profile.get("ca_bundle")) and not options.get("allow_http"):
        options["root_certificate"] = Path(bundle).expanduser().read_bytes()
    return S3Store(
        bucket,
        prefix=prefix or None,
        config=config,
        client_options=options,
        retry_config=retries,
        credential_provider=credentials,
    )


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _profile() -> tuple[S3CredentialProvider, dict[str, str]]:
    """The credentials and the settings of AWS's current profile."""
    from datetime import UTC, datetime, timedelta

    from botocore.session import Session

    session = Session()
    settings = session.get_scoped_config()
    service = session.full_config.get("services", {}).get(settings.get("services"), {}).get("s3", {})
    if (found := session.get_credentials()) is None:
        raise OSError("no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

    def credentials() -> S3Credential:
        current = found.get_frozen_credentials()
        return {
            "access_key_id": current.access_key or "",
            "secret_access_key": current.secret_key or "",
            "token": current.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=_CREDENTIALS_MINUTES),
        }

    endpoint = service.get("endpoint_url") or settings.get("endpoint_url")
    return credentials, {**settings, "endpoint_url": endpoint or ""}


class _PastTheEnd(OSError):
    """The range begins after the object's last byte."""


def _translated(error: Exception) -> OSError:
    """The error that the protocol prescribes. obstore has few classes, so we read the server's answer in its text."""
    from obstore.exceptions import AlreadyExistsError

    text = str(error)
    code = next(iter(re.findall(r"<Code>(\w+)</Code>", text)), "")
    status = next(iter(re.findall(r"non-2xx status code: (\d+[\w ]*)", text)), "")
    if isinstance(error, AlreadyExistsError):
        return FileExistsError(errno.EEXIST, "the object exists")
    if isinstance(error, FileNotFoundError) and code != "NoSuchBucket":
        return FileNotFoundError(errno.ENOENT, "there is no such object")
    if status.startswith("416"):
        return _PastTheEnd()
    if status:
        return (ConnectionError if status.startswith("5") else OSError)(f"it answered {code or status}")
    if "HTTP error" in text:
        endpoint = next(iter(re.findall(r"https?://(?:[^/@\s]*@)?([^/\s]+)", text)), "its server")
        return ConnectionError(f"no answer from {endpoint}")
    return OSError(_first_line(error))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
