"""Fixtures for real builds. `podman` is in ../conftest.py."""

import pytest
from support import ROOT
from support.engines import HOST


@pytest.fixture(scope="session")
def example(podman, tmp_path_factory):
    """The example's CUDA 13 wheels for the host's arch: (OUT, outcomes by id)."""
    out = tmp_path_factory.mktemp("example")
    return out, podman.wheel(
        ROOT / "examples/tebuild.yaml", "--only=cuda=13", f"--only=arch={HOST}", "--out", out
    )
