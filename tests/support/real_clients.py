"""Fresh copies of the real clients, each run with an empty environment, a new HOME, a dummy key and no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import tomlkit

from support.common import BIN, OFFCUT, PROJECT, needs

# Only copies that `.ci/run` installed are ever run, never a client that someone uses.
CLIENTS = Path(os.environ.get("TEST_CLIENTS", PROJECT / ".tools/node_modules/.bin"))
NEEDS_CLIENTS = [
    needs("node", "unshare", "ip"),
    pytest.mark.skipif(not (CLIENTS / "claude").exists(), reason="`.ci/run` installs the clients under .tools"),
]
PORT = 8080
URL = f"http://127.0.0.1:{PORT}"
KEY = "dummy"
AS_ROOT = ["--map-root-user"] * bool(os.geteuid())

BUILD = """#!/bin/sh
seq -f 'compiling unit %.0f' 125000
echo 'a.c:7: error: buried'
seq -f 'unit %.0f built' 150000
exit 3
"""
DIRECT = ("-s", "workspace-write", "-m", "gpt-5.5")
"""With these, Codex's model calls its tools itself, and not from JavaScript."""

CODEX_CONFIG = f"""\
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
OPENCODE_SETTINGS = {
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {"m": {}},
        }
    },
    "model": "scripted/m",
    "autoupdate": False,
    "share": "disabled",
    "agent": {"title": {"disable": True}},
}


class Launch(NamedTuple):
    """How to start a client against the scripted model."""

    arguments: list
    variables: dict
    dialect: str
    """One of those in `scripted_client.py`."""
    mcp_name: str
    """How it names a server's tool."""


LAUNCHES = {
    "claude": Launch(
        ["-p", "go", "--permission-mode", "manual"],
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
        "claude",
        "mcp__{}__{}",
    ),
    "codex": Launch(["exec", "--skip-git-repo-check", "go"], {"SCRIPTED_KEY": KEY}, "codex", "mcp__{}__{}"),
    "gemini": Launch(
        ["-m", "gemini-2.5-pro", "-p", "go"],
        {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": KEY},
        "gemini",
        "mcp_{}_{}",
    ),
    "opencode": Launch(
        ["run", "go"],
        {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        },
        "opencode",
        "{}_{}",
    ),
}
ECHO_SERVER = [sys.executable, str(Path(__file__).with_name("echo_server.py"))]
IMAGE = {
    "type": "image",
    "mimeType": "image/png",
    "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
}
_NEEDED_IN_ETC = ("alternatives", "group", "hosts", "ld.so.cache", "nsswitch.conf", "profile", "zsh")


def with_the_real_client(test):
    """For a file in which only some tests need one."""
    for mark in NEEDS_CLIENTS:
        test = mark(test)
    return test


def text_block(text):
    return {"type": "text", "text": text}


def log_of(size):
    """So many characters of a build's log, with an error in the middle."""
    lines = "".join(f"compiling unit {number} of the big old library\n" for number in range(size // 40))
    return f"{lines[: lines.index(chr(10), size // 2)]}\na.c:7: error: buried\n{lines}"[:size]


class Client:
    def __init__(self, name, folder, launch=None):
        # Claude Code takes a " -" in its shell prefix for the start of arguments, so the home folder has one.
        self.name, self.home, self.project = name, folder / "the -home", folder / "project"
        self.received = []
        self._launch, self._inside = launch or LAUNCHES[name], []
        self.project.mkdir(parents=True)
        # A folder of its own, since the machine's may hold other clients.
        (folder / "node").mkdir()
        (folder / "node/node").symlink_to(shutil.which("node"))
        path = f"{BIN}:{folder / 'node'}:/usr/bin:/bin:/usr/sbin:/sbin"
        self.env = {
            "HOME": str(self.home),
            "PATH": path,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        } | self._launch.variables
        self.write(".codex/config.toml", f'{CODEX_CONFIG}\n[projects."{self.project}"]\ntrust_level = "trusted"\n')
        self.write(".gemini/settings.json", GEMINI_SETTINGS)
        self.write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        self.write(".config/opencode/opencode.json", OPENCODE_SETTINGS)

    def write(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def write_in_etc(self, name, content):
        """From now on each program sees a made-up /etc, in a mount of its own."""
        etc = self.home.parent / "etc"
        if not self._inside:
            etc.mkdir()
            subprocess.run(["cp", "-a", *(f"/etc/{each}" for each in _NEEDED_IN_ETC), etc], check=True)
            (etc / "passwd").write_text(f"root:x:0:0::{self.home}:/bin/bash\n")
            self._inside = ["unshare", "--mount", *AS_ROOT, "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
        self.write(etc / name, content)

    def log_in_with(self, shell):
        """Codex takes its shell from the user database."""
        self.env["SHELL"] = shutil.which(shell)
        self.write_in_etc("passwd", f"root:x:0:0::{self.home}:{self.env['SHELL']}\n")

    def add_server(self, name, *argv):
        """Register an MCP server for the user, with leave to call its tools."""
        entry = {"command": str(argv[0]), "args": list(map(str, argv[1:]))}
        approved = {"required": True, "default_tools_approval_mode": "approve"}
        self.write(".claude.json", {"mcpServers": {name: entry}})
        self.write(".claude/settings.json", {"permissions": {"allow": [f"mcp__{name}", "Bash(offcut read:*)"]}})
        self.write(".codex/config.toml", CODEX_CONFIG + tomlkit.dumps({"mcp_servers": {name: entry | approved}}))
        self.write(".gemini/settings.json", GEMINI_SETTINGS | {"mcpServers": {name: entry | {"trust": True}}})
        local = {"type": "local", "command": list(map(str, argv))}
        self.write(".config/opencode/opencode.json", OPENCODE_SETTINGS | {"mcp": {name: local}})

    def mcp_step(self, server, tool, **fields):
        return {"tool": self._launch.mcp_name.format(server, tool), "input": fields}

    def echoed(self, *blocks, **fields):
        """The step in which the echo server, added as `shop`, gives this result."""
        file = self.project / f"result-{len(os.listdir(self.project))}.json"
        file.write_text(json.dumps({"content": blocks, **fields}))
        return self.mcp_step("shop", "give", file=str(file))

    def offcut(self, *args):
        done = subprocess.run(
            [*self._inside, OFFCUT, *args], env=self.env, cwd=self.project, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, steps, *flags):
        """What the model received for each step. A step that is a string is a shell call."""
        steps = [{"shell": step} if isinstance(step, str) else step for step in steps]
        isolate = [*self._inside, "unshare", "--net", *AS_ROOT]
        driver = [
            sys.executable,
            "-I",
            Path(__file__).with_name("scripted_client.py"),
            self._launch.dialect,
            json.dumps(steps),
        ]
        argv = [*isolate, *driver, str(PORT), CLIENTS / self.name, *self._launch.arguments, *flags]
        done = subprocess.run(argv, env=self.env, cwd=self.project, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        record = json.loads(done.stdout)
        assert len(record["results"]) == len(steps), done.stderr
        self.last_request = record["request"]
        self.received += record["results"]
        return record["results"]
