"""Serves the calls of native/client.c. Starting Python for each would take longer than a small compile.

A call goes to the worker that became idle last, or else to a new one, so no call ever waits for another.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import selectors
import signal
import socket
import subprocess
import sys
import traceback
from typing import NoReturn

from . import caller, wrapper
from .config import Config
from .files import read_bytes

MOST_IDLE_WORKERS = 64
START = "import sys; sys.path.append(sys.argv[1]); from compiler.server import serve; serve(*sys.argv[2:])"


def start(folder: str, config_file: str) -> int:
    """Calls can be made at once. The server ends when the file that is returned has been closed."""
    parent = os.path.dirname(os.path.dirname(__file__))
    watched, lifeline = os.pipe()
    opened = os.open(folder, os.O_PATH)  # an address has room for only 107 bytes
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{opened}/socket")
        listener.listen(socket.SOMAXCONN)
        python = [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", START]
        subprocess.Popen(
            [*python, parent, config_file, str(listener.fileno())],
            stdin=watched,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C in `tebuild shell` is meant for the compiler
        )
    os.close(opened)
    os.close(watched)
    return lifeline


def answer(client: socket.socket, config_file: str) -> int:
    try:
        return wrapper.main(caller.take_call(client), Config(**json.loads(read_bytes(config_file))))
    except SystemExit as stop:
        if isinstance(stop.code, int):
            return stop.code
        caller.write(caller.STDERR, f"{stop.code}\n")
    except OSError as error:
        caller.write(caller.STDERR, f"tebuild: {error}\n")
    except Exception:
        caller.write(caller.STDERR, traceback.format_exc())
    return 1


def work(channel: socket.socket, config_file: str) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while files := socket.recv_fds(channel, 1, 1)[1]:
            with socket.socket(fileno=files[0]) as client, contextlib.suppress(caller.Gone):
                try:
                    status = answer(client, config_file)
                finally:
                    os.chdir("/")
                    channel.send(b".")  # before the client ends, so that its successor finds this worker
                caller.send(caller.END, status)
    finally:
        os._exit(0)


class Server:
    def __init__(self, config_file: str, listener: socket.socket) -> None:
        self.config_file, self.listener = config_file, listener
        self.workers: dict[int, socket.socket] = {}
        self.idle: list[socket.socket] = []
        self.selector = selectors.PollSelector()
        self.selector.register(0, selectors.EVENT_READ)
        self.selector.register(listener, selectors.EVENT_READ)

    def new_worker(self, client: socket.socket) -> socket.socket:
        ours, theirs = socket.socketpair()
        if os.fork() == 0:
            for each in (ours, client, self.listener, *self.workers.values()):
                each.close()
            work(theirs, self.config_file)
        theirs.close()
        self.workers[ours.fileno()] = ours
        self.selector.register(ours, selectors.EVENT_READ)
        return ours

    def hear(self, worker: socket.socket) -> None:
        """The worker has finished a call, or has been killed."""
        with contextlib.suppress(ConnectionError):
            if worker.recv(1) and len(self.idle) < MOST_IDLE_WORKERS:
                return self.idle.append(worker)
        self.idle = [each for each in self.idle if each is not worker]
        self.selector.unregister(worker)
        self.workers.pop(worker.fileno()).close()

    def run(self) -> None:
        while 0 not in (ready := {key.fd for key, _ in self.selector.select()}):
            for number in ready & self.workers.keys():
                self.hear(self.workers[number])
            if self.listener.fileno() in ready:
                with self.listener.accept()[0] as client, contextlib.suppress(OSError):
                    worker = self.idle.pop() if self.idle else self.new_worker(client)
                    socket.send_fds(worker, [b"."], [client.fileno()])


def serve(config_file: str, listener: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # `make -j` has no limit
    Server(config_file, socket.socket(fileno=int(listener))).run()
