"""Collect long structured outputs of real tools, with labels, to measure a view of them.

    python benchmarks/structured_outputs.py FOLDER [TOOL...]

Each tool runs on a scratch project. Its unedited output goes to FOLDER/tuning or, for a third of the tools, to
FOLDER/held_out: do not read those while working on the view. Each folder's labels.jsonl gives, for every output, the
`names` of its main records and the `odd` ones that a reader would come for. Both come from parsing the output or from
what this script planted.

It needs Linux, PyYAML, access to npm and PyPI, and these on PATH. A tool that is missing is skipped.

    PyPI         ansible-core awscli bandit[sarif] coverage moto[server] mypy pip pipdeptree pylint pytest radon ruff uv
    npm          chrome-devtools-mcp eslint@8 jest jest-junit jest-trx-results-processor license-checker mocha pnpm@9
                 tape vitest@3 yarn @playwright/mcp @modelcontextprotocol/server-filesystem
    conda-forge  etcd go kubernetes-client kubernetes-helm kubernetes-server minio-server rust terraform
    Debian       chromium curl git iproute2 nodejs npm openssl tree, and for their pages
                 debian-policy debian-reference-en git-doc python3-doc
"""

import contextlib
import functools
import html
import http.server
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import yaml

AREAS = ["billing", "cart", "catalog", "checkout", "email", "fraud", "ledger", "login", "orders", "search", "stock"]
ROLES = ["api", "cache", "cron", "export", "gateway", "import", "proxy", "queue", "report", "store", "sync", "worker"]
SERVICES = [f"{area}-{role}" for area in AREAS for role in ROLES]
MODULES = [name.replace("-", "_") for name in SERVICES]
DOCS = Path("/usr/share/doc")
NO_TELEMETRY = {"CHECKPOINT_DISABLE": "1", "DO_NOT_TRACK": "1", "MINIO_UPDATE": "off", "NO_UPDATE_NOTIFIER": "1"}
TOOLS = {}


def tool(*programs, held_out=False, your_settings=False):
    """Register a tool. Only package managers get `your_settings`: they need them to find registries and toolchains."""

    def register(function):
        TOOLS[function.__name__.replace("_", "-")] = (function, programs, held_out, your_settings)
        return function

    return register


class Project:
    """A scratch folder in which one tool runs, and the labels of the outputs kept from it."""

    def __init__(self, name, scratch, destination, your_settings):
        self.name, self.destination, self.rows = name, destination, []
        self.folder = scratch / "shop"
        self.folder.mkdir()
        emptied = {"PATH": os.environ["PATH"], "HOME": str(scratch), "LANG": "C.UTF-8"}
        self.env = (dict(os.environ) if your_settings else emptied) | NO_TELEMETRY | {"NO_COLOR": "1"}

    def write(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, command, check=True):
        done = subprocess.run(command, shell=True, cwd=self.folder, env=self.env, capture_output=True, timeout=400)
        if check and done.returncode:
            raise RuntimeError(f"{command}: {(done.stdout + done.stderr).decode()[-1000:]}")
        return done

    def keep(self, log, form, command, names=lambda text: [], odd=None):
        """Keep what `command` prints. `names` parses it, and `odd` maps the name of each odd record to its evidence."""
        done = self.run(command, check=False)
        self.store(log, form, command, done.stdout, names, odd, done.returncode)

    def store(self, log, form, command, output, names, odd=None, status=0):
        if not 10_000 < len(output) < 2_000_000:
            print(f"{self.name}: left out {log}, which has {len(output)} bytes")
            return
        text, odd = output.decode(), odd or {}
        row = {"log": f"{self.name}-{log}", "tool": self.name, "format": form, "command": command, "exit": status}
        row["names"] = list(dict.fromkeys(names(text)))
        row["odd"] = [{"name": name, "evidence": evidence} for name, evidence in odd.items()]
        # A planted oddity that the tool did not report would make a wrong label.
        missing = [word for pair in odd.items() for word in pair if word not in html.unescape(text)]
        missing += [name for name in odd if form != "report" and name not in row["names"]]
        if missing:
            raise RuntimeError(f"{log} lacks {missing}")
        (self.destination / row["log"]).write_bytes(output)
        self.rows.append(row)

    @contextlib.contextmanager
    def server(self, *argv, pipes=subprocess.DEVNULL):
        options = {"stdin": pipes, "stdout": pipes, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(argv, cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def wait_for(self, command):
        for _ in range(90):
            if self.run(command, check=False).returncode == 0:
                return
            time.sleep(1)
        self.run(command)

    @contextlib.contextmanager
    def mcp(self, *argv):
        """Start an MCP server, and give a function that calls one of its tools and returns the result's text."""
        with self.server(*argv, pipes=subprocess.PIPE) as process:

            def send(**message):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

            def ask(method, **params):
                send(id=time.monotonic_ns() % 10**12, method=method, params=params)
                return next(reply["result"] for reply in map(json.loads, process.stdout) if "method" not in reply)

            ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "x", "version": "1"})
            send(method="notifications/initialized")
            yield lambda name, **values: ask("tools/call", name=name, arguments=values)["content"][0]["text"].encode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def dig(value, path):
    for key in filter(None, path.split(".")):
        value = value.get(key) if value else None
    return value


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def field(name, under="", parse=json.loads):
    """A parser that gives the field `name` of each record in the list `under`. Both are dotted paths."""
    return lambda text: [dig(record, name) for record in dig(parse(text), under) if dig(record, name)]


def keys(under="", parse=json.loads):
    return lambda text: [key for key in dig(parse(text), under) if key]


def attribute(tag, name):
    return lambda text: [element.get(name) for element in ElementTree.fromstring(text).iter(tag)]


def matches(pattern):
    return lambda text: re.findall(pattern, text, re.MULTILINE)


# Package managers

NODE_PACKAGES = {"express": "4.21.2", "eslint": "8.57.1", "mocha": "10.8.2", "webpack": "5.97.1", "lodash": "4.17.21"}
NODE_PACKAGES |= {"axios": "1.7.9", "chalk": "4.1.2", "dayjs": "1.11.13", "yargs": "17.7.2", "zod": "3.24.1"}
PYTHON_PACKAGES = "flask requests rich pytest httpx sphinx pydantic jsonschema"


@tool("npm", your_settings=True)
def npm(project):
    manifest = {"name": "shop", "version": "1.0.0", "dependencies": NODE_PACKAGES}
    project.write("package.json", manifest)
    project.run("npm install --ignore-scripts --no-audit --no-fund")
    project.keep("lock.json", "json", "cat package-lock.json", keys("packages"))
    project.keep("query.json", "json", "npm query ':root > *'", field("name"))
    project.write("package.json", manifest | {"dependencies": NODE_PACKAGES | {"chalk": "^5.0.0"}})
    shutil.rmtree(project.folder / "node_modules/dayjs")
    direct = matches(r"^[├└+`][─-][─┬-] (?:UNMET DEPENDENCY )?(@?[^@\s]+)@")
    project.keep("ls.txt", "tree", "npm ls --all", direct, {"chalk": "invalid", "dayjs": "UNMET DEPENDENCY"})
    project.keep(
        "ls.json", "json", "npm ls --all --json", keys("dependencies"), {"chalk": "^5.0.0", "dayjs": "missing"}
    )
    for name in SERVICES:
        project.write(f"lib/{name}.js", f"exports.name = '{name}';\n" * len(name))
    project.write("lib/customers.sql", "-" * 7_340_032)
    packed = field("path", "files", lambda text: json.loads(text)[0])
    project.keep("pack.json", "json", "npm pack --dry-run --json", packed, {"lib/customers.sql": "7340032"})


@tool("pnpm", your_settings=True)
def pnpm(project):
    project.write("forked/package.json", {"name": "dayjs", "version": "1.0.0"})
    project.write("package.json", {"name": "shop", "dependencies": NODE_PACKAGES | {"dayjs": "link:forked"}})
    project.run("pnpm install --ignore-scripts --store-dir ../store")
    project.keep("lock.yaml", "yaml", "cat pnpm-lock.yaml", keys("packages", yaml.safe_load))
    direct = matches(r"^([a-z][\w-]*) (?:\d|link:)")
    project.keep("list.txt", "tree", "pnpm list --depth 10", direct, {"dayjs": "link:forked"})


@tool("yarn", held_out=True, your_settings=True)
def yarn(project):
    project.write("package.json", {"name": "shop", "license": "MIT", "dependencies": NODE_PACKAGES})
    project.run("yarn install --ignore-scripts --cache-folder ../cache --registry $(npm config get registry)")
    project.keep("list.txt", "tree", "yarn list", matches(r"^[├└]─ (@?[^@\s]+)@"))


@tool("license-checker", "npm", held_out=True, your_settings=True)
def license_checker(project):
    project.write("pricing/package.json", {"name": "pricing", "version": "0.3.0", "license": "AGPL-3.0-only"})
    project.write("package.json", {"name": "shop", "dependencies": {"express": "4.21.2", "pricing": "file:pricing"}})
    project.run("npm install --ignore-scripts --no-audit --no-fund --install-links")
    project.keep("all.json", "json", "license-checker --json", keys(), {"pricing@0.3.0": "AGPL-3.0-only"})


def python_environment(project):
    project.write("pricing/pyproject.toml", '[project]\nname = "pricing"\nversion = "0.3.0"\n')
    project.run(f"{sys.executable} -m venv --without-pip .venv")
    project.run(f"pip --python .venv install --no-compile {PYTHON_PACKAGES} -e ./pricing")


@tool("pip", your_settings=True)
def pip(project):
    python_environment(project)
    installed = field("metadata.name", "installed")
    odd = {"pricing": (project.folder / "pricing").as_uri()}
    project.keep("inspect.json", "json", "pip --python .venv inspect", installed, odd)
    command = "pip install --quiet --dry-run --ignore-installed --report - flask requests"
    project.keep("report.json", "json", command, field("metadata.name", "install"))


@tool("pip", "pipdeptree", your_settings=True)
def pipdeptree(project):
    python_environment(project)
    project.run("pip --python .venv install --no-compile --no-deps werkzeug==2.0.3")
    command = "pipdeptree --python .venv/bin/python"
    project.keep("flat.json", "json", f"{command} --json", field("package.key"), {"werkzeug": "2.0.3"})
    project.keep("nested.json", "json", f"{command} --json-tree", field("key"))


@tool("pip", "uv", held_out=True, your_settings=True)
def uv(project):
    python_environment(project)
    project.run("pip --python .venv install --no-compile jupyter-server")
    command = "uv pip tree --offline --python .venv --no-dedupe --show-version-specifiers"
    project.keep("tree.txt", "tree", command, matches(r"^(?:[├└]── )?([\w-]+) v"))


@tool("cargo", your_settings=True)
def cargo(project):
    crates = SERVICES[::2]
    for index, name in enumerate(crates):
        needed = "".join(f'{other} = {{ path = "../{other}" }}\n' for other in crates[index + 1 :: 11])
        licence = "AGPL-3.0-only" if name == "ledger-sync" else "MIT"
        head = f'[package]\nname = "{name}"\nversion = "0.{index % 7}.1"\nedition = "2021"\nlicense = "{licence}"\n'
        project.write(f"{name}/Cargo.toml", f"{head}[dependencies]\n{needed}")
        project.write(f"{name}/src/lib.rs", "")
    project.write("Cargo.toml", f'[workspace]\nresolver = "2"\nmembers = {json.dumps(crates)}\n')
    command = "cargo metadata --offline --format-version 1"
    project.keep("metadata.json", "json", command, field("name", "packages"), {"ledger-sync": "AGPL-3.0-only"})
    project.keep("tree.txt", "tree", f"cargo tree --offline -p {crates[0]}", matches(r"^[├└]── (\S+)"))


# Linters and coverage


@tool("ruff")
def ruff(project):
    for name in MODULES[:90]:
        project.write(f"{name}.py", "import os\n\n\ndef total(items):\n    return sum(items)\n")
    project.write("email_queue.py", "def total(items):\n    return sum(itmes)\n")
    project.write("cart_sync.py", "def total(items):\n    return items is 'empty'\n")
    odd = {str(project.folder / "email_queue.py"): "F821", str(project.folder / "cart_sync.py"): "F632"}
    command = "ruff check --select F --output-format"
    project.keep("check.json", "json", f"{command} json", field("filename"), odd)
    project.keep("check.jsonl", "jsonl", f"{command} json-lines", field("filename", parse=json_lines), odd)


@tool("eslint")
def eslint(project):
    project.write(".eslintrc.json", {"root": True, "rules": {"no-unused-vars": "warn", "no-undef": "error"}})
    for name in MODULES:
        project.write(f"{name}.js", f"var {name} = 1;\n")
    project.write("fraud_store.js", "chargeCard();\n")
    odd = {str(project.folder / "fraud_store.js"): "no-undef"}
    project.keep("check.json", "json", "eslint -f json .", field("filePath"), odd)
    project.keep("checkstyle.xml", "xml", "eslint -f checkstyle .", attribute("file", "name"), odd)


@tool("mypy")
def mypy(project):
    for name in MODULES:
        project.write(f"{name}.py", "def total(items):\n    return sum(items)\n")
    project.write("login_proxy.py", "port: int = 'http'\n")
    files = field("file", parse=json_lines)
    project.keep("check.jsonl", "jsonl", "mypy --strict --output json .", files, {"login_proxy.py": "assignment"})


@tool("pylint", held_out=True)
def pylint(project):
    for name in MODULES[:80]:
        project.write(f"{name}.py", '"""Totals."""\nimport os\n')
    project.write("cart_store.py", '"""Totals."""\nprint(subtotal)\n')
    odd = {"cart_store": "undefined-variable"}
    project.keep("check.json", "json", "pylint -f json *.py", field("module"), odd)
    project.keep("scored.json", "json", "pylint -f json2 *.py", field("module", "messages"), odd)


@tool("bandit", held_out=True)
def bandit(project):
    for name in MODULES[:50]:
        project.write(f"{name}.py", "def total(items):\n    assert items\n    return sum(items)\n")
    project.write("catalog_import.py", "import os\n\n\ndef load(path):\n    os.system('cat ' + path)\n")
    odd = {"./catalog_import.py": "B605"}
    project.keep("scan.json", "json", "bandit -q -r . -f json", field("filename", "results"), odd)
    project.keep("scan.yaml", "yaml", "bandit -q -r . -f yaml", field("filename", "results", yaml.safe_load), odd)
    files = matches(r'"uri": "(.*)"')
    project.keep("scan.sarif", "json", "bandit -q -r . -f sarif", files, {"catalog_import.py": "B605"})


@tool("radon", held_out=True)
def radon(project):
    for name in MODULES:
        branches = "".join(
            f"    if code == {n}:\n        return {n}\n" for n in range(46 if name == "fraud_sync" else 1)
        )
        project.write(f"{name}.py", f"def rate(code):\n{branches}")
    project.keep("complexity.json", "json", "radon cc --json .", keys(), {"fraud_sync.py": "47"})


@tool("coverage")
def coverage(project):
    for name in MODULES[:70]:
        project.write(f"app/{name}.py", "def total(items):\n    result = sum(items)\n    return result\n\ntotal([1])\n")
    project.write("app/checkout_queue.py", "def refund(order):\n" + "    order.undo()\n" * 7)
    project.write("main.py", "".join(f"import app.{name}\n" for name in MODULES[:70]))
    project.run("coverage run --source app main.py && coverage xml && coverage json")
    project.keep("lines.xml", "xml", "cat coverage.xml", attribute("class", "name"), {"checkout_queue.py": "0.125"})
    project.keep("lines.json", "json", "cat coverage.json", keys("files"), {"app/checkout_queue.py": "12.5"})


# Infrastructure


@tool("terraform")
def terraform(project):
    def configure(versions):
        resources = {name: {"input": {"image": f"shop/{name}", "tag": tag}} for name, tag in versions.items()}
        project.write("main.tf.json", {"resource": {"terraform_data": resources}})

    versions = dict.fromkeys(MODULES[:60], "1.4.0")
    configure(versions)
    project.run("terraform init && terraform apply -auto-approve")
    project.keep("state.json", "json", "terraform show -json", field("address", "values.root_module.resources"))
    del versions["checkout_store"]
    configure(versions | {"cart_queue": "2.0.0"})
    odd = {"terraform_data.checkout_store": "delete", "terraform_data.cart_queue": "update"}
    refreshed = field("hook.resource.addr", parse=json_lines)
    project.keep("plan.jsonl", "jsonl", "terraform plan -json -out plan", refreshed, odd)
    project.keep("plan.json", "json", "terraform show -json plan", field("address", "resource_changes"), odd)


@tool("aws", "moto_server", held_out=True)
def aws(project):
    port = free_port()
    project.env |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    project.env |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "eu-west-1"}
    with project.server("moto_server", "--host", "127.0.0.1", "--port", str(port)):
        project.wait_for("aws ec2 describe-vpcs")
        start = "aws ec2 run-instances --image-id ami-03cf127a --query 'Instances[].InstanceId' --output text"
        instances = project.run(f"{start} --count 30").stdout.decode().split()
        project.run(f"aws ec2 stop-instances --instance-ids {instances[17]}")
        ids, odd = matches(r'"InstanceId": "(.*)"'), {instances[17]: "stopped"}
        project.keep("instances.json", "json", "aws ec2 describe-instances", ids, odd)
        key = "AttributeName=id,KeyType=HASH --attribute-definitions AttributeName=id,AttributeType=S"
        project.run(f"aws dynamodb create-table --table-name jobs --billing-mode PAY_PER_REQUEST --key-schema {key}")
        for first in range(0, 100, 25):
            states = {name: "failed" if name == "email-export" else "done" for name in SERVICES[first : first + 25]}
            items = [{"id": {"S": name}, "state": {"S": state}, "tries": {"N": "1"}} for name, state in states.items()]
            project.write("items.json", {"jobs": [{"PutRequest": {"Item": item}} for item in items]})
            project.run("aws dynamodb batch-write-item --request-items file://items.json")
        command = "aws dynamodb scan --table-name jobs"
        project.keep("scan.json", "json", command, field("id.S", "Items"), {"email-export": "failed"})


@tool("ansible-inventory", held_out=True)
def ansible(project):
    lines = [f"{name} ansible_host=10.0.0.{n} ansible_user=deploy zone=east" for n, name in enumerate(SERVICES)]
    lines[SERVICES.index("login-store")] += " ansible_port=2222"
    project.write("hosts.ini", "\n".join(["[shop]", *lines]))
    command, odd = "ansible-inventory -i hosts.ini", {"login-store": "2222"}
    project.keep("list.json", "json", f"{command} --list", keys("_meta.hostvars"), odd)
    hosts = keys("all.children.shop.hosts", yaml.safe_load)
    project.keep("list.yaml", "yaml", f"{command} --list --yaml", hosts, odd)
    project.keep("graph.txt", "tree", f"{command} --graph --vars", matches(r"--([a-z]+-[a-z]+)$"), odd)


def pod_spec(name, image=None):
    container = {"name": "app", "image": image or f"shop/{name}:1.4.0", "ports": [{"containerPort": 8080}]}
    container["env"] = [{"name": "SERVICE", "value": name}, {"name": "LOG_LEVEL", "value": "info"}]
    return {"containers": [container | {"resources": {"limits": {"memory": "256Mi"}}}]}


def deployment(name, image=None):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(name, image)}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def service(name, kind="ClusterIP"):
    spec = {"type": kind, "selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


@contextlib.contextmanager
def cluster(project):
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    project.write("tokens.csv", "made-up-token,admin,1,system:masters\n")
    project.run("openssl genrsa -out key.pem 2048")
    etcd = f"etcd --listen-client-urls {store} --advertise-client-urls {store} --listen-peer-urls {peer}"
    etcd += f" --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
    api = f"""kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --secure-port {port} --cert-dir certs --token-auth-file tokens.csv --endpoint-reconciler-type none
        --service-account-key-file key.pem --service-account-signing-key-file key.pem --service-account-issuer shop
        --service-cluster-ip-range 10.96.0.0/16 --disable-admission-plugins ServiceAccount --authorization-mode RBAC"""
    authority = "--certificate-authority certs/apiserver.crt"
    project.run(f"kubectl config set-cluster shop --server https://127.0.0.1:{port} {authority}")
    project.run("kubectl config set-credentials admin --token made-up-token")
    project.run("kubectl config set-context shop --cluster shop --user admin && kubectl config use-context shop")
    with project.server(*etcd.split()), project.server(*api.split()):
        project.wait_for("kubectl get namespace default")
        yield


def report_pod_status(project, name, trouble):
    """No kubelet runs, so tell the API server what one would."""
    state = {"waiting": {"reason": trouble}} if trouble else {"running": {"startedAt": "2025-03-01T09:00:00Z"}}
    container = {"name": "app", "image": f"shop/{name}:1.4.0", "imageID": "", "ready": not trouble, "state": state}
    container["restartCount"] = 17 if trouble == "CrashLoopBackOff" else 0
    status = {"phase": "Pending" if trouble == "ImagePullBackOff" else "Running", "containerStatuses": [container]}
    status["conditions"] = [{"type": "Ready", "status": str(not trouble)}]
    project.write("status.json", {"status": status})
    project.run(f"kubectl patch pod {name} --subresource status --type merge --patch-file status.json")


@tool("kubectl", "kube-apiserver", "etcd", "openssl")
def kubectl(project):
    names = SERVICES[::3]
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(name)} for name in names]
    services = [service(name, "NodePort" if name == "ledger-proxy" else "ClusterIP") for name in names]
    deployments = [deployment(name, "shop/debug:latest" if name == "fraud-store" else None) for name in names]
    project.write("pods.yaml", yaml.safe_dump_all(pods))
    project.write("base/all.yaml", yaml.safe_dump_all(deployments + services))
    project.write("base/kustomization.yaml", "resources: [all.yaml]\nnamespace: staging\n")
    odd = {"fraud-store": "shop/debug:latest", "ledger-proxy": "NodePort"}
    documents = field("metadata.name", parse=yaml.safe_load_all)
    project.keep("kustomize.yaml", "yaml", "kubectl kustomize base", documents, odd)
    listed = field("metadata.name", "items", yaml.safe_load)
    with cluster(project):
        project.run("kubectl create -f pods.yaml && kubectl apply -f base/all.yaml")
        troubles = {"email-proxy": "CrashLoopBackOff", "orders-export": "ImagePullBackOff"}
        for name in names:
            report_pod_status(project, name, troubles.get(name))
        project.keep("pods.yaml", "yaml", "kubectl get pods -o yaml", listed, troubles)
        project.keep("pods.json", "json", "kubectl get pods -o json", listed, troubles)
        project.keep("services.yaml", "yaml", "kubectl get services -o yaml", listed, {"ledger-proxy": "NodePort"})
        project.keep("roles.yaml", "yaml", "kubectl get clusterroles -o yaml", listed)


@tool("helm")
def helm(project):
    project.write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    for name in SERVICES[1::4]:
        kind = "LoadBalancer" if name == "login-import" else "ClusterIP"
        project.write(f"templates/{name}.yaml", yaml.safe_dump_all([deployment(name), service(name, kind)]))
    documents = field("metadata.name", parse=yaml.safe_load_all)
    project.keep("template.yaml", "yaml", "helm template shop .", documents, {"login-import": "LoadBalancer"})


@tool("minio", "curl")
def minio(project):
    address = f"127.0.0.1:{free_port()}"
    project.env |= {"MINIO_ROOT_USER": "dummy", "MINIO_ROOT_PASSWORD": "dummy-password", "MINIO_BROWSER": "off"}
    signed = "curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u dummy:dummy-password"
    signed += " -H x-amz-content-sha256:UNSIGNED-PAYLOAD"

    def objects(text):
        return [key.text for key in ElementTree.fromstring(text).findall(".//{*}Key")]

    with project.server("minio", "server", "data", "--address", address):
        project.wait_for(f"{signed} -X PUT http://{address}/backups")
        for index, name in enumerate(SERVICES):
            project.write("upload", "x" * (9_437_184 if name == "ledger-store" else 2000 + index * 37 % 900))
            project.run(f"{signed} -T upload http://{address}/backups/daily/{name}.sql")
        command = f"{signed} 'http://{address}/backups?list-type=2'"
        project.keep("objects.xml", "xml", command, objects, {"daily/ledger-store.sql": "9437184"})


@tool("ip", "unshare")
def ip(project):
    # A network namespace of its own leaves the machine's interfaces alone.
    steps = ["link set lo up"]
    for n in range(24):
        steps += [f"link add host{n} type veth peer name guest{n}", f"address add 10.0.{n}.1/24 dev host{n}"]
        steps += [f"link set host{n} up", f"link set guest{n} up"]
    project.write("steps", "\n".join([*steps, "link set guest17 down", "link set host6 mtu 1280", ""]))
    done = project.run("unshare -rn sh -c 'ip -batch steps && sleep 3 && ip -j address'")
    odd = {"guest17": "DOWN", "host17": "LOWERLAYERDOWN", "host6": "1280"}
    project.store("address.json", "json", "ip -j address", done.stdout, field("ifname"), odd)


# Files


def source_tree(project):
    for area in AREAS:
        for role in ROLES:
            for file in ["__init__.py", "models.py", f"test_{role}.py", f"{area}_{role}.py"]:
                project.write(f"{area}/{role}/{file}", "pass\n" * len(area + role + file))


@tool("git")
def git(project):
    source_tree(project)
    project.run("git init && git add . && git -c user.name=Ada -c user.email=ada@example.com commit -m Start")
    project.env["GIT_TRACE2_EVENT"] = str(project.folder.parent / "trace.jsonl")
    project.run("git status && git gc && git clone . ../copy && git log")
    project.run("git switch no-such-branch", check=False)
    events = field("event", parse=json_lines)
    project.keep("trace.jsonl", "jsonl", "cat ../trace.jsonl", events, {"error": "invalid reference: no-such-branch"})


@tool("tree")
def tree(project):
    source_tree(project)
    project.keep("files.txt", "tree", "tree", matches(r"^[├└]── (\S+)"))
    project.keep("files.xml", "xml", "tree -X -s", lambda text: [e.get("name") for e in ElementTree.XML(text)[0]])


@tool("mcp-server-filesystem")
def filesystem_mcp(project):
    source_tree(project)
    with project.mcp("mcp-server-filesystem", ".") as call:
        project.store("tree.json", "json", "tool", call("directory_tree", path=str(project.folder)), field("name"))


# Web pages


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def website(folder):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def headings(text):
    found = re.findall(r"<h[1-6]\b[^>]*>(.*?)</h[1-6]>", text, re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", "", inner)).strip("¶").split()) for inner in found]


def controls(text):
    found = re.findall(r"""^ *- '?(?:link|button|heading) ("(?:[^"\\]|\\.)+")""", text, re.MULTILINE)
    return [json.loads(quoted).replace("''", "'") for quoted in found]


def browser_options():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    options = {"executablePath": shutil.which("chromium"), "headless": True, "args": [*quiet, only_loopback]}
    return options | {"chromiumSandbox": os.geteuid() != 0}


def status_page(project, odd):
    """Documentation has no odd records, so add a page of the kind that has."""
    row = "<tr><td><a href='/{0}'>{0}</a></td><td>{1}</td><td>{2} ms</td><td><button>Restart</button></td></tr>"
    rows = "\n".join(row.format(name, odd.get(name, "Healthy"), 20 + len(name)) for name in SERVICES)
    project.write("index.html", f"<!doctype html><title>Status</title><h1>Services</h1><table>{rows}</table>")


PAGES = {
    "json": "python3/html/library/json.html",
    "rebase": "git-doc/git-rebase.html",
    "policy": "debian-policy/policy.html/ch-relationships.html",
    "network": "debian-reference-en/docs/ch05.en.html",
}


@tool("curl")
def curl(project):
    with website(DOCS) as site:
        for name, page in PAGES.items():
            project.keep(f"{name}.html", "html", f"curl -s {site}/{page}", headings)


@tool()
def pydoc(project):
    for module in ["argparse", "logging", "pathlib"]:
        project.run(f"{sys.executable} -m pydoc -w {module}")
        # These pages have no heading elements: the names of classes and functions stand in for them.
        project.keep(f"{module}.html", "html", f"cat {module}.html", matches(r'<a name="-?(\w+)">'))


@tool("playwright-mcp", "chromium")
def playwright_mcp(project):
    project.write("browser.json", {"browser": {"isolated": True, "launchOptions": browser_options()}})
    odd = {"email-sync": "Certificate expired", "orders-cache": "Unreachable"}
    status_page(project, odd)
    with website(DOCS) as docs, website(project.folder) as status:
        addresses = {name: f"{docs}/{page}" for name, page in PAGES.items()} | {"status": status}
        with project.mcp("playwright-mcp", "--config", "browser.json") as call:
            for name, address in addresses.items():
                call("browser_navigate", url=address)
                planted = odd if name == "status" else None
                project.store(f"{name}.txt", "snapshot", "tool", call("browser_snapshot"), controls, planted)
            call("browser_close")


@tool("playwright-core", "chromium", "node")
def playwright_library(project):
    library = Path(shutil.which("playwright-core")).resolve().parent
    script = f"""require({json.dumps(str(library))}).chromium.launch({json.dumps(browser_options())})
        .then(async browser => {{
            const page = await browser.newPage();
            await page.goto(process.argv[2]);
            console.log(await page.locator("body").ariaSnapshot());
            await browser.close();
        }});"""
    project.write("snapshot.js", script)
    odd = {"catalog-report": "Out of memory"}
    status_page(project, odd)
    with website(DOCS) as docs, website(project.folder) as status:
        project.keep("status.txt", "snapshot", f"node snapshot.js {status}", controls, odd)
        for name, page in {"tutorial": "python3/html/tutorial/classes.html", "push": "git-doc/git-push.html"}.items():
            project.keep(f"{name}.txt", "snapshot", f"node snapshot.js {docs}/{page}", controls)


@tool("chrome-devtools-mcp", "chromium", held_out=True)
def devtools_mcp(project):
    browser = browser_options()
    chrome_args = [*browser["args"], *([] if browser["chromiumSandbox"] else ["--no-sandbox"])]
    options = ["--headless", "--isolated", "--no-usage-statistics", "--no-performance-crux", "--no-page-id-routing"]
    options += [f"--executablePath={browser['executablePath']}", *(f"--chromeArg={each}" for each in chrome_args)]
    project.env["CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS"] = "1"
    odd = {"ledger-queue": "Disk is full"}
    status_page(project, odd)
    named = matches(r'uid=\S+ (?:link|button|heading) "(.+?)"(?: \w|$)')
    pages = {"errors": "python3/html/tutorial/errors.html", "stash": "git-doc/git-stash.html"}
    with website(DOCS) as docs, website(project.folder) as status, project.mcp("chrome-devtools-mcp", *options) as call:
        for name, address in ({name: f"{docs}/{page}" for name, page in pages.items()} | {"status": status}).items():
            call("navigate_page", url=address)
            planted = odd if name == "status" else None
            project.store(f"{name}.txt", "snapshot", "tool", call("take_snapshot"), named, planted)


# Test reports. Each table of failures maps a test's name to its body and to a part of the message that it causes.


def bodies(failures, passing):
    return [(name, failures[name][0] if name in failures else passing) for name in MODULES]


def evidence(failures, prefix=""):
    return {prefix + name: message for name, (_, message) in failures.items()}


@tool("pytest")
def pytest(project):
    failures = {
        "cart_queue": ("assert sum([40, 1]) == 42", "assert 41 == 42"),
        "email_store": ("{'to': 'ada'}['reply_address']", "KeyError: 'reply_address'"),
        "ledger_sync": ("open('rates/euro.csv')", "No such file or directory"),
        "search_cache": ("import fuzzy_index", "No module named 'fuzzy_index'"),
    }
    tests = [f"def test_{name}():\n    {body}\n" for name, body in bodies(failures, "assert 1 + 1 == 2")]
    project.write("test_shop.py", "\n\n".join(tests))
    prices = "@pytest.mark.parametrize('cents', range(150))\ndef test_rounding(cents):\n    assert cents >= 0\n"
    project.write("test_prices.py", f"import pytest\n\n{prices}")
    project.run("pytest --junitxml report.xml", check=False)
    project.keep("junit.xml", "report", "cat report.xml", odd=evidence(failures, "test_"))


def javascript_tests(project, head, failures):
    tests = [f"it('{name}', async () => {{ {body}; }});\n" for name, body in bodies(failures, "assert.ok(true)")]
    groups = [f"describe('{area}', () => {{\n{''.join(t for t in tests if f'{area}_' in t)}}});\n" for area in AREAS]
    project.write("test/shop.test.js", f"{head}const assert = require('node:assert');\n{''.join(groups)}")


@tool("node")
def node(project):
    failures = {
        "billing_report": ("assert.strictEqual(1999, 2000)", "1999 !== 2000"),
        "checkout_api": ("const order = {}; order.customer.id", "Cannot read properties of undefined"),
        "login_cron": ("JSON.parse('[1,')", "Unexpected end of JSON input"),
        "orders_worker": ("await Promise.reject(new Error('queue is ' + 'closed'))", "queue is closed"),
        "stock_import": ("new Array(-1)", "Invalid array length"),
    }
    javascript_tests(project, "const { describe, it } = require('node:test');\n", failures)
    project.keep("tests.tap", "report", "node --test --test-reporter tap", odd=evidence(failures))
    project.keep("junit.xml", "report", "node --test --test-reporter junit", odd=evidence(failures))


@tool("mocha")
def mocha(project):
    failures = {
        "catalog_proxy": ("await new Promise(() => {})", "Timeout of 2000ms exceeded"),
        "fraud_export": ("scoreOrder()", "scoreOrder is not defined"),
        "search_gateway": ("new URL('//search')", "Invalid URL"),
        "stock_cron": ("assert.deepStrictEqual({ left: 3 }, { left: 4 })", "strictly deep-equal"),
    }
    javascript_tests(project, "", failures)
    project.keep("xunit.xml", "report", "mocha --reporter xunit", odd=evidence(failures))
    project.keep("tests.json", "report", "mocha --reporter json", odd=evidence(failures))


def installed_beside(program, package):
    """The folder of an npm package that was installed together with a program."""
    return Path(shutil.which(program)).parent.parent / package


@tool("jest", held_out=True)
def jest(project):
    failures = {
        "billing_sync": ("expect(0.1 + 0.2).toBe(0.3)", "0.30000000000000004"),
        "email_proxy": ("require('./mailer')", "Cannot find module './mailer'"),
        "ledger_import": ("BigInt(1.5)", "cannot be converted to a BigInt"),
        "orders_report": ("expect(['paid']).toContain('ship' + 'ped')", "shipped"),
    }
    javascript_tests(project, "", failures)
    trx = [str(installed_beside("jest", "jest-trx-results-processor")), {"outputFile": "tests.trx"}]
    project.write("package.json", {"jest": {"reporters": [str(installed_beside("jest", "jest-junit")), trx]}})
    project.keep("tests.json", "report", "jest --json", odd=evidence(failures))
    project.keep("junit.xml", "report", "cat junit.xml", odd=evidence(failures))
    project.keep("tests.trx", "report", "cat tests.trx", odd=evidence(failures))


@tool("vitest", held_out=True)
def vitest(project):
    failures = {
        "cart_gateway": ("expect(17 * 3).toBe(52)", "expected 51 to be 52"),
        "fraud_queue": ("decodeURIComponent('%')", "URI malformed"),
        "search_store": ("null.index", "Cannot read properties of null"),
    }
    javascript_tests(project, "", failures)
    for log, reporter in {"junit.xml": "junit", "tests.json": "json"}.items():
        project.keep(log, "report", f"vitest run --globals --reporter {reporter}", odd=evidence(failures))


@tool("tape", held_out=True)
def tape(project):
    failures = {
        "checkout_cron": ("t.equal(707 * 11, 7778)", "7777"),
        "login_export": ("t.error(new Error('session is ' + 'gone'))", "session is gone"),
    }
    passing = "for (const n of [1, 2, 3]) t.ok(n, `has line ${n} of its order`)"
    tests = [f"test('{name}', t => {{ {body}; t.end(); }});\n" for name, body in bodies(failures, passing)]
    library = json.dumps(str(installed_beside("tape", "tape")))
    project.write("shop.test.js", f"const test = require({library});\n{''.join(tests)}")
    project.keep("tests.tap", "report", "tape shop.test.js", odd=evidence(failures))


@tool("go")
def go(project):
    failures = {
        "cart_export": ('t.Errorf("got %d rows, want %d", 11, 12)', "got 11 rows, want 12"),
        "fraud_cache": ('_, err := os.Open("rules.toml"); t.Fatal(err)', "no such file or directory"),
        "login_store": ('_, err := strconv.Atoi("8o8o"); t.Fatal(err)', "invalid syntax"),
        # A panic ends the run, so it comes last.
        "stock_worker": ("var counts map[int]int; counts[1]++", "assignment to entry in nil map"),
    }
    tests = [f"func Test_{name}(t *testing.T) {{\n\t{body}\n}}\n" for name, body in bodies(failures, "")]
    project.write("shop_test.go", 'package shop\n\nimport ("os"; "strconv"; "testing")\n\n' + "\n".join(tests))
    project.write("go.mod", "module shop\n\ngo 1.21\n")
    project.env |= {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    project.run("go telemetry off", check=False)
    project.keep("tests.jsonl", "report", "go test -json ./...", odd=evidence(failures, "Test_"))


def collect(name, folder):
    function, programs, held_out, your_settings = TOOLS[name]
    if missing := [program for program in programs if not shutil.which(program)]:
        print(f"{name}: skipped, not installed: {', '.join(missing)}")
        return
    destination = folder / ("held_out" if held_out else "tuning")
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(name, Path(scratch).resolve(), destination, your_settings)
        try:
            function(project)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            print(f"{name}: failed: {error}")
    # Other tools' rows stay, so that one tool can be run again alone.
    labels = destination / "labels.jsonl"
    earlier = json_lines(labels.read_text()) if labels.exists() else []
    rows = [row for row in earlier if row["tool"] != name] + project.rows
    labels.write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(f"{name}: {len(project.rows)} kept", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - set(TOOLS):
        sys.exit(f"usage: structured_outputs.py FOLDER [TOOL...]\ntools: {' '.join(TOOLS)}")
    for chosen in sys.argv[2:] or TOOLS:
        collect(chosen, Path(sys.argv[1]))
