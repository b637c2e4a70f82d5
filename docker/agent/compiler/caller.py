"""The client whose call this process is serving. native/client.c has the other side of the messages.

A worker serves one call at a time, and takes on the caller's folder and umask. Programs are started by the
client, so they run as if the build had started them itself.
"""

from __future__ import annotations

import os
import select
import socket
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from .files import append_to

HEADER = struct.Struct("4q")  # the size of what follows, and three numbers
RUN, BECOME, WRITE, END = range(4)
STDOUT, STDERR = 1, 2
WATCH_MILLISECONDS = 250
# A compiler that has this variable is not diverted to the wrapper, and neither is one that it starts.
UNWRAPPED = "TEBUILD_UNWRAPPED"
OBSERVATIONS = "TEBUILD_OBSERVATIONS"  # names the log of native/observe.c

connection: socket.socket
environment: dict[str, str] = {}


class Gone(BaseException):
    """The build has killed the client."""


class Cost(NamedTuple):
    seconds: float  # CPU time
    peak_memory: int  # of the largest process
    precompiled: str = ""  # "ready" or "pending", for a file that includes the headers of `precompile`
    memory_levels: Sequence[int] = ()  # see memory_grants.py


def receive(size: int) -> bytes:
    data = connection.recv(size, socket.MSG_WAITALL)
    if len(data) < size:
        raise Gone
    return data


def send(order: int, number: int, data: bytes = b"") -> None:
    try:
        connection.sendall(HEADER.pack(len(data), order, number, 0) + data)
    except ConnectionError:
        raise Gone from None


def take_call(client: socket.socket) -> list[str]:
    """Returns the client's arguments."""
    global connection, environment
    connection = client
    size, count, umask, _ = HEADER.unpack(receive(HEADER.size))
    folder, *fields = os.fsdecode(receive(size)).split("\0")[:-1]
    environment = {name: value for name, _, value in (each.partition("=") for each in fields[count:])}
    os.umask(umask)
    os.chdir(folder)
    return fields[:count]


def process_id() -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return int(struct.unpack("3i", credentials)[0])


def wait_for_answer(watch: Callable[[], None]) -> None:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    while not poll.poll(WATCH_MILLISECONDS):
        watch()


def send_program(order: int, places: Iterable[str], argv: list[str], env: Mapping[str, str]) -> None:
    fields = [*places, *argv, *map("=".join, env.items()), ""]
    send(order, len(argv), os.fsencode("\0".join(fields)))


def measure(
    argv: list[str],
    env: Mapping[str, str],
    stdout: str = "",
    stderr: str = "",
    stdin: str = "",
    cwd: str = "",
    watch: Callable[[], None] | None = None,
) -> tuple[int, Cost]:
    """Returns the status as a shell would. The streams name files, and are the caller's own if empty.

    `watch` is called now and then while the program runs.
    """
    if os.path.exists(log := env.get(OBSERVATIONS, "")):
        append_to(log, os.fsencode(f"T{argv[0]}\0+\0"))  # as an observed process announces its child
    send_program(RUN, [stdin, stdout, stderr, cwd, argv[0]], argv, {**env, UNWRAPPED: "1"})
    if watch:
        wait_for_answer(watch)
    _, ended, microseconds, kilobytes = HEADER.unpack(receive(HEADER.size))
    status = os.waitstatus_to_exitcode(ended)
    return status if status >= 0 else 128 - status, Cost(round(microseconds / 1e6, 3), kilobytes * 1024)


def run(
    argv: list[str],
    env: Mapping[str, str],
    stdout: str = "",
    stderr: str = "",
    stdin: str = "",
    cwd: str = "",
) -> int:
    return measure(argv, env, stdout, stderr, stdin, cwd)[0]


def become(argv: list[str], name: str) -> NoReturn:
    """`name` is what the program is told that it is called, if not its path."""
    send_program(BECOME, ["", "", "", "", argv[0]], [name or argv[0], *argv[1:]], environment)
    raise Gone


def write(stream: int, text: str) -> None:
    if text:
        send(WRITE, stream, os.fsencode(text))
