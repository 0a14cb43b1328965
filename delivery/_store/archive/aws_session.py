"""AWS's settings as botocore reads them: profiles, roles, partitions, and the FIPS and dual-stack endpoints."""

from __future__ import annotations

from typing import Any, NoReturn, final

from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.httpsession import URLLib3Session
from botocore.session import Session
from botocore.utils import IMDSRegionProvider, get_environ_proxies

from .aws import DEFAULT_REGION, BucketLocation, Keys, region_in_variables, variable
from .aws_credentials import RenewedCredentials

_REGION_SECONDS = 5


@final
class SessionSettings:
    """The `AwsSettings` of a botocore session. Only `keys` turns all of botocore's errors into `OSError`."""

    def __init__(self, bucket: str) -> None:
        self._bucket = bucket
        self._session = Session()
        if region := region_in_variables():  # On the session, so that STS is asked in the same partition.
            self._session.set_config_variable("region", region)
        self._credentials = RenewedCredentials(self._session)
        # obstore's name for it. To ignore it would send to Amazon what was meant for another server.
        self._endpoint = None if variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL") else variable("AWS_ENDPOINT")
        self.ca_bundle: str | None = self._session.get_config_variable("ca_bundle")

    def keys(self) -> Keys:
        """The current credentials, which are renewed before they expire."""
        return self._credentials.keys()

    def locate(self, region: str | None = None) -> BucketLocation:
        """Where botocore would send a request for the bucket. Nothing is sent there."""
        client: Any = self._session.create_client(  # pyright: ignore[reportUnknownMemberType]
            "s3",
            region or self._session.get_config_variable("region") or self._region_of_instance() or DEFAULT_REGION,
            endpoint_url=self._endpoint,
            # Without keys, the client would look for some by itself, and might prompt.
            aws_access_key_id="unused",
            aws_secret_access_key="unused",
            # The global endpoint redirects to other hosts, for which the signature would be wrong.
            config=Config(s3={"us_east_1_regional_endpoint": "regional"}),
        )
        # botocore has no public way to resolve an endpoint but to begin a call.
        client.meta.events.register("before-call.s3", _stop)
        try:
            client.head_bucket(Bucket=self._bucket)
        except _Stopped as call:
            if call.signing.get("signing_name", "s3") != "s3":
                raise OSError("an archive needs a general purpose bucket") from None
            return BucketLocation(call.url.removesuffix("/"), call.signing.get("region") or client.meta.region_name)
        raise OSError("botocore has named no endpoint")

    def _region_of_instance(self) -> str | None:
        """Only where the metadata service is known to answer, since elsewhere it takes seconds to give up."""
        return IMDSRegionProvider(self._session).provide() if self._credentials.are_from_instance() else None


def ask_for_region(url: str, ca_bundle: str | None) -> str | None:
    """The region of the bucket at `url`, if its server tells. S3 does so even as it refuses an unsigned request."""
    verify: Any = ca_bundle or True  # The stubs do not know that it may be a path.
    http = URLLib3Session(verify=verify, proxies=get_environ_proxies(url), timeout=_REGION_SECONDS)
    try:
        return http.send(AWSRequest("HEAD", url).prepare()).headers.get("x-amz-bucket-region")
    except BotoCoreError:
        return None
    finally:
        http.close()


class _Stopped(Exception):
    def __init__(self, url: str, signing: dict[str, str]) -> None:
        self.url, self.signing = url, signing


def _stop(params: dict[str, Any], context: dict[str, Any], **_: object) -> NoReturn:
    raise _Stopped(params["url"], context.get("signing", {}))
