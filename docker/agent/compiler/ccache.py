"""Keeps the cache's entries in ccache, for its compression, size limit and remote storage.

ccache's own key misses inputs, so it never sees the real command. It is told that `true`, a compiler
whose version is our key, turns an empty file into the entry.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
from typing import Any

from .cache_owner import as_cache_owner, hand_over
from .config import Config
from .files import append_to, write_file
from .memo import hash_file

LENGTH_BYTES = 8
SEAL_BYTES = 64
SILENT = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]


class Ccache:
    """An entry is the bytes of a file, a note in JSON, the length of the note, and a seal.

    The seal is a digest of the key and of all before it, so a damaged or misplaced entry is only a miss.
    """

    def __init__(self, config: Config, scratch: str) -> None:
        self.config = config
        self.is_remote = bool(config.relay or config.ccache_env.get("CCACHE_REMOTE_STORAGE"))
        self.file = f"{scratch}/entry"
        self.empty_source = f"{config.state}/empty.i"
        hand_over(config, scratch)
        if not os.path.exists(self.empty_source):
            with as_cache_owner(config):
                write_file(self.empty_source, "")

    def run(self, key: str, stores: bool) -> bool:
        """Stores `self.file` under the key, or fills it from there."""
        if self.config.relay:
            with contextlib.suppress(OSError):  # without the relay, the local cache still works
                return self._run_in_relay(key, stores)
        env = {
            "CCACHE_COMPILERCHECK": f"string:{key}",
            "CCACHE_COMPILERTYPE": "gcc",
            "HOME": self.config.state,  # the cache's owner may have no entry in /etc/passwd
            "CCACHE_NODIRECT": "1",
            "CCACHE_NOHASHDIR": "1",
            "CCACHE_NOHARDLINK": "1",
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,locale",
            "CCACHE_TEMPDIR": f"{self.config.state}/ccache",
            **self.config.ccache_env,
            **({"CCACHE_RECACHE": "1"} if stores else {}),
        }
        argv = [self.config.ccache, "/bin/true", "-c", self.empty_source, "-o", self.file]
        with as_cache_owner(self.config):
            return os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=SILENT), 0)[1] == 0

    def _run_in_relay(self, key: str, stores: bool) -> bool:
        with socket.socket(socket.AF_UNIX) as relay:
            relay.connect(self.config.relay)
            with open(self.file, "rb" if stores else "wb") as file:
                socket.send_fds(relay, [b"."], [file.fileno()])
            relay.sendall(json.dumps([self.config, key, stores]).encode() + b"\n")
            return relay.recv(1) == b"+"

    def _cut(self, size: int) -> bytes:
        """Takes bytes off the end of the entry."""
        with open(self.file, "r+b", buffering=0) as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            end = file.readall()
            file.truncate(start)
        return end

    def _seal(self, key: str) -> bytes:
        return hash_file(self.file, key.encode()).encode()

    def get(self, key: str) -> dict[str, Any] | None:
        """Returns the entry's note, and leaves its bytes in `self.file`."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.file)
        if (
            not self.run(key, stores=False)
            or not os.path.exists(self.file)
            or self._cut(SEAL_BYTES) != self._seal(key)
        ):
            return None
        note: dict[str, Any] = json.loads(self._cut(int.from_bytes(self._cut(LENGTH_BYTES), "big")))
        return note

    def put(self, key: str, note: dict[str, Any], contents: str = os.devnull) -> bool:
        text = json.dumps(note).encode()
        with open(contents, "rb") as source, open(self.file, "wb") as file:
            shutil.copyfileobj(source, file)
            file.write(text + len(text).to_bytes(LENGTH_BYTES, "big"))
        append_to(self.file, self._seal(key))
        hand_over(self.config, self.file)
        return self.run(key, stores=True)
