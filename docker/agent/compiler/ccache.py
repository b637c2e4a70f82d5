"""Keeps the cache's entries in ccache, for its compression, size limit and remote storage.

ccache's own key misses inputs, so it never sees the real command. It is told that `true`, a compiler
whose version is our key, turns an empty file into the entry.
"""

from __future__ import annotations

import json
import os
import shutil
from typing import Any

from .cache_owner import as_cache_owner, hand_over
from .config import Config
from .process import run, write_file

LENGTH_BYTES = 8


class Ccache:
    """An entry is the bytes of a file, a note in JSON, and the length of the note."""

    def __init__(self, config: Config, scratch: str) -> None:
        self.config = config
        self.file = f"{scratch}/entry"
        self.empty_source = f"{config.state}/empty.i"
        hand_over(config, scratch)
        with as_cache_owner(config):
            write_file(self.empty_source, "")

    def _run(self, key: str, **settings: str) -> bool:
        # The project's own ccache settings, and those of a ccache that called us, are not meant for this one.
        env = {name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")}
        env |= {
            "CCACHE_COMPILERCHECK": f"string:{key}",
            "CCACHE_COMPILERTYPE": "gcc",
            "CCACHE_NODIRECT": "1",
            "CCACHE_NOHASHDIR": "1",
            "CCACHE_NOHARDLINK": "1",
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,locale",
            "CCACHE_TEMPDIR": f"{self.config.state}/ccache",
            **self.config.ccache_env,
            **settings,
        }
        for name in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SOURCE_DATE_EPOCH"):
            env.pop(name, None)
        with as_cache_owner(self.config):
            return run([self.config.ccache, "/bin/true", "-c", self.empty_source, "-o", self.file], env) == 0

    def get(self, key: str) -> dict[str, Any] | None:
        """Returns the entry's note, and leaves its bytes in `self.file`."""
        if os.path.exists(self.file):
            os.unlink(self.file)
        if not self._run(key) or not os.path.exists(self.file):
            return None
        with open(self.file, "r+b") as file:
            end = file.seek(-LENGTH_BYTES, os.SEEK_END)
            start = file.seek(end - int.from_bytes(file.read(), "big"))
            note: dict[str, Any] = json.loads(file.read(end - start))
            file.truncate(start)
        return note

    def put(self, key: str, note: dict[str, Any], contents: str = os.devnull) -> bool:
        text = json.dumps(note).encode()
        with open(contents, "rb") as source, open(self.file, "wb") as file:
            shutil.copyfileobj(source, file)
            file.write(text + len(text).to_bytes(LENGTH_BYTES, "big"))
        hand_over(self.config, self.file)
        return self._run(key, CCACHE_RECACHE="1")
