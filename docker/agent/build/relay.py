"""Runs ccache for a build, in a container that has the network and the remote storage's credentials."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import socketserver
import tempfile
import time
from pathlib import Path

from ..compiler.cache_owner import hand_over
from ..compiler.ccache import Ccache
from ..compiler.config import Config
from ..protocol import ROOT
from ..tasks.build import RelayRequest
from ..tasks.common import Done
from .toolchain import ccache_in


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = max_children = socket.SOMAXCONN
    task: RelayRequest


class Handler(socketserver.StreamRequestHandler):
    """The other side is `Ccache._run_in_relay`, which hands over its open file."""

    server: Server

    def handle(self) -> None:
        for number in socket.recv_fds(self.connection, 1, 1)[1]:
            fields, key, stores = json.loads(self.rfile.readline())
            config, task = Config(*fields), self.server.task
            # Any other variable could make ccache show the credentials, or run the build's code here.
            env = {"CCACHE_DIR": str(ROOT / "cache"), "CCACHE_REMOTE_STORAGE": task["remote_storage"]}
            env |= {name: value for name, value in config.ccache_env.items() if name == "CCACHE_MAXSIZE"}
            config = config._replace(ccache=ccache_in(task["ccache"]), ccache_env=env, relay="")
            os.makedirs(config.state, exist_ok=True)
            hand_over(config, config.state)
            with tempfile.TemporaryDirectory() as scratch:
                ccache, theirs = Ccache(config, scratch), f"/proc/self/fd/{number}"
                if stores:
                    hand_over(config, shutil.copyfile(theirs, ccache.file))
                if ccache.run(key, stores) and os.path.exists(ccache.file):
                    if not stores:
                        shutil.copyfile(ccache.file, theirs)
                    self.wfile.write(b"+")


def remove_dead_sockets(folder: Path) -> None:
    """A relay ends with its container, and cannot remove its own. A new one may not listen yet."""
    for path in folder.iterdir():
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            if path.stat().st_mtime < time.time() - 60 and probe.connect_ex(str(path)) != 0:
                path.unlink()


def listen(request: RelayRequest) -> Server:
    folder = Path(request["socket"]).parent
    folder.mkdir(exist_ok=True)
    remove_dead_sockets(folder)
    server = Server(request["socket"], Handler)
    server.task = request
    return server


def start(request: RelayRequest) -> Done:
    server = listen(request)
    if os.fork() == 0:
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        server.serve_forever()
    return {}
