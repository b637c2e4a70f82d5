"""Makes docker/agent importable as `agent`, and gives it a temporary folder in place of its container."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import pytest
from support import ROOT

sys.path.append(str(ROOT / "docker"))

FIXED_FOLDERS = ("/opt/tebuild", "/project", "/tmp", "/proc", "/sys/fs/cgroup", "/usr/local/cuda")


def is_fixed_path(value):
    if not isinstance(value, Path) or value.is_relative_to(ROOT):
        return False
    return any(map(value.is_relative_to, FIXED_FOLDERS))


@pytest.fixture
def container(tmp_path, monkeypatch):
    """The container's root folder. A test must import the agent's modules at its top, so that their paths move."""
    root = tmp_path / "container"
    for folder in ("opt/tebuild/job", "opt/tebuild/cache", "tmp", "usr/local"):
        (root / folder).mkdir(parents=True)
    for module in [module for name, module in sys.modules.items() if name.startswith("agent.")]:
        for name, value in list(vars(module).items()):
            if is_fixed_path(value):
                monkeypatch.setattr(module, name, root / value.relative_to("/"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    # No index, proxy or token of the caller's reaches the agent, and nothing that it sets outlives the test.
    with mock.patch.dict(os.environ, {"PATH": os.environ["PATH"]}, clear=True):
        yield root


@pytest.fixture
def sent(capfd):
    """sent(EVENT) returns the values of that event that the agent has sent since the last call."""

    def read(event):
        lines = [line for line in capfd.readouterr().out.splitlines() if line.startswith("##tebuild ")]
        messages = [json.loads(line.removeprefix("##tebuild ")) for line in lines]
        return [message[event] for message in messages if event in message]

    return read
