"""What the wrapper does with a call: which compiler it is for, and whether the cache or a slot comes in."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import time
from collections.abc import Iterator

from . import (
    caller,
    depfile,
    events,
    gpu_steps,
    gpu_targets,
    memory,
    rehearsal,
    slicing,
    stand_ins,
    version_macros,
)
from .cacheable import why_uncacheable
from .call import Call
from .caller import Cost, measure
from .compilation import CachedCompile, Compilation
from .config import Config
from .inputs import digest
from .locks import lock
from .observation import contains
from .share import Share, compile_name, is_trial, look_up, read_share, source_name
from .slots import Demand, Slot

MISSING_HEADER = re.compile(r": No such file or directory|' file not found")


def read_call(name: str, words: list[str], config: Config) -> Call:
    """Returns the call as tebuild wants it: with the row's host compiler, GPUs and budget."""
    for versioned, plain in config.paths.items():
        words = [word.replace(versioned, plain) for word in words]
    call = Call(name, words, caller.environment)
    if call.is_nvcc:
        call.remove("-ccbin", "-t", "-target-dir")
        if config.strip:
            call.remove("-lineinfo")  # no tool can strip it from a linked library's GPU code
        if call.generates_code() and not call.is_probe() and not is_trial(call):
            named = {option: " ".join(call.values(option)) for option in gpu_targets.GPU_OPTIONS}
            events.record(config, "nvcc", sources=[*map(source_name, call.sources())], gpus=named)
        change = gpu_targets.apply(call, config.sm, config.ptx, config.force_gencode)
        call.add("-ccbin", config.programs["g++"])
        if name == "nvcc":
            call.add(f"--target-directory={config.cuda_target}")
        if change and call.generates_code() and not call.is_probe():
            events.record(config, "gpu-targets", sources=call.sources(), change=change)
    return call


def report_native_cpu(call: Call, config: Config) -> None:
    """-mtune=native only orders instructions that every CPU has."""
    last = {option.name: option.value for option in call.host_options()}
    for name in ("-march", "-mcpu"):
        if last.get(name, "").startswith("native"):
            sources = [source_name(source) for source in call.sources()]
            events.record(config, "native-cpu", sources=sources, option=f"{name}=native")


@contextlib.contextmanager
def scratch_folder(call: Call, config: Config) -> Iterator[str]:
    """The same call always gets the same folder, since nvcc can write its name into debug data."""
    folder = f"{config.state}/scratch/{digest(version_macros.without_values(call).words())[:16]}"
    with lock(folder + ".lock"):
        shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def report_compile(
    call: Call, config: Config, arrived: float, started: float, cost: Cost, **how: object
) -> None:
    """The files of one call share its cost equally."""
    is_one = call.compiles_one_file()
    for source in call.sources():
        events.record(
            config,
            "compiled",
            name=compile_name(call) if is_one else source_name(source),
            source=source_name(source),
            compiler=os.path.basename(call.name),
            started=started,
            ended=time.time(),
            waited=started - arrived,
            seconds=cost.seconds / len(call.sources()),
            peak_memory=cost.peak_memory,
            memory_levels=cost.memory_levels,
            precompiled=cost.precompiled,
            gpu_targets=gpu_targets.count_targets(call),
            size=os.path.getsize(call.output()) if is_one and os.path.isfile(call.output()) else 0,
            **how,
        )


def compile_again_alone(bare: Call, output: str, config: Config) -> Compilation:
    events.record(config, "out-of-memory", source=source_name(bare.sources()[0]))
    with scratch_folder(bare, config) as scratch:
        made = CachedCompile(bare, output, config, scratch).compile(
            Slot(config, memory.whole_machine(config))
        )
    memory.learn_peak(made.cost.peak_memory, config)
    return made


def run_cached(call: Call, config: Config, rank: int, slots: int) -> int:
    arrived = time.time()
    bare = call.copy()
    bare.remove("-o", *depfile.OPTIONS)
    demand = Demand()
    with scratch_folder(bare, config) as scratch:
        work = CachedCompile(bare, call.output(), config, scratch)
        hit = work.fetch()
        made = hit or work.compile(Slot(config, demand := memory.demand_of(call, config, rank, slots)))
    if memory.ran_out(made.status, made.stderr) and (config.jobs > 1 or demand.threads > 1):
        made = compile_again_alone(bare, call.output(), config)
    caller.write(caller.STDOUT, made.stdout)
    caller.write(caller.STDERR, made.stderr)
    if made.status == 0:
        depfile.write_if_asked(call, made.files)
        how = {
            "hit": bool(hit),
            "uncached": made.uncached,
            "miss": "" if hit or made.uncached else work.cache.miss,
            "reads_python": any(path.endswith("/pyconfig.h") for path in made.files),
        }
        report_compile(
            call, config, arrived, made.started or arrived, made.cost, headers=len(made.files), **how
        )
    elif not is_trial(call):
        events.record(config, "failed", missing_header=bool(MISSING_HEADER.search(made.stderr)))
    return made.status


def run_uncached(call: Call, config: Config, reason: str) -> int:
    arrived = time.time()
    demand = memory.demand_of(call, config)
    if call.is_nvcc:
        call.add(f"--threads={demand.threads}")
    with Slot(config, demand._replace(levels=demand.levels[-1:])):  # nothing watches it grow
        started = time.time()
        status, cost = run_compiler(call, config)
    if status == 0:
        report_compile(call, config, arrived, started, cost, hit=False, uncached=reason, miss="")
    elif not stand_ins.is_link(call) and not is_trial(call):
        events.record(config, "failed", missing_header=True)  # its messages were not kept, so one may be
    return status


def can_fix_temporary_names(call: Call) -> bool:
    """nvcc's temporary files have its process id in their names, which end up in what it makes."""
    stems = [os.path.splitext(os.path.basename(each))[0] for each in call.sources()]
    own_choice = call.has("-objtemp", "-keep", "-keep-dir", "-save-temps", "-clean", "-E", "-M", "-MM")
    return call.is_nvcc and call.has("-o") and not own_choice and len(set(stems)) == len(stems)


def run_rehearsed(call: Call, config: Config) -> tuple[int, Cost]:
    with scratch_folder(call, config) as scratch:
        try:
            prepared = rehearsal.prepare(call, config, scratch)
        except rehearsal.Rejected as rejected:
            caller.write(caller.STDERR, rejected.messages)
            return rejected.status, Cost(0, 0)
        status, cost = measure([config.program(call.name), *prepared.call.words()], prepared.call.env)
    if status == 0 and call.compiles_one_file():
        rehearsal.finish(call, config, call.output())
    return status, cost._replace(seconds=cost.seconds + prepared.seconds)


def run_compiler(call: Call, config: Config) -> tuple[int, Cost]:
    if rehearsal.applies(call, config):
        return run_rehearsed(call, config)
    argv = [config.program(call.name), *call.words()]
    is_link = call.has("-o") and stand_ins.is_link(call)
    if config.linkers and call.name not in config.programs and not call.is_nvcc and is_link:
        return measure([*argv, f"-B{config.linkers}"], {**call.env, "TEBUILD_LINKING_FOR": argv[0]})
    if not can_fix_temporary_names(call):
        return measure(argv, call.env)
    with scratch_folder(call, config) as scratch:
        return measure([*argv, "--keep", "--keep-dir", scratch], call.env)


def carry_out(call: Call, config: Config, rank: int = 0, slots: int = 1) -> int:
    # Probes are short, and come one after another: each would wait for another build's long compile.
    if not call.generates_code() or call.is_probe():
        return run_compiler(call, config)[0]
    report_native_cpu(call, config)
    events.record(config, "started", source=os.path.abspath(call.sources()[0]))
    if rehearsal.applies(call, config) and call.compiles_one_file():
        events.record(config, "rehearsed", output=os.path.abspath(call.output()))
    reason = why_uncacheable(call)
    return run_uncached(call, config, reason) if reason else run_cached(call, config, rank, slots)


def run_in_slice(argv: list[str], share: Share, config: Config) -> int:
    if argv[0] == stand_ins.MAKE_REAL_AND_RUN:
        slicing.run_real_program(argv[1], argv[2:], share, config)
    if argv[0] == stand_ins.FOR_REAL:
        call = read_call(argv[2], argv[3:], config)
        call.remove("-o", *depfile.OPTIONS)
        call.add("-o", argv[1])
        slicing.make_inputs_real(call, share, config)
        return carry_out(call, config)
    call = read_call(argv[0], argv[1:], config)
    # In a cross build, another compiler may be for the build's own arch, which stand-ins are not.
    if call.is_probe() or (share.emulator and call.name not in config.programs):
        slicing.make_inputs_real(call, share, config)
    elif call.compiles_one_file():
        if slicing.defer_compile(call, argv, not why_uncacheable(call), share, config):
            return 0
        return carry_out(call, config, share.rank(call), look_up(share.threads, call) or 1)
    elif stand_ins.among_inputs(call, share):
        return stand_ins.link(call, argv, share, config)
    return carry_out(call, config)


def compiler_of(program: str, started_as: str, config: Config) -> str:
    """Returns gcc, g++ or nvcc for one of the row's own compilers under any name, and else a path.

    `program` is such a word, or the real path of a compiler that was diverted. clang reads the name that
    it was started by, and nvcc does not.
    """
    if program in config.programs or program in config.aliases:
        return config.aliases.get(program, program)
    return program if os.path.basename(program) == "nvcc" else os.path.join(os.getcwd(), started_as)


@functools.cache
def is_compiler(program: str) -> bool:
    """A project's own tool may be named like one, as gen-cc is. Every driver of gcc has this variable."""
    name = os.path.basename(program)
    return name == "nvcc" or "clang" in name or contains(program, "COLLECT_GCC")


def report_failed_call(argv: list[str], config: Config) -> None:
    """Reports it as the project wrote it, for a shell's history, unless it only tried something out."""
    call = Call(argv[0], argv[1:], caller.environment)
    is_work = not is_trial(call) if call.generates_code() else call.has("-o") and stand_ins.is_link(call)
    if is_work and not call.is_probe():
        events.record(config, "call-failed", command=argv, folder=os.getcwd())


def main(argv: list[str], config: Config) -> int:
    """`argv` is PROGRAM STARTED_AS ARGUMENT..., or a request of gpu_steps.py or stand_ins.py."""
    if argv[0] == gpu_steps.REQUEST:
        return gpu_steps.carry_out(argv[1:], config)
    if argv[0] not in (stand_ins.MAKE_REAL_AND_RUN, stand_ins.FOR_REAL):
        is_plain = argv[0] == config.programs.get("nvcc") or caller.UNWRAPPED in caller.environment
        if argv[0] not in config.programs and argv[0] not in config.aliases and not is_compiler(argv[0]):
            return caller.run([os.path.join(os.getcwd(), argv[1]), *argv[2:]], caller.environment)
        argv = [compiler_of(argv[0], argv[1], config), *argv[2:]]
        if is_plain:
            return caller.run([config.program(argv[0]), *argv[1:]], caller.environment)
    share = read_share(config)
    status = (
        run_in_slice(argv, share, config)
        if share
        else carry_out(read_call(argv[0], argv[1:], config), config)
    )
    if status != 0 and argv[0] not in (stand_ins.MAKE_REAL_AND_RUN, stand_ins.FOR_REAL):
        report_failed_call(argv, config)
    return status
