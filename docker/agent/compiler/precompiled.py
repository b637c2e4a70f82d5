"""The headers of the release file's `precompile`, for the C++ files that include all of them anyway."""

from __future__ import annotations

import os

from . import depfile
from .call import Call
from .config import Config
from .inputs import digest
from .locks import lock
from .process import run, write_text


def folder(config: Config) -> str:
    return f"{config.state}/precompiled"


def header_for(call: Call, config: Config, listing_flags: list[str]) -> str:
    """Compiled on first use. Meanwhile other files read it as text, which gives the same object."""
    flags = call.copy()
    flags.remove("", "-c", "-x")
    header = f"{folder(config)}/{digest([os.getcwd(), flags.words(), flags.option_texts])[:16]}.h"
    with lock(header + ".lock"):
        if os.path.exists(header):
            return header
        write_text(header, "".join(f"#include <{each}>\n" for each in config.precompile))
    argv = [config.programs[call.name], *flags.words(), *listing_flags, "-x", "c++-header", header]
    # To write the header, gcc sorts a table of all its objects, which is faster in huge pages.
    if run([*argv, "-o", header + ".tmp"], {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **call.env}) == 0:
        os.rename(header + ".tmp", header + ".gch")
    return header


def prepare(
    call: Call, config: Config, scratch: str, listing_flags: list[str]
) -> tuple[list[str], list[str]]:
    """Returns the flags that bring the headers in, if any, and the files that decided it."""
    if call.is_nvcc or call.sources()[0].endswith(".c") or call.makes_precompiled_header():
        return [], []
    listing = f"{scratch}/scan.d"
    argv = [config.programs[call.name], *call.words(), "-fno-canonical-system-headers", "-M", "-MF", listing]
    if run(argv, call.env, stderr=os.devnull) != 0:
        return [], []
    included = depfile.read(listing)
    if not all(any(path.endswith("/" + each) for path in included) for each in config.precompile):
        return [], included
    return ["-include", header_for(call, config, listing_flags), "-Winvalid-pch"], included


def state(flags: list[str]) -> str:
    """For a compile that starts now, with the flags from `prepare`."""
    if not flags:
        return ""
    return "ready" if os.path.exists(flags[1] + ".gch") else "pending"
