"""The headers of the release file's `precompile`, for the C++ files that include all of them anyway."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from .call import Call
from .caller import run
from .config import Config
from .files import read_text, write_file
from .inputs import digest
from .locks import lock
from .observation import Log, observed
from .slots import Slot

# Collecting garbage walks all of the precompiled header. With this, most files end before the first time.
COLLECT_LATER = "--param=ggc-min-expand=200"


def command_and_header(call: Call, config: Config) -> tuple[list[str], str]:
    """Calls with the same options share one header."""
    flags = call.copy()
    flags.remove("", "-c", "-x")
    command = [config.program(call.name), *flags.words()]
    return command, f"{config.state}/precompiled/{digest([os.getcwd(), command, flags.option_texts])[:16]}.h"


def header_for(call: Call, env: Mapping[str, str], config: Config) -> str:
    """Returns a header that is compiled on first use. Until then it is read as text, to the same effect."""
    command, header = command_and_header(call, config)
    with lock(header + ".lock"):
        if os.path.exists(header):
            return header
        write_file(header, "".join(f"#include <{each}>\n" for each in config.precompile))
        compiling = lock(header + ".compiling")
    # To write the header, gcc sorts a table of all its objects, which is faster in huge pages.
    env = observed({"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **env}, header + ".log", config)
    with compiling:
        if run([*command, "-x", "c++-header", header, "-o", header + ".tmp"], env) == 0:
            os.rename(header + ".tmp", header + ".gch")
    return header


def lists_all(call: Call, options: list[str], pattern: str, config: Config, scratch: str) -> bool:
    """Whether the preprocessor's output has each header of `precompile`, in place of the pattern's {}."""
    listing = f"{scratch}/included"
    if run([config.program(call.name), *options, *call.words()], call.env, stdout=listing, stderr=os.devnull):
        return False
    text = read_text(listing)
    return all(re.search(pattern.format(re.escape(each)), text) for each in config.precompile)


def includes_all(call: Call, config: Config, scratch: str) -> bool:
    """Beside a finished header, the preprocessor shows a file's own directives in a fraction of the time."""
    _, header = command_and_header(call, config)
    directives = ["-E", "-dI", "-fpch-preprocess", "-include", header]
    own_directive = r'\n#include [<"]{}[>"]'
    # gcc reads a header that it cannot use as text, and then shows that header's directives too.
    if (
        os.path.exists(header + ".gch")
        and lists_all(call, directives, own_directive, config, scratch)
        and "#pragma GCC pch_preprocess" in read_text(f"{scratch}/included")
    ):
        return True
    return lists_all(call, ["-M"], r"[/ ]{}\s", config, scratch)


def prepare(call: Call, unobserved_env: Mapping[str, str], config: Config, scratch: str) -> str:
    """Returns the header that includes those of `precompile`, or nothing if the file lacks one of them."""
    is_cpp = call.name in ("gcc", "g++") and not call.sources()[0].endswith(".c")
    if not config.precompile or not is_cpp or call.makes_precompiled_header():
        return ""
    return header_for(call, unobserved_env, config) if includes_all(call, config, scratch) else ""


def options_for(header: str) -> list[str]:
    return ["-include", header, "-Winvalid-pch", COLLECT_LATER] if header else []


def logs_of(header: str) -> list[Log]:
    """What the header's compile read is an input of each file that may have used its result."""
    is_ready = header and os.path.exists(header + ".gch")
    return [Log(header + ".log", os.stat(header).st_ctime)] if is_ready else []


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
