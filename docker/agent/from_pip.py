"""The part that holds the other package clients, installed by the image's own pip."""

import sys
from importlib import metadata

from .download import run_client
from .protocol import Json


def install(part: Json, _job: Json) -> Json:
    command = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--target", part["path"]]
    run_client([*command, "--", *part["specs"]], "installing the package clients")
    found = metadata.distributions(path=[part["path"]])
    return {"packages": sorted(f"{each.name}=={each.version}" for each in found)}
