"""Single files from a Python index: a project's sdist, or a prebuilt wheel."""

from __future__ import annotations

import os
import sys

from . import settings, store
from .download import failure_from, run_client
from .protocol import OUTPUT, Failure, Json


def download_sdist(requirement: str) -> None:
    # pip would run setup.py to check the name, which needs the project's torch.
    import unearth

    indexes = [os.environ["PIP_INDEX_URL"]] if os.environ.get("PIP_INDEX_URL") else []
    finder = unearth.PackageFinder(index_urls=indexes, no_binary=[":all:"], ignore_compatibility=True)
    for extra in os.environ.get("PIP_EXTRA_INDEX_URL", "").split():
        finder.add_index_url(extra)
    try:
        found = finder.find_best_match(requirement, allow_yanked=True).best
        if found is None:
            raise Failure(f"the index has no sdist of {requirement}", "check the name and version", "input")
        finder.download_and_unpack(found.link, OUTPUT.parent / "unpacked", download_dir=OUTPUT)
    except Failure:
        raise
    except Exception as error:
        print(f"error: {error!r}", flush=True)
        raise failure_from(repr(error), f"fetching {requirement}") from None


def sdist(job: Json) -> Json:
    store.prepare(job)
    OUTPUT.mkdir()
    settings.with_retries(lambda: download_sdist(job["requirement"]))
    return {}


def wheel(job: Json) -> Json:
    settings.apply(job)
    newest = int(job["glibc"].split(".")[1])
    platforms = ["linux", "manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, newest + 1))]
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--no-deps",
        "--only-binary=:all:",
        "--progress-bar=off",
    ]
    command += [f"--platform={platform}_{job['arch']}" for platform in platforms]
    command += [f"--python-version={job['python'].rstrip('t')}", f"--dest={OUTPUT}", "--", job["requirement"]]
    settings.with_retries(lambda: run_client(command, f"fetching {job['requirement']}"))
    return {}
