"""Wraps ld: puts the shared libstdc++ first, and notes the static libraries of each linked file.

linker.py SETTINGS ARGS...
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable

STARTUP_OBJECT = re.compile(r"/\w?crt\w+\.o$")
LIBSTDCXX = ["--push-state", "--no-whole-archive", "-Bdynamic", "-lstdc++", "--pop-state"]


def with_libstdcxx_first(args: list[str]) -> list[str]:
    """libstdc++ goes right after the objects, since a framework may export copies of its newer functions."""
    objects = [i for i, word in enumerate(args) if word.endswith(".o") and not STARTUP_OBJECT.search(word)]
    if not objects or "-lstdc++" not in args or "-static" in args:
        return args
    if args[args.index("-lstdc++") - 1] == "-Bstatic":  # the project asked for -static-libstdc++
        return args
    return args[: objects[-1] + 1] + LIBSTDCXX + args[objects[-1] + 1 :]


def read_map(lines: Iterable[str]) -> tuple[str, set[str]]:
    """Returns the file that was linked, and the archives of which it has a member."""
    output = ""
    archives = set()
    for line in lines:
        if line.startswith("OUTPUT("):
            output = line[len("OUTPUT(") :].rpartition(" ")[0]
        elif member := re.match(r"(\S+\.a)\(", line):
            archives.add(os.path.abspath(member[1]))
    return output, archives


def main(settings_file: str, *given: str) -> int:
    with open(settings_file) as file:
        settings = json.load(file)
    args = with_libstdcxx_first(list(given)) if settings["libstdcxx_first"] else list(given)
    with tempfile.NamedTemporaryFile("r", errors="replace") as link_map:
        # A -Map of the project's own comes later, and wins.
        status = subprocess.call([settings["linker"], f"-Map={link_map.name}", *args])
        output, archives = read_map(link_map)
    if status == 0 and output:
        originals = sorted(settings["originals"].get(archive, archive) for archive in archives)
        with open(settings["log"], "a") as log:
            log.write(json.dumps([output, originals]) + "\n")
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
