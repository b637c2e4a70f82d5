"""For `tebuild doctor`: whether each source of packages answers from inside a container."""

from __future__ import annotations

import base64
import sys
import urllib.parse
import urllib.request

from ..protocol import Failure, run
from ..tasks.common import Done
from ..tasks.install import ReachRequest
from . import settings, store
from .from_debian import APT, read_package_lists


def ask_conda_forge(platform: str) -> None:
    from .from_conda import channel

    url = urllib.parse.urlsplit(f"{channel().base_url}{platform}/repodata.json")
    login, _, host = url.netloc.rpartition("@")
    request = urllib.request.Request(url._replace(netloc=host).geturl())
    if login:  # rattler takes a mirror's user and password from its URL, and urllib does not
        encoded = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {encoded}")
    try:
        urllib.request.urlopen(request, timeout=60).close()
    except OSError as error:
        raise Failure(f"conda-forge's {platform} does not answer: {error}") from None


def reach(request: ReachRequest) -> Done:
    settings.apply(request)
    if package := request["python_package"]:
        options = ["--no-deps", "--retries=1", "--timeout=15", "--dest=/tmp"]
        run([sys.executable, "-m", "pip", "download", *options, package], "asking the Python index")
    if request["conda_platform"]:
        store.prepare(request)
        ask_conda_forge(request["conda_platform"])
    if request["debian"]:
        read_package_lists()
    if packages := request["debian_packages"]:
        run([*APT, "install", "--simulate", *packages], "looking for Debian's packages")
    return {}
