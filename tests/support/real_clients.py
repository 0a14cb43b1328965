"""Fresh copies of the real clients, each run with an empty environment, a new HOME, a dummy key and no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
VARIABLES = {
    "claude": {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    },
    "codex": {"SCRIPTED_KEY": KEY},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": KEY},
    "opencode": {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "npm_config_offline": "true",
    },
}
ARGUMENTS = {
    "claude": ["-p", "go", "--permission-mode", "manual"],
    "codex": ["exec", "--skip-git-repo-check", "go"],
    "gemini": ["-m", "gemini-2.5-pro", "-p", "go"],
    "opencode": ["run", "go"],
}


class Client:
    def __init__(self, name, folder):
        # Claude Code takes a " -" in its shell prefix for the start of arguments, so the home folder has one.
        self.name, self.home, self.project = name, folder / "the -home", folder / "project"
        self.received = []
        self.project.mkdir(parents=True)
        # A folder of its own, since the machine's may hold other clients.
        (folder / "node").mkdir()
        (folder / "node/node").symlink_to(shutil.which("node"))
        path = f"{BIN}:{folder / 'node'}:/usr/bin:/bin:/usr/sbin:/sbin"
        self.env = {"HOME": str(self.home), "PATH": path, "SHELL": "/bin/bash", "LANG": "C.UTF-8", **VARIABLES[name]}
        self.write(".codex/config.toml", f'{CODEX_CONFIG}\n[projects."{self.project}"]\ntrust_level = "trusted"\n')
        self.write(".gemini/settings.json", GEMINI_SETTINGS)
        self.write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        self.write(".config/opencode/opencode.json", OPENCODE_SETTINGS)

    def write(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def offcut(self, *args):
        done = subprocess.run([OFFCUT, *args], env=self.env, cwd=self.project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, steps, *flags):
        """What the model received for each step. A step that is a string is a shell call."""
        steps = [{"shell": step} if isinstance(step, str) else step for step in steps]
        isolate = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
        driver = [sys.executable, "-I", Path(__file__).with_name("scripted_client.py"), self.name, json.dumps(steps)]
        argv = [*isolate, *driver, str(PORT), CLIENTS / self.name, *ARGUMENTS[self.name], *flags]
        done = subprocess.run(argv, env=self.env, cwd=self.project, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        record = json.loads(done.stdout)
        assert len(record["results"]) == len(steps), done.stderr
        self.last_request = record["request"]
        self.received += record["results"]
        return record["results"]
