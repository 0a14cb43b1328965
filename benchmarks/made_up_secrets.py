"""Made-up secrets in real formats, each inside the kind of output that would show it in a terminal.

The set was written by a model without sight of the masking rules, and its labels are model-labelled. Most vendors'
prefixes, lengths and alphabets were checked against the rule set of gitleaks; the rest are from the model's memory.
Every secret is drawn at run time. Checksums are random too, and key blocks hold no usable key.
"""

import base64
import json
import random
import re
import string
import textwrap
from collections.abc import Iterator
from typing import NamedTuple


class MadeUp(NamedTuple):
    format: str
    secret: str
    text: str


ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "alnum": ALNUM,
    "alpha": string.ascii_letters,
    "digit": string.digits,
    "hex": "0123456789abcdef",
    "upper": string.ascii_uppercase + string.digits,
    "b64": ALNUM + "+/",
    "url": ALNUM + "-_",
    "bech32": "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L",
    "symbol": ALNUM + "!#%*+-=?@^_~",
    "django": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
}

# In a shape or a context, <hex:8> stands for eight characters of that alphabet and <a|b> for one of the choices.
# Each format has its usual variable name and its shape. These can be recognised by shape alone.
SHAPED = {
    "age-key": ("SOPS_AGE_KEY", "AGE-SECRET-KEY-1<bech32:58>"),
    "anthropic-key": ("ANTHROPIC_API_KEY", "sk-ant-<api03|admin01>-<url:93>AA"),
    "atlassian-token": ("JIRA_API_TOKEN", "ATATT3xFfGF0<url:171>=<hex:8>"),
    "azure-client-secret": ("AZURE_CLIENT_SECRET", "<alnum:3>8Q~<url:12><.|~|_|-><url:21>"),
    "databricks-token": ("DATABRICKS_TOKEN", "dapi<hex:32><|-2|-3>"),
    "digitalocean-token": ("DIGITALOCEAN_ACCESS_TOKEN", "<dop|doo>_v1_<hex:64>"),
    "docker-hub-token": ("DOCKERHUB_TOKEN", "dckr_pat_<url:27>"),
    "doppler-token": ("DOPPLER_TOKEN", "dp.<pt|st.prd>.<alnum:43>"),
    "github-token": ("GITHUB_TOKEN", "<ghp|gho|ghs|ghu>_<alnum:36>"),
    "github-fine-grained-token": ("GH_TOKEN", "github_pat_11<upper:7><alnum:13>_<alnum:59>"),
    "gitlab-token": ("GITLAB_TOKEN", "<glpat|glpat|gldt|glrt>-<url:20>"),
    "google-api-key": ("GOOGLE_API_KEY", "AIzaSy<url:33>"),
    "google-access-token": ("GOOGLE_OAUTH_ACCESS_TOKEN", "ya29.a0A<url:206>0175"),
    "google-client-secret": ("GOOGLE_CLIENT_SECRET", "GOCSPX-<url:28>"),
    "grafana-token": ("GRAFANA_TOKEN", "glsa_<alnum:32>_<hex:8>"),
    "groq-key": ("GROQ_API_KEY", "gsk_<alnum:20>WGdyb3FY<alnum:24>"),
    "heroku-key": ("HEROKU_API_KEY", "HRKU-AA<url:58>"),
    "hugging-face-token": ("HF_TOKEN", "hf_<alpha:34>"),
    "linear-key": ("LINEAR_API_KEY", "lin_api_<alnum:40>"),
    "notion-token": ("NOTION_TOKEN", "ntn_<digit:11><alnum:35>"),
    "npm-token": ("NPM_TOKEN", "npm_<alnum:36>"),
    "openai-key": ("OPENAI_API_KEY", "sk-<proj|svcacct>-<url:74>T3BlbkFJ<url:74>"),
    "pulumi-token": ("PULUMI_ACCESS_TOKEN", "pul-<hex:40>"),
    "pypi-token": ("TWINE_PASSWORD", "pypi-AgEIcHlwaS5vcmc<url:159>"),
    "rubygems-key": ("GEM_HOST_API_KEY", "rubygems_<hex:48>"),
    "sendgrid-key": ("SENDGRID_API_KEY", "SG.<url:22>.<url:43>"),
    "sentry-token": ("SENTRY_AUTH_TOKEN", "sntryu_<hex:64>"),
    "shopify-token": ("SHOPIFY_ACCESS_TOKEN", "<shpat|shpca|shpss>_<hex:32>"),
    "slack-bot-token": ("SLACK_BOT_TOKEN", "xoxb-<digit:12>-<digit:13>-<alnum:24>"),
    "stripe-key": ("STRIPE_SECRET_KEY", "<sk_live|sk_test|rk_live>_51<alnum:97>"),
    "stripe-webhook-secret": ("STRIPE_WEBHOOK_SECRET", "whsec_<alnum:32>"),
    "telegram-bot-token": ("TELEGRAM_BOT_TOKEN", "<5|6|7|8><digit:9>:AA<url:33>"),
    "terraform-token": ("TFE_TOKEN", "<alnum:14>.atlasv1.<alnum:67>"),
    "vault-token": ("VAULT_TOKEN", "hvs.CAESI<url:86>"),
}
PASSWORD_NAMES = "<DB|POSTGRES|MYSQL_ROOT|SMTP|ADMIN|REDIS|KEYSTORE>_<PASSWORD|PASSWORD|PASSWORD|PASS|PASSWD>"
HUMAN_PASSWORD = "<Winter|sunflower|Tig3r|maple|Blue|r0cket><|_|-|.><Falcon|pizza|Harbor|m00n|Otter><digit:2><|!|24>"
# Only the name tells that these are secrets.
SHAPELESS = {
    "aws-secret-key": ("AWS_SECRET_ACCESS_KEY", "<b64:40>"),
    "django-secret-key": ("<|DJANGO_>SECRET_KEY", "<django:50>"),
    "hex-key": ("<DD_API_KEY|TWILIO_AUTH_TOKEN|JWT_SECRET|ENCRYPTION_KEY|SECRET_KEY_BASE>", "<hex:32>"),
    "base64-key": ("<NEXTAUTH_SECRET|SESSION_SECRET|SIGNING_KEY|MASTER_KEY>", "<b64:43>="),
    "uuid-token": ("<SNYK|CODECOV|CONSUL_HTTP>_TOKEN", "<hex:8>-<hex:4>-4<hex:3>-a<hex:3>-<hex:12>"),
    "random-password": (PASSWORD_NAMES, "<alpha:1><symbol:17>"),
    "human-password": (PASSWORD_NAMES, HUMAN_PASSWORD),
}

# In a context, {s} is the secret; {NAME}, {name}, {camel} and {dashed} are spellings of its name.
NAMED = (
    "HOME=/home/dev\n{NAME}={s}\nLANG=en_US.UTF-8",
    "# local overrides\n<|export >{NAME}='{s}'\nPORT=8080",
    'declare -x {NAME}="{s}"',
    '    environment:\n      {NAME}: "{s}"\n      TZ: UTC',
    "    environment:\n      - {NAME}={s}\n    restart: always",
    "production:\n  {name}: {s}\n  timeout: 30",
    "        env:\n        - name: {NAME}\n          value: {s}",
    '{\n  "region": "eu-west-1",\n  "{camel}": "{s}",\n  "retries": 3\n}',
    '            "Env": [\n                "{NAME}={s}",\n                "TZ=UTC"\n            ],',
    "[default]\n{name} = {s}\noutput = json",
    "src/settings.py:<1|4|9><digit:1>:{NAME} = '{s}'",
    'const {camel} = "{s}";',
    "<+|++> <|export >{NAME}='{s}'\n+ ./scripts/deploy.sh staging",
    '@@ -7,2 +7,2 @@\n debug = false\n-{name} = ""\n+{name} = "{s}"',
    "2025-03-11 09:41:07,<digit:3> DEBUG app.config loaded {'workers': 4, '{name}': '{s}'}",
    'time=2025-03-11T09:41:07Z level=debug msg="starting" {name}="{s}" port=8080',
    "app       <1|2><digit:4>  0.3  1.2 812344 98212 ?  Ssl  09:41  0:07 /app/server --{dashed}={s} --port 8080",
    '      + {name} = "{s}"\n      + tags = (known after apply)',
)
UNNAMED = (
    "{s}",
    "+ echo {s}\n+ ./scripts/login.sh",
    "notes/setup.md:<1|4|9><digit:1>:for staging use `{s}` until Friday.",
    '    client = Client("{s}", timeout=30)',
    "E       AssertionError: assert '{s}' == 'expected'",
    '{"id":<1|2><digit:3>,"value":"{s}","created_at":"2025-03-11T09:41:07Z"}',
    "2025-03-11T09:41:07Z ERROR request rejected (401) for {s}, not retrying",
    " id |  owner  | value\n----+---------+------\n  7 | ci-user | {s}\n(1 row)",
    "@@ -12,2 +12,3 @@\n ACCOUNTS = [\n+    '{s}',\n ]",
    "  <1|7><digit:2>  ./bin/sync --dry-run {s}",
    'write(3, "user=ci\\n{s}\\n", <1|2><digit:2>) = -1 EPIPE (Broken pipe)',
)

URLS = (
    "<postgres|postgresql+psycopg|mysql>://<app|admin>:{s}@db.example.com/orders",
    "mongodb+srv://svc_api:{s}@cluster0.example.net/main?retryWrites=true",
    "<redis|rediss>://<|default>:{s}@cache.example.com:6379/0",
    "<amqp|amqps>://worker:{s}@mq.example.com/jobs",
    "https://<deploy|ci%40example.com>:{s}@repo.example.com/team/app",
)
URL_CONTEXTS = ("<UPSTREAM|SERVICE>_URL={s}", '  "url": "{s}",', "Error: unable to connect to '{s}': timed out")
HEADER_CONTEXTS = (
    "> GET /v1/orders HTTP/2\n> Host: api.example.com\n> {name}: {s}\n> Accept: */*",
    "+ curl -fsS -H '{name}: {s}' https://api.example.com/v1/orders",
    "DEBUG request headers: {'Accept': 'application/json', '{name}': '{s}'}",
    "send: b'GET /v1/orders HTTP/1.1\\r\\nHost: api.example.com\\r\\n{name}: {s}\\r\\n\\r\\n'",
)
COMMANDS = (
    "+ mysql -h db.example.com -u root -p'{s}' orders",
    "+ curl -s <-u|--user> 'admin:{s}' https://ci.example.com/api/json",
    "+ docker login -u deploy <-p|--password> '{s}' registry.example.com",
    "+ PGPASSWORD='{s}'\n+ psql -h db.example.com -U app orders",
    "LOG:  statement: <CREATE|ALTER> USER app WITH PASSWORD '{s}';",
)
CONNECTION_STRINGS = (
    '    "Default": "Server=db.example.com;Database=orders;User Id=sa;<Password|Pwd>={s};Encrypt=True"',
    "Connecting to jdbc:postgresql://db.example.com:5432/orders?user=app&password={s}&ssl=true",
    "dsn: host=db.example.com user=app password={s} dbname=orders sslmode=require",
)
# The label, the first bytes, the size in bytes and the line width of each kind of key block.
KEY_BLOCKS = {
    "rsa-key": ("RSA PRIVATE KEY", bytes.fromhex("308204a40201000282010100"), 1192, 64),
    "ec-key": ("EC PRIVATE KEY", bytes.fromhex("30770201010420"), 121, 64),
    "pkcs8-key": ("PRIVATE KEY", bytes.fromhex("308204be020100300d06092a864886f70d0101010500"), 1218, 64),
    "openssh-key": ("OPENSSH PRIVATE KEY", b"openssh-key-v1\0\0\0\0\4none\0\0\0\4none\0\0\0\0\0\0\0\1", 250, 70),
    "pgp-key": ("PGP PRIVATE KEY BLOCK", bytes.fromhex("95039804"), 1850, 64),
}


def _draw(rng: random.Random, shape: str) -> str:
    def part(match: re.Match[str]) -> str:
        if "|" in match[1]:
            return rng.choice(match[1].split("|"))
        alphabet, count = match[1].split(":")
        return "".join(rng.choices(ALPHABETS[alphabet], k=int(count)))

    return re.sub(r"<([^<>]+)>", part, shape)


def _place(rng: random.Random, contexts: tuple[str, ...], secret: str, name: str = "") -> str:
    first, *rest = name.lower().split("_")
    spellings = {
        "s": secret,
        "NAME": name,
        "name": name.lower() if name.isupper() else name,
        "camel": first + "".join(word.title() for word in rest),
        "dashed": "-".join([first, *rest]),
    }
    return re.sub(r"\{(\w+)\}", lambda match: spellings[match[1]], _draw(rng, rng.choice(contexts))) + "\n"


def _password(rng: random.Random) -> str:
    return _draw(rng, rng.choice((HUMAN_PASSWORD, "<alnum:12>", "<url:24>")))


def _jwt(rng: random.Random) -> str:
    algorithm, size = rng.choice((("HS256", 32), ("ES256", 64), ("RS256", 256)))
    claims = {"sub": _draw(rng, "<hex:24>"), "exp": rng.randrange(1_700_000_000, 1_800_000_000)}
    parts = [json.dumps(part, separators=(",", ":")).encode() for part in ({"alg": algorithm, "typ": "JWT"}, claims)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (*parts, rng.randbytes(size)))


def _key_block(rng: random.Random, kind: str) -> MadeUp:
    label, start, size, width = KEY_BLOCKS[kind]
    lines = textwrap.wrap(base64.b64encode(start + rng.randbytes(size - len(start))).decode(), width)
    if kind == "pgp-key":
        lines = ["", *lines, _draw(rng, "=<b64:4>")]
    before, between, after = rng.choice(
        (
            ("", "\n", ""),
            ("==> deploy/identity <==\n", "\n", ""),
            ("stringData:\n  identity: |\n    ", "\n    ", "\ntype: Opaque"),
            (f"@@ -0,0 +1,{len(lines) + 2} @@\n+", "\n+", ""),
            ('{\n  "private_key": "', "\\n", '\\n",\n  "client_email": "ci@example.com"\n}'),
            ('DEPLOY_IDENTITY="', "\n", '"\nPORT=8080'),
            ("api-1  | ", "\napi-1  | ", "\napi-1  | listening on :8080"),
        )
    )
    body = between.join(lines)
    return MadeUp(kind, body, f"{before}-----BEGIN {label}-----{between}{body}{between}-----END {label}-----{after}\n")


def _one_of_each(rng: random.Random) -> Iterator[MadeUp]:
    for kind, (name, shape) in (SHAPED | SHAPELESS).items():
        secret = _draw(rng, shape)
        contexts = rng.choice((NAMED, UNNAMED)) if kind in SHAPED else NAMED
        yield MadeUp(kind, secret, _place(rng, contexts, secret, _draw(rng, name)))
    for kind in KEY_BLOCKS:
        yield _key_block(rng, kind)

    secret = _jwt(rng)
    yield MadeUp("jwt", secret, _place(rng, rng.choice((NAMED, UNNAMED)), secret, "ACCESS_TOKEN"))
    secret = _draw(rng, "<alnum:24>")
    url = _draw(rng, "https://hooks.slack.com/services/T0<upper:9>/B0<upper:9>/") + secret
    yield MadeUp("slack-webhook", secret, _place(rng, URL_CONTEXTS, url))
    secret = _draw(rng, "<b64:76>+ASt<b64:6>==")
    connection = f"DefaultEndpointsProtocol=https;AccountName=assets;AccountKey={secret}"
    yield MadeUp("azure-storage-key", secret, _place(rng, NAMED, connection, "AZURE_STORAGE_CONNECTION_STRING"))

    secret = _password(rng)
    yield MadeUp("url-password", secret, _place(rng, URL_CONTEXTS, _place(rng, URLS, secret).rstrip()))
    for kind, contexts in (("command-password", COMMANDS), ("connection-string-password", CONNECTION_STRINGS)):
        secret = _password(rng)
        yield MadeUp(kind, secret, _place(rng, contexts, secret))

    login = _draw(rng, "<admin|deploy|ci-user>:") + _password(rng)
    for kind, header, scheme, secret in (
        ("basic-header", "<Authorization|authorization|Proxy-Authorization>", "Basic ", _encoded(login)),
        ("bearer-header", "<Authorization|authorization>", "<Bearer|Bearer|Token> ", _draw(rng, "<url:40>")),
        ("api-key-header", "<X-API-Key|x-api-key|api-key|X-Auth-Token>", "", _draw(rng, "<alnum:32>")),
    ):
        yield MadeUp(kind, secret, _place(rng, HEADER_CONTEXTS, _draw(rng, scheme) + secret, _draw(rng, header)))


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def made_up_secrets(seed: int, each: int = 20) -> Iterator[MadeUp]:
    """Yield `each` secrets of every format. The same seed gives the same secrets."""
    rng = random.Random(seed)
    for _ in range(each):
        yield from _one_of_each(rng)
