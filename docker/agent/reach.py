"""For `tebuild doctor`: whether each source of packages answers from inside a container."""

from __future__ import annotations

import sys
import urllib.request

from . import settings, store
from .download import run_client
from .from_debian import APT, read_package_lists
from .protocol import Failure, Json


def debian(job: Json) -> Json:
    settings.apply(job)
    read_package_lists()
    return {}


def python_index(job: Json) -> Json:
    settings.apply(job)
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--no-deps",
        "--retries=1",
        "--timeout=15",
        "--dest=/tmp",
        "packaging",
    ]
    run_client(command, "asking the Python index")
    return {}


def conda_forge(job: Json, platform: str = "noarch") -> Json:
    store.prepare(job)
    from .from_conda import channel

    try:
        urllib.request.urlopen(f"{channel().base_url}{platform}/repodata.json", timeout=60).close()
    except OSError as error:
        raise Failure(f"conda-forge's {platform} does not answer: {error}", kind="network") from None
    return {}


def cross_packages(job: Json) -> Json:
    conda_forge(job, job["foreign_platform"])
    read_package_lists()
    run_client(
        [*APT, "install", "--simulate", *job["debian_packages"]], "looking for the cross compiler and qemu"
    )
    return {}
