"""A client for a bucket, set up as AWS's own tools would be.

obstore knows the `AWS_*` variables, and the roles of instances, containers and web identities. It reads no profile,
so botocore is asked where AWS's files are in use. Only there, since it is slow to import.
"""

from __future__ import annotations

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from obstore.store import S3Store

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig, S3Config, S3Credential, S3CredentialProvider

_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
# A reader is waiting, and what fails is tried again by a later call.
_RETRIES: RetryConfig = {
    "max_retries": 2,
    "backoff": {"init_backoff": timedelta(milliseconds=50), "max_backoff": timedelta(milliseconds=200), "base": 2},
}
_LONGEST_REQUEST = timedelta(minutes=2)
_CREDENTIALS_LAST = timedelta(minutes=9)
"""botocore renews those that have less than ten minutes left."""


class _Profile(NamedTuple):
    credentials: S3CredentialProvider | None = None
    region: str | None = None
    endpoint: str | None = None
    ca_bundle: str | None = None


def connect(bucket: str, prefix: str) -> S3Store:
    has_files = any(os.path.exists(os.path.expanduser(os.environ.get(name, path))) for name, path in _FILES.items())
    profile = _profile() if has_files or os.environ.get("AWS_PROFILE") else _Profile()
    config: S3Config = {
        "disable_bulk_delete": True
    }  # One key is deleted at a time, and not every server has that call.
    options: ClientConfig = {"timeout": _LONGEST_REQUEST}
    if region := _variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.region:
        config["region"] = region
    if endpoint := _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT") or profile.endpoint:
        config["endpoint"], options["allow_http"] = endpoint, endpoint.startswith("http://")
    if (bundle := _variable("AWS_CA_BUNDLE") or profile.ca_bundle) and not options.get("allow_http"):
        options["root_certificate"] = Path(bundle).expanduser().read_bytes()
    return S3Store(
        bucket,
        prefix=prefix or None,
        config=config,
        client_options=options,
        retry_config=_RETRIES,
        credential_provider=profile.credentials,
    )


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _profile() -> _Profile:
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
            "expires_at": datetime.now(UTC) + _CREDENTIALS_LAST,
        }

    endpoint = service.get("endpoint_url") or settings.get("endpoint_url")
    return _Profile(credentials, settings.get("region"), endpoint, settings.get("ca_bundle"))
