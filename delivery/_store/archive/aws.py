"""What a request to S3 needs from AWS's settings, and a short cut for the plainest of them.

Loading botocore takes longer than all the rest of a short call. So it is left out when a few variables say everything,
and decides in every other case. A test checks that the two agree.
"""

from __future__ import annotations

import os
import re
from typing import Protocol, final

from ...._base.quick_typing import NamedTuple

DEFAULT_REGION = "us-east-1"

_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_VARIABLES_FOR_BOTOCORE = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_SECURITY_TOKEN",
    "AWS_USE_FIPS_ENDPOINT",
    "AWS_USE_DUALSTACK_ENDPOINT",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
)
_PLAIN_BUCKET = r"(?!.*--)[a-z0-9][a-z0-9-]{1,61}[a-z0-9]"
"""A name with a dot cannot be part of a host's name, and two hyphens mark the special kinds of bucket."""
_PLAIN_ENDPOINT = r"https?://[a-z0-9.-]+(:\d+)?/?"
_COMMERCIAL_REGION = r"(af|ap|ca|eu|il|me|mx|sa|us)-[a-z]+-\d+"


class Keys(NamedTuple):
    """What a request is signed with."""

    access_key: str
    secret_key: str
    token: str | None


class BucketLocation(NamedTuple):
    """The URL to which a key is appended, and the region for which a request is signed."""

    url: str
    region: str


class AwsSettings(Protocol):
    """AWS's settings, as they apply to one bucket. Methods may block, and raise `OSError` with the cause."""

    ca_bundle: str | None
    """The path of the certificates to trust."""

    def keys(self) -> Keys:
        """The current credentials. It never prompts, and may be called from many threads at once."""
        ...

    def locate(self, region: str | None = None) -> BucketLocation:
        """Where the bucket is if it is in `region`, or else in the configured one."""
        ...


@final
class PlainSettings:
    """Keys in variables, for an ordinary bucket in a commercial region or on a server that a variable names."""

    def __init__(self, bucket: str, keys: Keys, region: str, endpoint: str | None) -> None:
        self.ca_bundle = variable("AWS_CA_BUNDLE")
        self._bucket, self._keys, self._region, self._endpoint = bucket, keys, region, endpoint

    @staticmethod
    def read(bucket: str) -> PlainSettings | None:
        """`None` if it takes botocore to understand the settings."""
        files = (os.path.expanduser(os.path.expandvars(os.environ.get(name, path))) for name, path in _FILES.items())
        if variable(*_VARIABLES_FOR_BOTOCORE) or any(map(os.path.exists, files)):
            return None
        access_key, secret_key = variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")
        region = region_in_variables() or DEFAULT_REGION
        endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        if not (access_key and secret_key and re.fullmatch(_PLAIN_BUCKET, bucket)):
            return None
        if not re.fullmatch(_COMMERCIAL_REGION, region) or (endpoint and not re.fullmatch(_PLAIN_ENDPOINT, endpoint)):
            return None
        return PlainSettings(bucket, Keys(access_key, secret_key, variable("AWS_SESSION_TOKEN")), region, endpoint)

    def keys(self) -> Keys:
        """The keys that the variables had when they were read."""
        return self._keys

    def locate(self, region: str | None = None) -> BucketLocation:
        """Where the bucket is if it is in `region`, or else in the configured one."""
        region = region or self._region
        if self._endpoint:
            return BucketLocation(f"{self._endpoint.removesuffix('/')}/{self._bucket}", region)
        return BucketLocation(f"https://{self._bucket}.s3.{region}.amazonaws.com", region)


def region_in_variables() -> str | None:
    """The AWS CLI reads both variables, but botocore only the second."""
    return variable("AWS_REGION", "AWS_DEFAULT_REGION")


def variable(*names: str) -> str | None:
    """The value of the first of these variables that is not empty."""
    return next(filter(None, map(os.environ.get, names)), None)


def first_line(error: BaseException) -> str:
    """As much of a library's error as fits in one of our messages."""
    return str(error).strip().partition("\n")[0][:300]
