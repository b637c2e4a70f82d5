"""An nvcc call of `wheel --rehearse`: nvcc checks the GPU code, and generates none.

The object has all host code, an empty fatbin, and a mark: a line in the section `.rehearsal` that
names the GPU targets of the original call. The mark follows the object into the wheel, where
src/binary/fatbin.cpp reads it. See docs/rehearsal.md.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from . import events
from .call import Call
from .caller import measure
from .config import Config
from .files import read_bytes, read_text, write_file
from .gpu_targets import GPU_OPTIONS
from .inputs import digest

SYNTAX_ONLY = "-fdevice-syntax-only"
# With the last five options, GPU code is the call's whole output, and the build may read it.
LEFT_ALONE = ("-E", "-M", "-MM", "-dryrun", "-lib", "-ptx", "-cubin", "-fatbin", "-optix-ir", "-ltoir")
OUTPUT_OPTIONS = ("-o", "-odir", "-c", "-dc", "-dw", "-MD", "-MMD", "-MF", "-MT", "-MP")
# gcc gets this header in every pass, and only the last one lacks __CUDACC__.
MARK_HEADER = r"""#ifndef __CUDACC__
__asm__(".pushsection .rehearsal,\"\",%progbits\n.ascii \"{lines}\"\n.popsection");
#endif
"""
LINE_MARKER = re.compile(r'^# \d+ "((?:\\.|[^"\\])*)"( [12])?.*\n', re.M)
TOOLCHAIN_FOLDERS = ("/opt/tebuild/", "/usr/")


class Rejected(Exception):
    """nvcc failed as it would in a real build."""

    def __init__(self, status: int, messages: str) -> None:
        super().__init__(messages)
        self.status, self.messages = status, messages


class Preparation(NamedTuple):
    call: Call  # the call to run in the original's place
    seconds: float  # the CPU time that checking the other GPU targets took


def cuda_sources(call: Call) -> list[str]:
    is_forced = call.last("-x") == "cu"
    return [source for source in call.sources() if is_forced or source.endswith(".cu")]


def links(call: Call) -> bool:
    return not call.has("-c", "-dc", "-dw")


def is_relocatable(call: Call) -> bool:
    return call.has("-dc") or call.last("-rdc") == "true"


def applies(call: Call, config: Config) -> bool:
    """Every other call is the same as in a real build, and shares its entry in the cache."""
    if not (config.rehearsal and call.is_nvcc and call.inputs()) or call.has(*LEFT_ALONE) or call.is_probe():
        return False
    return links(call) or bool(cuda_sources(call))


def own_code_in(text: str) -> str:
    """A digest of the source and of the project's headers that it names, as they were preprocessed."""
    pieces = LINE_MARKER.split(text)
    own: list[str] = []
    depth = 0
    for written, move, code in zip(pieces[1::3], pieces[2::3], pieces[3::3]):
        path = re.sub(r"\\(.)", r"\1", written)
        depth += {" 1": 1, " 2": -1}.get(move, 0)
        if depth <= 1 and not path.startswith(TOOLCHAIN_FOLDERS):
            own += code.split()
    return digest(own)


class Rehearser:
    def __init__(self, call: Call, config: Config, scratch: str) -> None:
        self.call, self.config, self.scratch = call, config, scratch
        self.syntax_only = [SYNTAX_ONLY] if config.nvcc_has_syntax_only else []
        self.seconds = 0.0

    def nvcc(self, call: Call, *more: str) -> str:
        """Runs nvcc, and returns its messages."""
        argv = [self.config.program(call.name), *call.words(), *more]
        log = f"{self.scratch}/rehearsal.log"
        status, cost = measure(argv, {**call.env, "TMPDIR": self.scratch}, os.devnull, log)
        self.seconds += cost.seconds
        if status != 0:
            raise Rejected(status, read_text(log))
        return read_text(log)

    def check_other_targets(self, source: str, targets: list[str]) -> None:
        """Preprocessing is cheap. The front end is not, so it skips a target whose own code it has seen."""
        bare = self.call.copy()
        bare.remove(*GPU_OPTIONS, *OUTPUT_OPTIONS)
        # Any other bare word is the value of an option, as in `--std c++17`.
        bare.remove_if(lambda option: not option.name and os.path.isfile(option.value))
        output = f"{self.scratch}/rehearsal.out"
        seen: set[str] = set()
        for target in targets:
            options = [f"-arch=compute_{target}", source, "-o", output]
            try:
                self.nvcc(bare, "-E", "-Xcompiler=-fno-canonical-system-headers", *options)
                own_code = own_code_in(read_text(output))
                if seen and own_code not in seen:
                    self.nvcc(bare, "-ptx", *self.syntax_only, *options)
            except Rejected:
                if seen:
                    events.record(self.config, "rejected", target=target)
                raise
            seen.add(own_code)

    def add_mark(self, call: Call, dry_run: str) -> None:
        prefixes = {"elf": "sm", "ptx": "compute"}
        images = re.findall(r"--image3=kind=(elf|ptx),sm=(\w+)", dry_run)
        targets = " ".join(sorted({f"{prefixes[kind]}_{number}" for kind, number in images}))
        kinds = ["relocatable" if is_relocatable(call) else "object"] if cuda_sources(call) else []
        kinds += ["link"] if links(call) else []
        toolkit = "".join(re.findall(r"-D__CUDACC_VER_MAJOR__=(\d+)", dry_run)[:1])
        lines = "".join(rf"{kind} kernels=1 cuda={toolkit} {targets}\\n" for kind in kinds)
        write_file(f"{self.scratch}/mark.h", MARK_HEADER.format(lines=lines))
        call.add(f"-Xcompiler=-include{self.scratch}/mark.h")

    def prepare(self) -> Preparation:
        call = self.call.copy()
        dry_run = self.nvcc(call, "--dryrun")  # refuses a target that this nvcc does not know
        found = set(re.findall(r"cicc\"? .* -arch compute_(\d+)([af]?) ", dry_run))
        targets = [number + suffix for number, suffix in sorted(found, key=lambda t: (-int(t[0]), t[1]))]
        # A device link needs each of its targets in each relocatable object.
        if len(targets) > 1 and not is_relocatable(call):
            for source in cuda_sources(call):
                self.check_other_targets(source, targets)
            call.remove(*GPU_OPTIONS)
            call.add(f"-gencode=arch=compute_{targets[0]},code=sm_{targets[0]}")
        call.add(*self.syntax_only)
        self.add_mark(call, dry_run)
        return Preparation(call, self.seconds)


def prepare(call: Call, config: Config, scratch: str) -> Preparation:
    """Returns the call as a rehearsal runs it. Raises Rejected if a real build would fail."""
    return Rehearser(call, config, scratch).prepare() if applies(call, config) else Preparation(call, 0)


def finish(call: Call, config: Config, output: str) -> None:
    """Corrects the mark of an object that has no kernel, which only its host code can show."""
    if not applies(call, config) or not call.compiles_one_file() or not os.path.isfile(output):
        return
    if b"__cudaRegisterFunction" not in (contents := read_bytes(output)):
        write_file(output, re.sub(rb"(object|relocatable) kernels=1", rb"\1 kernels=0", contents))
