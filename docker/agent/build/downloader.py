"""Starts a project's build as a user's pip would, to see which prebuilt wheel it asks for."""

from __future__ import annotations

import json
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from .. import history, proxy, source
from ..protocol import Failure
from ..tasks.build import DownloaderRequest, DownloaderResult
from . import builder, toolchain

DISCARDED = Path("/tmp/discarded")
MOST_OTHER_COMPILES = 10  # a setup.py may try the compiler out before it asks
SECONDS_TO_ASK_AGAIN = 60


def has_begun_compiling(own_files: set[str]) -> bool:
    lines = toolchain.WRAPPER_EVENTS.read_bytes().split(b"\n")[:-1]
    sources = [
        os.path.realpath(event["source"]) for event in map(json.loads, lines) if event["event"] == "started"
    ]
    return len(sources) > MOST_OTHER_COMPILES or not own_files.isdisjoint(sources)


def wait_for_requests(build: Future[Path], own_files: set[str]) -> None:
    """Every request is refused, so a setup.py goes on to any other address that it knows."""
    asked, deadline = 0, float("inf")
    while not wait([build], 0.1).done and not has_begun_compiling(own_files) and time.monotonic() < deadline:
        if len(proxy.refused()) > asked:
            asked, deadline = len(proxy.refused()), time.monotonic() + SECONDS_TO_ASK_AGAIN


def watch(request: DownloaderRequest) -> DownloaderResult:
    """The backend may still be running when this returns. It ends with the container."""
    proxy.require_https("downloader")
    folder = builder.set_up(request["build"])
    try:
        backend = builder.start_backend(request["build"], folder)
    except Failure:
        if not request["hooks_may_fail"]:
            raise
        request["build"]["settings"]["before_build"] = []
        backend = builder.start_backend(request["build"], folder)
    metadata = backend.metadata()
    for name in request["unset"]:
        os.environ.pop(name, None)
    proxy.start()
    proxy.stand_in_for_missing_clients()
    history.enter(folder, os.environ)
    toolchain.WRAPPER_EVENTS.write_bytes(b"")  # a hook may have compiled
    own_files = {os.path.join(parent, name) for parent, _, names in os.walk(source.top()) for name in names}
    build = ThreadPoolExecutor().submit(backend.build, DISCARDED)
    wait_for_requests(build, own_files)
    if build.done() and not proxy.refused():
        build.result()  # raises its failure
    return {"package": metadata["Name"], "version": metadata["Version"], "addresses": proxy.refused()}
