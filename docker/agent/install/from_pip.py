"""The parts of the installer's container, such as the other package clients. Its own pip installs them."""

import sys
from importlib import metadata

from ..protocol import run
from ..tasks.install import Download, PartRequest


def resolve(part: PartRequest, _request: Download) -> list[str]:
    """No lock file pins these parts and no compiler reads them, so pip may choose as it installs."""
    return part["specs"]


def install(part: PartRequest, _request: Download) -> list[str]:
    command = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--target", part["path"]]
    run([*command, "--", *part["specs"]], f"installing {part['name']}")
    found = metadata.distributions(path=[part["path"]])
    return sorted(f"{each.name}=={each.version}" for each in found)
