"""What can be known about secrets without a search: whether a text could hold one, and whether it holds a marker.

The formats of vendors' tokens and the encodings of a value are here, since the quick look and the masker share them.
A leaf: the launcher looks at every short output, and importing `re` would take longer than most commands do.
"""

from __future__ import annotations

import binascii

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

_ALNUM, _URL_SAFE, _BASE64, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/]", "[0-9a-f]"
_KEYS_IN_BASE64 = (
    "LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBSU0EgUFJJVkFU LS0tLS1CRUdJTiBFQyBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBS"
)
"""The BEGIN lines of private keys, as a kubeconfig and Kubernetes' secrets have them."""

# The kind, the words that a token begins with, and a pattern for the rest. Vendors lengthen their tokens, so most
# lengths are only the least.
PREFIXED = (
    ("1password-token", "ops_eyJ", "[A-Za-z0-9+/=_-]{100,}"),
    ("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    ("alibaba-key", "LTAI", f"{_ALNUM}{{12,30}}"),
    ("anthropic-key", "sk-ant-", f"{_URL_SAFE}{{24,}}"),
    ("artifactory-token", "AKCp cmVmdGtu", f"{_ALNUM}{{50,}}"),
    ("atlassian-token", "ATATT3 ATCTT3 ATBB", "[A-Za-z0-9_=-]{28,}"),
    ("aws-key", "AKIA ABIA ACCA", "[A-Z0-9]{16}"),
    ("bedrock-key", "ABSK", f"{_BASE64}{{80,}}=*"),
    ("brevo-key", "xkeysib- xsmtpsib-", f"{_URL_SAFE}{{60,}}"),
    ("buildkite-token", "bkua_ bkct_", f"{_URL_SAFE}{{36,}}"),
    ("circleci-token", "CCIPAT_ CCIPRJ_", f"{_URL_SAFE}{{40,}}"),
    ("cloudflare-token", "cfut_ cfat_ cfk_", f"{_ALNUM}{{40,}}"),
    ("crates-token", "cio", f"{_ALNUM}{{32}}"),
    ("databricks-token", "dapi", f"{_HEX}{{32}}(?:-[0-9])?"),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", f"{_HEX}{{64}}"),
    ("docker-token", "dckr_pat_ dckr_oat_", f"{_URL_SAFE}{{20,}}"),
    ("doppler-token", "dp.pt. dp.st. dp.ct. dp.sa.", rf"(?:[\w-]{{2,35}}\.)?{_ALNUM}{{40,}}"),
    ("dynatrace-token", "dt0c01. dt0s01. dt0s02.", r"[A-Z0-9]{8,24}\.[A-Z0-9]{64}"),
    ("figma-token", "figd_", f"{_URL_SAFE}{{38,}}"),
    ("fly-token", "fo1_ fm1a_ fm1r_ fm2_", "[A-Za-z0-9+/_-]{40,}=*"),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "[A-Za-z0-9_]{20,}"),
    (
        "gitlab-token",
        "glpat- gldt- glrt- glrtr- glptt- glcbt- gloas- glagent- glft- glimt- glsoat- glffct- glwt- GR1348941",
        rf"{_URL_SAFE}{{20,}}(?:\.[0-9a-z]{{2,9}}){{0,2}}",
    ),
    ("google-key", "AIza AQ.A", f"{_URL_SAFE}{{30,}}"),
    ("google-token", "GOCSPX- 1//0", f"{_URL_SAFE}{{24,}}"),
    ("grafana-token", "glsa_ glc_ eyJrIjoi", "[A-Za-z0-9+/_]{32,}=*"),
    ("groq-key", "gsk_", f"{_ALNUM}{{40,}}"),
    ("heroku-key", "HRKU-", f"{_URL_SAFE}{{36,}}"),
    ("huggingface-token", "hf_ api_org_", f"{_ALNUM}{{30,}}"),
    ("langsmith-key", "lsv2_pt_ lsv2_sk_", "[0-9a-f_]{32,}"),
    ("linear-key", "lin_api_ lin_oauth_", f"{_ALNUM}{{32,}}"),
    ("mailgun-key", "key-", "[0-9a-z]{32}"),
    ("mapbox-token", "sk.eyJ", rf"{_URL_SAFE}{{20,}}\.{_URL_SAFE}{{20,}}"),
    ("netlify-token", "nfp_", f"{_ALNUM}{{36,}}"),
    ("newrelic-key", "NRAK- NRII- NRIQ-", f"{_URL_SAFE}{{25,}}"),
    ("notion-token", "ntn_ secret_", f"{_ALNUM}{{43,}}"),
    ("npm-token", "npm_", f"{_ALNUM}{{36,}}"),
    ("nuget-key", "oy2", "[a-z0-9]{43}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", f"{_URL_SAFE}{{20,}}"),
    ("openrouter-key", "sk-or-v1-", f"{_HEX}{{64}}"),
    ("perplexity-key", "pplx-", f"{_ALNUM}{{40,}}"),
    ("planetscale-token", "pscale_", rf"(?:tkn|pw|oauth)_[\w=.-]{{31,}}{_URL_SAFE}"),
    ("posthog-key", "phx_", f"{_ALNUM}{{40,}}"),
    ("postman-key", "PMAK-", "[0-9a-f-]{59}"),
    ("private-key", _KEYS_IN_BASE64, f"{_BASE64}{{80,}}=*"),
    ("pulumi-token", "pul-", f"{_HEX}{{40}}"),
    ("pypi-token", "pypi-Ag", f"{_URL_SAFE}{{50,}}"),
    ("replicate-token", "r8_", f"{_ALNUM}{{37,}}"),
    ("rubygems-key", "rubygems_", f"{_HEX}{{48}}"),
    ("sendgrid-key", "SG.", rf"{_URL_SAFE}{{16,}}\.{_URL_SAFE}{{16,}}"),
    ("sentry-token", "sntrys_ sntryu_", "[A-Za-z0-9+/=_]{40,}"),
    ("shopify-token", "shpat_ shpss_ shpca_ shppa_", "[0-9a-fA-F]{32,}"),
    ("slack-token", "xox xapp-", r"(?:e\.xox)?(?:[a-z]-)?[0-9][A-Za-z0-9-]{10,}"),
    ("sonar-token", "squ_ sqp_ sqa_", f"{_HEX}{{40}}"),
    ("square-token", "sq0atp- sq0csp-", f"{_URL_SAFE}{{22,}}"),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9+]{16,}=*"),
    ("supabase-key", "sbp_ sb_secret_", f"{_URL_SAFE}{{30,}}"),
    ("tailscale-key", "tskey-", "[A-Za-z0-9-]{24,}"),
    ("twilio-key", "SK", "[0-9a-fA-F]{32}"),
    ("vault-token", "hvs. hvb. hvr.", f"{_URL_SAFE}{{24,}}"),
    ("xai-key", "xai-", f"{_ALNUM}{{60,}}"),
    ("api-key", "sk- sk_", f"(?:[a-z]{{2,8}}[-_])?{_ALNUM}{{20,}}{_URL_SAFE}*"),
)
# The same for tokens that soon expire. An agent often gets one only to pass it on.
PREFIXED_OF_A_SESSION = (
    ("aws-key", "ASIA", "[A-Z0-9]{16}"),
    ("aws-token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", f"{_BASE64}{{80,}}=*"),
    ("dropbox-token", "sl.", rf"(?:u\.)?{_URL_SAFE}{{130,}}"),
    ("facebook-token", "EAA", f"{_ALNUM}{{90,}}"),
    ("google-token", "ya29.", rf"(?:c\.)?{_URL_SAFE}{{24,}}"),
    ("jwt", "eyJ", rf"{_URL_SAFE}{{8,4000}}+(?:\.{_URL_SAFE}*+=*){{1,3}}\.{_URL_SAFE}{{8,}}=*"),
)

_BEFORE_AN_AWS_SECRET = ("ecret_access_key", "ECRET_ACCESS_KEY", "ecretAccessKey")

# The kind, a word that stands in or before every such token, and a pattern whose first group is the token.
MARKED = (
    *(("aws-secret", mark, rf"{mark}\W{{1,8}}?({_BASE64}{{40}})(?!{_BASE64})") for mark in _BEFORE_AN_AWS_SECRET),
    ("azure-key", "AccountKey=", rf"AccountKey=({_BASE64}{{86}}==)"),
    ("azure-key", "SharedAccessKey=", rf"SharedAccessKey=({_BASE64}{{43}}=)"),
    ("azure-secret", "Q~", r"([\w~.-]{3}[0-9]Q~[\w~.-]{31,34})"),
    ("azure-key", "JQQJ99", f"(?<!{_ALNUM})({_ALNUM}{{52}}JQQJ99{_ALNUM}{{26,}}=*)"),
    ("discord-webhook", "/api/webhooks/", rf"/api/webhooks/[0-9]{{15,22}}/({_URL_SAFE}{{40,}})"),
    ("mailchimp-key", "-us", rf"(?<!{_ALNUM})({_HEX}{{32}}-us[0-9]{{1,2}})\b"),
    ("slack-webhook", "hooks.slack.com", r"hooks\.slack\.com/\w+/([A-Za-z0-9/]{30,})"),
    ("telegram-token", ":AA", f"(?<![0-9])([0-9]{{8,10}}:AA{_URL_SAFE}{{32,}})"),
    ("terraform-token", ".atlasv1.", rf"({_ALNUM}{{14}}\.atlasv1\.[A-Za-z0-9_=-]{{50,}})"),
)

SHORTEST = 6
"""A shorter value would turn up in other words."""
_BASE64_WIDTH = 76
_IN_DOUBLE_QUOTES = '$`"\\'
_IN_A_WORD = _IN_DOUBLE_QUOTES + " !&'()*,;<>?[]^{|}"
_ESCAPED_BY_GO = {ord(character): f"\\u{ord(character):04x}" for character in "&<>"}

TELLING_PARTS = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "cookie",
    "sig",
    "psk",
    "salt",
    "sess",
    "dockerc",
)
"""Every secret name has one of these in it, in some letter case."""

LOGIN_WORDS = (
    *("curl ", "mysql", "sshpass", " login ", "redis-cli", "machine "),
    *("432:", "IDENTIFIED BY", "earer ", "Basic "),
)
"""Every password or token that `login_secrets` finds has one of these before it."""

HIDING = ("\x1b", "1b[", "1B[", "033[", "\0", "'\"'\"'", "'\\''")
"""What may stand inside a secret, and keep a plain search from finding it."""
_OF_PRIVATE_KEYS = ("PRIVATE", "SECRET", "Private-Lines:")
_FOLDERS = ("PWD", "OLDPWD")
_SHORTEST_TOKEN = 14
_WIDTH_OF_A_KEY = 64

# The marker that stands in a secret's place.
OPENING = "[masked:"
MARKER = r"\[masked:[\w-]+:[0-9a-f]{8}\]"
TAG_DIGITS = 8

_COPIED_MARKER = r"masked:([\w-]+):[0-9a-f]{8}(?=\\*\])"
"""In a pattern for `sed`, its brackets are escaped."""


def may_hold_a_secret(text: str, env: Mapping[str, str]) -> bool:
    """False only if a `SecretMasker` with this `env`, with `only_certain` and with no patterns would find nothing."""
    if any(map(text.__contains__, (*HIDING, *_OF_PRIVATE_KEYS))) or _may_hold_a_login(text):
        return True
    words = [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]
    if any(len(word) >= _WIDTH_OF_A_KEY or has_a_telling_part(word.rpartition("=")[0]) for word in words):
        return True
    signs = (*(prefix for _, prefixes, _ in PREFIXED for prefix in prefixes.split()), *(mark for _, mark, _ in MARKED))
    if words and any(map(" ".join(words).__contains__, signs)):
        return True
    if any(map(_may_hold_a_login, env.values())):
        return True
    values = (value.strip() for name, value in env.items() if has_a_telling_part(name) and name not in _FOLDERS)
    return any(spelling in text for value in values for spelling, _ in spellings_of(value))


def may_hold_any_secret(text: str, env: Mapping[str, str]) -> bool:
    """The same for a masker without `only_certain`."""
    prefixes = (prefix for _, each, _ in PREFIXED_OF_A_SESSION for prefix in each.split())
    has_a_sign = any(map(text.__contains__, (*prefixes, *LOGIN_WORDS)))
    return has_a_sign or has_a_telling_part(text.replace("\u0130", "I")) or may_hold_a_secret(text, env)


def may_match(pattern: str, text: str) -> bool:
    """False if the text lacks what every match plainly begins with. That spares most calls the import of `regex`."""
    length = next((at for at, each in enumerate(pattern) if not each.isalnum() and each not in "_-"), len(pattern))
    return "|" in pattern or pattern[:length][:-1] in text  # A quantifier may follow the last character.


def has_a_telling_part(name: str) -> bool:
    return any(map(name.lower().__contains__, TELLING_PARTS))


def _may_hold_a_login(text: str) -> bool:
    return "@tcp(" in text or (("://" in text or ":\\/" in text) and ("@" in text or "assword=" in text))


def refusal_for_markers(value: object, already_written: str = "") -> str:
    """What to tell a model whose command or write, a text or any JSON value, holds a marker. Empty if it holds none.

    A marker that is in `already_written` does not count.
    """
    text = value if isinstance(value, str) else repr(value)
    if "masked:" not in text:
        return ""
    import re  # Not at the top: every wrapped command would pay for it.

    found = next((each for each in re.finditer(_COPIED_MARKER, text) if each[0] not in already_written), None)
    if not found:
        return ""
    way = "let a command take it from where it lies, as `. ./.env`, `cp` and `sed` can"
    if (variable := found[1].removeprefix("env-")) != found[1]:
        way = f'write "${variable}" in a shell command'
        if re.search("UR[LI]|DSN", variable):
            way = f'let a shell command take it from "${variable}", of which the marker may be only the password'
    return (
        f"Nothing was run or written: [{found[0]}] is only a marker, which Offcut has shown in place of a secret."
        f" To use the value without seeing it, {way}. To change a file that holds it, edit only the text around it."
    )


def spellings_of(value: str) -> Iterator[tuple[str, bool]]:
    """The ways in which a program may print a value, as it is or encoded, each with whether it is base64."""
    data = value.encode(errors="surrogateescape")
    lines = [line.strip() for line in value.split("\n")]
    # Of a value with several lines, those that say little would match other text.
    texts = [line for line in lines if len(line) >= 16 and not line.startswith("-----")] if lines[1:] else [value]
    if not value.isalnum() or not value.isascii():
        texts += [*_url_encoded(data), *_escaped(value)]
    yield from ((text, False) for text in texts if len(text) >= SHORTEST)
    for text in _base64_encoded(data):
        if len(text) >= SHORTEST:
            yield from ((text, True), (text.replace("+", "-").replace("/", "_"), True))


def _escaped(value: str) -> Iterator[str]:
    """The value as shells, Python and JSON quote it. Go's and PHP's JSON escape more, and JSON may be inside JSON."""
    for special in (_IN_DOUBLE_QUOTES, _IN_A_WORD):
        yield "".join(f"\\{character}" if character in special else character for character in value)
    in_json = [value]
    if not value.isascii() or not value.isprintable() or '"' in value or "\\" in value:
        import json  # Not at the top: most values need no escape.

        in_json = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)]
        yield from (json.dumps(text, ensure_ascii=False)[1:-1] for text in in_json)
    yield from (repr(f'{text}"')[1:-2] for text in (value, *in_json))  # With a `"` in it, each `'` is escaped.
    for text in in_json:
        yield from (text, text.translate(_ESCAPED_BY_GO), text.replace("/", "\\/"))


def _url_encoded(data: bytes) -> Iterator[str]:
    """Encoders differ in what they leave as it is, in how they spell a space, and in the case of their digits."""
    for spared in ("-_.~", "-_.~/", "-_.~!*'()", "-_.*"):
        for escape in ("%{:02X}", "%{:02x}"):
            is_spared = (byte < 0x80 and (chr(byte).isalnum() or chr(byte) in spared) for byte in data)
            text = "".join(
                chr(byte) if keep else escape.format(byte) for byte, keep in zip(data, is_spared, strict=True)
            )
            yield from (text, text.replace("%20", "+"))


def _base64_encoded(data: bytes) -> Iterator[str]:
    """What is sure to be in the base64 of any text that holds `data`. That depends on its offset there."""
    for offset in range(3):
        text = binascii.b2a_base64(bytes(offset) + data, newline=False).decode()
        sure = text[-(-offset * 4 // 3) : (offset + len(data)) * 4 // 3]
        yield sure
        if not offset and len(sure) > _BASE64_WIDTH:  # The `base64` program folds its lines.
            yield from (sure[start : start + _BASE64_WIDTH] for start in range(0, len(sure), _BASE64_WIDTH))
