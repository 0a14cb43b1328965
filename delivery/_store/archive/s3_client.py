"""Requests to one S3 bucket, which obstore makes with the keys and the location that AWS's settings give.

obstore has its own ways to find both, which differ from those of AWS's tools. So it is always told them.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import threading
from collections.abc import Callable, Generator
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar, final

from obstore.exceptions import AlreadyExistsError
from obstore.store import S3Store

from .aws import AwsSettings, BucketLocation, Keys, PlainSettings, first_line

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig, S3Config, S3Credential

T = TypeVar("T")

_LONGEST_REQUEST = timedelta(minutes=2)
_RETRIES: RetryConfig = {
    "max_retries": 2,
    "backoff": {"init_backoff": timedelta(milliseconds=50), "max_backoff": timedelta(milliseconds=200), "base": 2},
}
"""A reader is waiting, and what fails is tried again by a later call."""
_REGION = r"[a-zA-Z0-9][a-zA-Z0-9-]{0,62}"
_REDIRECT = "redirect without LOCATION"
"""All that obstore says about S3's 301, whose headers and body it drops."""


@final
class S3Client:
    """It follows the bucket to its region, and the credentials as they are renewed. Threads may share it."""

    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        with _reading_settings():
            self._settings = _settings_for(bucket)
        self._lock = threading.Lock()
        self._location: BucketLocation | None = None
        self._last: tuple[Keys, BucketLocation, S3Store] | None = None

    def request(self, action: Callable[[S3Store], T]) -> T:
        """Call `action`, and once more if the bucket is in another region. Raises as an `Archive` does."""
        may_relocate = True
        while True:
            location, store = self.connect()
            try:
                return action(store)
            except Exception as error:
                if not (may_relocate and self._relocate(location, str(error))):
                    raise _translated(error, location) from None
                may_relocate = False
            except BaseException as error:
                # Rust's panic, as at a port beyond 65535, has no class to import. It must not cost a call its output.
                if type(error).__name__ != "PanicException":
                    raise
                raise OSError(f"no request can be made to {_host_of(location)}: {first_line(error)}") from None

    def connect(self) -> tuple[BucketLocation, S3Store]:
        """The store for the next request, and where it sends it. Only the credentials' source may be asked."""
        keys = self._settings.keys()
        with self._lock, _reading_settings():
            self._location = self._location or self._settings.locate()
            if self._last is None or self._last[:2] != (keys, self._location):
                self._last = keys, self._location, self._store(keys, self._location)
            return self._last[1:]

    def _relocate(self, tried: BucketLocation, answer: str) -> bool:
        """After a refusal, whether there is another location to try."""
        if _REDIRECT not in answer and not _status_in(answer).startswith(("3", "400")):
            return False
        with self._lock, _reading_settings():
            if self._location == tried:  # Otherwise another thread has found it already.
                region = _element_in(answer, "Region") or self._ask_for_region(tried)
                if region and region != tried.region and re.fullmatch(_REGION, region):
                    self._location = self._settings.locate(region)
            return self._location != tried

    def _ask_for_region(self, location: BucketLocation) -> str | None:
        from .aws_session import ask_for_region

        return ask_for_region(location.url, self._settings.ca_bundle)

    def _store(self, keys: Keys, location: BucketLocation) -> S3Store:
        def credentials() -> S3Credential:
            access_key, secret_key, token = keys
            return {"access_key_id": access_key, "secret_access_key": secret_key, "token": token, "expires_at": None}

        # obstore would panic, without naming the cause.
        if not re.fullmatch(r"[ -~]+", keys.access_key + (keys.token or "")):
            raise ValueError("the access key or the session token has a line break or another stray character")
        config: S3Config = {
            "region": location.region,
            # This name, unlike `endpoint`, overrides each of the variables that obstore reads.
            "aws_endpoint_url_s3": location.url,
            # It means only that the URL has the bucket's name already.
            "virtual_hosted_style_request": True,
            # One key is deleted at a time, and not every server has the call that deletes many.
            "disable_bulk_delete": True,
        }
        is_plain_http = location.url.startswith("http://")
        options: ClientConfig = {"timeout": _LONGEST_REQUEST, "allow_http": is_plain_http}
        if self._settings.ca_bundle and not is_plain_http:
            with open(os.path.expanduser(self._settings.ca_bundle), "rb") as bundle:
                options["root_certificate"] = bundle.read()
        return S3Store(
            self._bucket,
            prefix=self._prefix or None,
            config=config,
            client_options=options,
            retry_config=_RETRIES,
            credential_provider=credentials,
        )


def _settings_for(bucket: str) -> AwsSettings:
    if plain := PlainSettings.read(bucket):
        return plain
    from .aws_session import SessionSettings

    return SessionSettings(bucket)


@contextlib.contextmanager
def _reading_settings() -> Generator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # A file that is missing here must not pass for a missing object.
        raise OSError(f"AWS's settings cannot be used: {first_line(error)}") from None


def _translated(error: Exception, location: BucketLocation) -> Exception:
    """The error that the protocol prescribes. obstore has few classes, so we read the server's answer in its text."""
    text = str(error)
    code, status = _element_in(text, "Code"), _status_in(text)
    if isinstance(error, AlreadyExistsError):
        return FileExistsError(errno.EEXIST, "the object exists")
    if isinstance(error, FileNotFoundError) and code != "NoSuchBucket":
        return FileNotFoundError(errno.ENOENT, "there is no such object")
    if status.startswith("416"):
        return EOFError("the range begins after the object's last byte")
    if _REDIRECT in text or code in ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException"):
        advice = f"if the bucket is not in {location.region}, set AWS_REGION to its region"
        return OSError(f"it answered {code or 'with a redirect'}; {advice}")
    if status:
        return (ConnectionError if status.startswith("5") else OSError)(f"it answered {code or status}")
    if "HTTP error" in text:
        return ConnectionError(f"no answer from {_host_of(location)}")
    return OSError(first_line(error))


def _host_of(location: BucketLocation) -> str:
    return location.url.split("/")[2].rpartition("@")[2]


def _status_in(text: str) -> str:
    return next(iter(re.findall(r"non-2xx status code: (\d+[\w ]*)", text)), "")


def _element_in(text: str, name: str) -> str:
    return next(iter(re.findall(rf"<{name}>([\w-]+)</{name}>", text)), "")
