"""Made-up secrets for tests, and the check that none of one is left."""

import base64
import random
import re
import string
from typing import NamedTuple

MARKER = re.compile(r"\[masked:[\w-]+:[0-9a-f]{8}\]")


def generated(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


TOKEN = "ghp_" + generated(36)


def key_block(seed=0, size=301, label="RSA PRIVATE KEY", width=64):
    body = base64.b64encode(random.Random(seed).randbytes(size)).decode()
    lines = [body[start : start + width] for start in range(0, len(body), width)]
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])


class Planted(NamedTuple):
    env: dict
    texts: list
    """Each holds a secret, as a program would print it."""
    secrets: list

    def left_in(self, shown):
        """The pieces of eight characters that a reader could have of any secret."""
        shown = MARKER.sub("\0", shown)
        pieces = (secret[start : start + 8] for secret in self.secrets for start in range(len(secret) - 7))
        return [piece for piece in pieces if piece in shown]


def planted(seed):
    """One secret for each way of finding one."""
    variable, password, in_url, bearer = (generated(length, seed) for length in (21, 14, 15, 40))
    variable, token, key = f"é{variable}ü", generated(36, seed), key_block(seed)
    encoded = base64.b64encode(f"me:{variable}".encode()).decode()
    texts = [
        f"got {variable} here",
        f"sent {encoded}",
        f"use ghp_{token}",
        f'"db_password": "{password}"',
        f"postgres://me:{in_url}@db/x",
        f"Authorization: Bearer {bearer}",
        key,
    ]
    secrets = [variable, encoded[8:-4], token, password, in_url, bearer, *key.split("\n")[1:-1]]
    return Planted({"DEPLOY_SECRET": variable}, texts, secrets)
