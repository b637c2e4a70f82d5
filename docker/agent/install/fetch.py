"""Single files from a Python index: a project's sdist, or a prebuilt wheel."""

from __future__ import annotations

import os
import sys

from ..protocol import OUTPUT, Failure, Refusal, run
from ..tasks.common import Done
from ..tasks.install import FetchSdistRequest, FetchWheelRequest
from . import settings, store


def sdist(request: FetchSdistRequest) -> Done:
    store.prepare(request)
    # pip would run setup.py to check the name, which needs the project's framework.
    import unearth

    OUTPUT.mkdir()
    requirement = request["requirement"]
    indexes = [os.environ["PIP_INDEX_URL"]] if os.environ.get("PIP_INDEX_URL") else []
    finder = unearth.PackageFinder(index_urls=indexes, no_binary=[":all:"], ignore_compatibility=True)
    for extra in os.environ.get("PIP_EXTRA_INDEX_URL", "").split():
        finder.add_index_url(extra)
    try:
        found = finder.find_best_match(requirement, allow_yanked=True).best
        if found is not None:
            finder.download_and_unpack(found.link, OUTPUT.parent / "unpacked", download_dir=OUTPUT)
    except Exception as error:
        print(f"error: {error!r}", flush=True)
        raise Failure(f"fetching {requirement} failed") from None
    if found is None:
        raise Refusal(f"the index has no sdist of {requirement}", "correct `source` or --source")
    return {}


def wheel(request: FetchWheelRequest) -> Done:
    settings.apply(request)
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    command += [f"--platform={platform}" for platform in request["platforms"]]
    command += [f"--python-version={request['python_version']}", f"--abi={request['abi']}"]
    # A URL may have a password, and every user of the engine's machine can read a command line.
    wanted = OUTPUT.with_name("wanted.txt")
    wanted.write_text(request["requirement"])
    command += ["--progress-bar=off", f"--dest={OUTPUT}", f"--requirement={wanted}"]
    run(command, f"fetching {request['requirement']}")
    return {}
