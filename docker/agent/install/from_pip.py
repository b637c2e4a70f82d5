"""The parts of the installer's container, such as the other package clients. Its own pip installs them."""

import os
import sys
import tempfile
from importlib import metadata

from ..protocol import run
from ..tasks.install import Download, PartRequest


def resolve(part: PartRequest, _request: Download) -> list[str]:
    """No lock file pins these parts and no compiler reads them, so pip may choose as it installs."""
    return part["specs"]


def install(part: PartRequest, _request: Download) -> list[str]:
    command = [sys.executable, "-m", "pip", "install", "--only-binary=:all:"]
    # pip installs into a temporary folder, from which it must copy unless that is on the target's volume.
    with tempfile.TemporaryDirectory(dir=part["path"]) as scratch:
        run(
            [*command, "--target", part["path"], "--", *part["specs"]],
            f"installing {part['name']}",
            env={**os.environ, "TMPDIR": scratch},
        )
    found = metadata.distributions(path=[part["path"]])
    return sorted(f"{each.name}=={each.version}" for each in found)
