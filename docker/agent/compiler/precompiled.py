"""The headers of the release file's `precompile`, for the C++ files that include all of them anyway."""

from __future__ import annotations

import os

from . import depfile
from .call import Call
from .config import Config
from .inputs import digest
from .locks import lock
from .process import run, write_file
from .slots import Slot


def folder(config: Config) -> str:
    return f"{config.state}/precompiled"


def header_for(call: Call, config: Config, listing_flags: list[str]) -> str:
    """Returns a header that is compiled on first use. Until then it is read as text, to the same effect."""
    flags = call.copy()
    flags.remove("", "-c", "-x")
    header = f"{folder(config)}/{digest([os.getcwd(), flags.words(), flags.option_texts])[:16]}.h"
    with lock(header + ".lock"):
        if os.path.exists(header):
            return header
        write_file(header, "".join(f"#include <{each}>\n" for each in config.precompile))
        compiling = lock(header + ".compiling")
    argv = [config.programs[call.name], *flags.words(), *listing_flags, "-x", "c++-header", header]
    # To write the header, gcc sorts a table of all its objects, which is faster in huge pages.
    env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **call.env}
    with compiling:
        if run([*argv, "-o", header + ".tmp"], env) == 0:
            os.rename(header + ".tmp", header + ".gch")
    return header


def prepare(call: Call, config: Config, scratch: str, listing_flags: list[str]) -> tuple[str, list[str]]:
    """Returns the header that includes those of `precompile`, if any, and the files that decided it."""
    is_cpp = not call.is_nvcc and not call.sources()[0].endswith(".c")
    if not config.precompile or not is_cpp or call.makes_precompiled_header():
        return "", []
    listing = f"{scratch}/scan.d"
    argv = [config.programs[call.name], *call.words(), "-fno-canonical-system-headers", "-M", "-MF", listing]
    if run(argv, call.env, stderr=os.devnull) != 0:
        return "", []
    included = depfile.read(listing)
    if not all(any(f"/{path}".endswith(f"/{each}") for path in included) for each in config.precompile):
        return "", included
    return header_for(call, config, listing_flags), included


def may_read_as_text(header: str, config: Config) -> bool:
    """As many files may read the header as text as there are slots that its compile leaves free."""
    with lock(header + ".readers") as readers:
        readers.write("x")
        readers.flush()
        return os.path.getsize(readers.name) < config.jobs


def take_turn(header: str, slot: Slot, config: Config) -> str:
    """Returns the state of the header once the compile may start.

    Text costs every file the same extra time, so in a slice the longest files fill the wait, and others rest.
    """
    if not header:
        return ""
    if slot.rank and not os.path.exists(header + ".gch"):
        slot.give_way()
        if not may_read_as_text(header, config):
            slot.give_way(until_unlocked=header + ".compiling")
    return "ready" if os.path.exists(header + ".gch") else "pending"
