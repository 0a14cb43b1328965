"""Tokens that have a shape of their own."""

import re
from collections.abc import Iterator

from .found import Secret, looks_random

_ALNUM, _URL_SAFE, _BASE64, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/]", "[0-9a-f]"

# The kind, the words that a token begins with, and a pattern for the rest. Vendors lengthen their tokens, so most
# lengths are only the least.
_PREFIXED = (
    ("1password-token", "ops_eyJ", "[A-Za-z0-9+/=_-]{100,}"),
    ("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    ("alibaba-key", "LTAI", f"{_ALNUM}{{12,30}}"),
    ("anthropic-key", "sk-ant-", f"{_URL_SAFE}{{24,}}"),
    ("artifactory-token", "AKCp cmVmdGtu", f"{_ALNUM}{{50,}}"),
    ("atlassian-token", "ATATT3 ATCTT3 ATBB", "[A-Za-z0-9_=-]{28,}"),
    ("aws-key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}"),
    ("aws-token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz ABSK", f"{_BASE64}{{80,}}=*"),
    ("brevo-key", "xkeysib- xsmtpsib-", f"{_URL_SAFE}{{60,}}"),
    ("buildkite-token", "bkua_ bkct_", f"{_URL_SAFE}{{36,}}"),
    ("circleci-token", "CCIPAT_ CCIPRJ_", f"{_URL_SAFE}{{40,}}"),
    ("crates-token", "cio", f"{_ALNUM}{{32}}"),
    ("databricks-token", "dapi", f"{_HEX}{{32}}(?:-[0-9])?"),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", f"{_HEX}{{64}}"),
    ("docker-token", "dckr_pat_ dckr_oat_", f"{_URL_SAFE}{{20,}}"),
    ("doppler-token", "dp.pt. dp.st. dp.ct. dp.sa.", rf"(?:[\w-]{{2,35}}\.)?{_ALNUM}{{40,}}"),
    ("dropbox-token", "sl.", rf"(?:u\.)?{_URL_SAFE}{{130,}}"),
    ("dynatrace-token", "dt0c01. dt0s01. dt0s02.", r"[A-Z0-9]{8,24}\.[A-Z0-9]{64}"),
    ("facebook-token", "EAA", f"{_ALNUM}{{90,}}"),
    ("figma-token", "figd_", f"{_URL_SAFE}{{38,}}"),
    ("fly-token", "fo1_ fm1a_ fm1r_ fm2_", "[A-Za-z0-9+/_-]{40,}=*"),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "[A-Za-z0-9_]{20,}"),
    (
        "gitlab-token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glagent- GR1348941",
        rf"{_URL_SAFE}{{20,}}(?:\.[0-9a-z]{{2,9}}){{0,2}}",
    ),
    ("google-key", "AIza", f"{_URL_SAFE}{{30,}}"),
    ("google-token", "GOCSPX- ya29. 1//0", rf"(?:c\.)?{_URL_SAFE}{{24,}}"),
    ("grafana-token", "glsa_ glc_ eyJrIjoi", "[A-Za-z0-9+/_]{32,}=*"),
    ("groq-key", "gsk_", f"{_ALNUM}{{40,}}"),
    ("heroku-key", "HRKU-", f"{_URL_SAFE}{{36,}}"),
    ("huggingface-token", "hf_ api_org_", f"{_ALNUM}{{30,}}"),
    ("jwt", "eyJ", rf"{_URL_SAFE}{{8,4000}}+(?:\.{_URL_SAFE}*+=*){{1,3}}\.{_URL_SAFE}{{8,}}=*"),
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

# The kind, a word that stands in or before every such token, and a pattern whose first group is the token.
_MARKED = (
    ("azure-secret", "Q~", r"([\w~.-]{3}[0-9]Q~[\w~.-]{31,34})"),
    ("azure-key", "JQQJ99", f"(?<!{_ALNUM})({_ALNUM}{{52}}JQQJ99{_ALNUM}{{26,}}=*)"),
    ("discord-webhook", "/api/webhooks/", rf"/api/webhooks/[0-9]{{15,22}}/({_URL_SAFE}{{40,}})"),
    ("mailchimp-key", "-us", rf"(?<!{_ALNUM})({_HEX}{{32}}-us[0-9]{{1,2}})\b"),
    ("slack-webhook", "hooks.slack.com", r"hooks\.slack\.com/\w+/([A-Za-z0-9/]{30,})"),
    ("telegram-token", ":AA", f"(?<![0-9])([0-9]{{8,10}}:AA{_URL_SAFE}{{32,}})"),
    ("terraform-token", ".atlasv1.", rf"({_ALNUM}{{14}}\.atlasv1\.[A-Za-z0-9_=-]{{50,}})"),
)
_LONG_WORD = r"[A-Za-z0-9_./+-]{14,}+"
_SHORT_TEXT = 10_000
_REACH_OF_A_MARK = 200
_COMMON_BEGINNINGS = ("api-key", "facebook-token", "crates-token", "mailgun-key")
"""Ordinary names begin as these do, so the rest must look random."""


def well_known_tokens(text: str) -> Iterator[Secret]:
    """Where two formats fit, the more particular comes first."""
    # So many prefixes are looked for far sooner among the distinct long words than in all of a long log.
    words = " ".join(set(re.findall(_LONG_WORD, text))) if len(text) > _SHORT_TEXT else text
    for kind, prefixes, rest in _PREFIXED:
        for prefix in filter(words.__contains__, prefixes.split()):
            for match in re.finditer(f"{re.escape(prefix)}{rest}(?!{_ALNUM})", text):
                if _begins_a_word(text, match.start()) and (kind not in _COMMON_BEGINNINGS or looks_random(match[0])):
                    yield *match.span(), kind
    for kind, mark, pattern in _MARKED:
        position = 0
        while (position := text.find(mark, position)) >= 0:
            start, end = max(0, position - _REACH_OF_A_MARK), position + 2 * _REACH_OF_A_MARK
            yield from ((*match.span(1), kind) for match in re.compile(pattern).finditer(text, start, end))
            position += _REACH_OF_A_MARK  # The marks up to there have been covered.


def _begins_a_word(text: str, position: int) -> bool:
    r"""An escape such as `\n` or `%3D` ends the word before it."""
    before = text[max(0, position - 3) : position]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or before[-2:-1] == "\\" or before[:1] == "%"
