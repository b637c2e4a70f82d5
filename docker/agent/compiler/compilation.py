"""Runs the real compiler on one file, and has it list what it reads."""

from __future__ import annotations

import os
import shutil
import time
from typing import NamedTuple

from . import depfile, precompiled, rehearsal
from .call import Call
from .config import Config
from .process import Cost, measure, read_text, write_file
from .slots import Slot

# Specs reach every gcc that nvcc starts, and unlike -Wa they leave no trace in an object for LTO.
# Without canonical paths, each listed path is a folder of the search path and the name that was written.
LISTING_SPECS = """*cpp:
+ -fno-canonical-system-headers %{{!E:-fpch-deps -MD {scratch}/gcc.d}}

*asm:
+ --MD {scratch}/as.d

"""


class Compilation(NamedTuple):
    status: int
    started: float
    stdout: str
    stderr: str
    headers: list[str]  # the source is among them
    embedded: list[str]  # the files that .incbin and .include read
    cost: Cost


def compile_file(call: Call, output: str, config: Config, scratch: str, slot: Slot) -> Compilation:
    """`call` names no output and no dependency file."""
    started = time.time()
    try:
        prepared = rehearsal.prepare(call, config, scratch)
    except rehearsal.Rejected as rejected:
        return Compilation(rejected.status, started, "", rejected.messages, [], [], Cost(0, 0))
    specs = f"-specs={scratch}/listing.specs"
    write_file(f"{scratch}/listing.specs", LISTING_SPECS.format(scratch=scratch))
    header, scanned = precompiled.prepare(call, config, scratch, [specs])
    flags = ["-include", header, "-Winvalid-pch"] if header else []
    made = output
    if call.is_nvcc:
        # The names of nvcc's temporary files end up in the object, so they must be the same every time.
        made = f"{scratch}/objects/{os.path.basename(output)}"
        os.mkdir(os.path.dirname(made))
        more = [f"--threads={config.nvcc_threads}", "-MD", "-MF", f"{scratch}/nvcc.d", "-Xcompiler", specs]
        more += [] if call.has("-objtemp") else ["-objtemp"]
    else:
        more = [specs]
    stdout, stderr = f"{scratch}/stdout", f"{scratch}/stderr"
    argv = [config.programs[call.name], *flags, *prepared.call.words(), *more, "-o", made]
    state = precompiled.take_turn(header, slot, config)
    status, cost = measure(argv, {**prepared.call.env, "TMPDIR": scratch}, stdout, stderr)
    cost = cost._replace(seconds=round(cost.seconds + prepared.seconds, 3), precompiled=state)
    if status == 0 and made != output:
        rehearsal.finish(call, config, made)
        shutil.move(made, output)

    def listed(*names: str) -> list[str]:
        lists = [depfile.read(path) for name in names if os.path.exists(path := f"{scratch}/{name}")]
        ours = (scratch, precompiled.folder(config))
        return [path for each in lists for path in each if not path.startswith(ours)]

    headers = list(dict.fromkeys(listed("gcc.d", "nvcc.d") + scanned + prepared.headers))
    # The assembler also lists the name in its .file directive, which need not exist.
    embedded = list(filter(os.path.isfile, listed("as.d")))
    return Compilation(status, started, read_text(stdout), read_text(stderr), headers, embedded, cost)
