"""botocore's chain of credential providers, with the AWS CLI's cache, and without a way to ask the user anything.

The terminal and stdin belong to the user's command, or to a protocol such as MCP.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shlex
import subprocess
import threading
import time
from datetime import datetime
from typing import Any, NoReturn, final

from botocore import credentials, exceptions
from botocore.session import Session
from botocore.utils import JSONFileCache

from .aws import DEFAULT_REGION, Keys, first_line

_CLI_CACHE = "~/.aws/cli/cache"
_ROLE_SOURCES = ("env", "container-role", "iam-role")
"""The providers that a profile's `credential_source` can name."""


@final
class RenewedCredentials:
    """The session's credentials, which are looked for afresh once they cannot be renewed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._found: credentials.Credentials | None = None
        self._failure: tuple[float, Exception] | None = None

    def keys(self) -> Keys:
        """Raises `ConnectionError` if their source does not answer, and otherwise `OSError`."""
        asked = time.monotonic()
        with self._lock:
            # The threads that have waited for a slow failure share it, or their queue would only grow.
            if self._failure and self._failure[0] > asked:
                raise _explained(self._failure[1])
            try:
                return self._renew()
            except Exception as error:
                self._failure = time.monotonic(), error
                raise _explained(error) from None

    def are_from_instance(self) -> bool:
        """Whether the last keys came from EC2's metadata service."""
        return self._found is not None and self._found.method == "iam-role"

    def _renew(self) -> Keys:
        if self._found:
            # botocore renews no role that needs MFA, but the AWS CLI may have cached new keys since.
            with contextlib.suppress(Exception):
                return _keys_of(self._found)
        self._found = None
        if (found := _chain(self._session).load_credentials()) is None:
            raise _Advice("none were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        keys, self._found = _keys_of(found), found
        return keys


def _keys_of(found: credentials.Credentials) -> Keys:
    frozen = found.get_frozen_credentials()
    return Keys(frozen.access_key or "", frozen.secret_key or "", frozen.token or None)


def _chain(session: Session) -> credentials.CredentialResolver:
    """botocore's own chain, in which the two providers that can prompt are replaced."""

    def refuse_to_prompt(prompt: str) -> NoReturn:
        raise _Advice(f"the profile {profile} needs an MFA code, which Offcut never asks for; {_sign_in(profile)}")

    profile: str = session.get_config_variable("profile") or "default"
    region: str = session.get_config_variable("region") or DEFAULT_REGION
    cache: Any = _CliCache()
    chain = credentials.create_credential_resolver(session, cache)
    role = credentials.AssumeRoleProvider(
        lambda: session.full_config,
        functools.partial(session.create_client, region_name=region),
        cache,
        profile,
        prompter=refuse_to_prompt,
        credential_sourcer=credentials.CanonicalNameCredentialSourcer(list(map(chain.get_provider, _ROLE_SOURCES))),
        profile_provider_builder=_SourceProfiles(session, cache),
    )
    return credentials.CredentialResolver(_replaced(chain.providers, role, _SilentProcess(session, profile)))


def _replaced(
    providers: list[credentials.CredentialProvider], *ours: credentials.CredentialProvider
) -> list[credentials.CredentialProvider]:
    by_method = {provider.METHOD: provider for provider in ours}
    return [by_method.get(provider.METHOD, provider) for provider in providers]


class _SourceProfiles(credentials.ProfileProviderBuilder):
    """The providers for a role's `source_profile`, which may have a `credential_process` too."""

    def __init__(self, session: Session, cache: Any) -> None:
        super().__init__(session, cache)
        self._process_for = functools.partial(_SilentProcess, session)

    def providers(self, profile_name: str, disable_env_vars: bool = False) -> list[credentials.CredentialProvider]:
        return _replaced(super().providers(profile_name, disable_env_vars), self._process_for(profile_name))


class _SilentProcess(credentials.ProcessProvider):
    """Runs a `credential_process` without stdin, and in a session of its own, where it has no terminal to open."""

    def __init__(self, session: Session, profile: str) -> None:
        popen: Any = functools.partial(subprocess.Popen, stdin=subprocess.DEVNULL, start_new_session=True)
        super().__init__(profile, lambda: session.full_config, popen)
        self._profile = profile

    def load(self) -> credentials.Credentials | None:
        subject = f"the credential_process of the profile {self._profile}"
        try:
            return super().load()
        except OSError as error:
            raise _Advice(f"{subject} cannot be started: {first_line(error)}") from None
        except (json.JSONDecodeError, UnicodeError, AttributeError):
            raise _Advice(f"{subject} printed no JSON object") from None
        except exceptions.CredentialRetrievalError as error:
            # A program's last words are the likeliest to name the cause.
            said = str(error).partition(f"{self.METHOD}: ")[2]
            cause = said.strip().rpartition("\n")[2][:200] or "no message"
            advice = f"it gets no terminal or input, so if it has a question, {_sign_in(self._profile)}"
            raise _Advice(f"{subject} failed ({cause}); {advice}") from None


class _CliCache(JSONFileCache):
    """Where the AWS CLI keeps the keys of roles. A damaged entry or a read-only home costs only a request."""

    def __init__(self) -> None:
        super().__init__(os.path.expanduser(_CLI_CACHE), functools.partial(json.dumps, default=datetime.isoformat))

    def __contains__(self, cache_key: str) -> bool:
        with contextlib.suppress(KeyError, TypeError):
            return {"AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"} <= {*self[cache_key]["Credentials"]}
        return False

    def __setitem__(self, cache_key: str, value: Any) -> None:
        with contextlib.suppress(OSError):
            super().__setitem__(cache_key, value)


class _Advice(Exception):
    """A failure whose message already says what to do."""


def _sign_in(profile: str) -> str:
    return f"run `aws sts get-caller-identity --profile {shlex.quote(profile)}` in a terminal first"


def _explained(error: Exception) -> OSError:
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return ConnectionError(f"no AWS credentials: {first_line(error)}")
    if isinstance(error, _Advice):
        cause = str(error)
    elif isinstance(error, exceptions.SSOTokenLoadError | exceptions.TokenRetrievalError):
        cause = f"{first_line(error)}; run `aws sso login`"
    elif isinstance(error, KeyError):
        cause = f"the answer of their source lacks {error}"
    else:
        cause = first_line(error)
    return OSError(f"no AWS credentials: {cause}")
