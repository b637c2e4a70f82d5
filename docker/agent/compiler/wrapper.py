"""The wrapper's entry point, which runs in a compiler's place: wrapper.main([CONFIG, NAME, ARGUMENT...])"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator

from . import depfile, events, gpu_targets, rehearsal, slicing, stand_ins
from .cache import Cache
from .call import Call
from .compilation import Compilation, compile_file
from .config import Config
from .discovery import refuse_uncacheable
from .host_commands import Uncacheable
from .inputs import digest
from .locks import lock
from .process import Cost, measure, read_text
from .share import Share, compile_name, is_trial, read_share, source_name
from .slots import Slot

MISSING_HEADER = ": No such file or directory"


def read_call(name: str, words: list[str], config: Config) -> Call:
    """Returns the call as tebuild wants it: with the row's host compiler, GPUs and budget."""
    for versioned, plain in config.paths.items():
        words = [word.replace(versioned, plain) for word in words]
    call = Call(name, words, os.environ)
    if call.is_nvcc:
        call.remove("-ccbin", "-t", "-target-dir")
        if config.strip:
            call.remove("-lineinfo")  # no tool can strip it from a linked library's GPU code
        change = gpu_targets.apply(call, config.sm, config.ptx, config.force_gencode)
        call.add("-ccbin", config.programs["g++"], f"--target-directory={config.cuda_target}")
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
    folder = f"{config.state}/scratch/{digest(call.words())[:16]}"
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
            compiler=call.name,
            started=started,
            ended=time.time(),
            waited=started - arrived,
            seconds=cost.seconds / len(call.sources()),
            peak_memory=cost.peak_memory,
            precompiled=cost.precompiled,
            size=os.path.getsize(call.output()) if is_one and os.path.isfile(call.output()) else 0,
            **how,
        )


def compile_and_store(call: Call, cache: Cache, scratch: str, slot: Slot) -> tuple[Compilation, str]:
    """Returns the compilation, and why its object is not in the cache, if it is not."""
    with slot:
        made = compile_file(call, cache.output, slot.config, scratch, slot)
        try:
            if any(map(stand_ins.name_of, made.embedded)):
                raise Uncacheable("it embeds a stand-in")
            if made.status == 0:
                cache.add(made)
        except Uncacheable as reason:
            return made, str(reason)
    return made, ""


def run_cached(call: Call, config: Config, rank: int) -> int:
    arrived = time.time()
    bare = call.copy()
    bare.remove("-o", *depfile.OPTIONS)
    with scratch_folder(bare, config) as scratch:
        cache = Cache(bare, call.output(), config, scratch)
        hit = cache.fetch()
        made, uncached = (hit, "") if hit else compile_and_store(bare, cache, scratch, Slot(config, rank))
    sys.stdout.buffer.write(os.fsencode(made.stdout))
    sys.stderr.buffer.write(os.fsencode(made.stderr))
    if made.status == 0:
        depfile.write_if_asked(call, made.headers)
        how = {"hit": bool(hit), "uncached": uncached, "miss": "" if uncached else cache.miss}
        started = made.started or arrived
        report_compile(call, config, arrived, started, made.cost, headers=len(made.headers), **how)
    elif not is_trial(call):
        events.record(config, "failed", missing_header=MISSING_HEADER in made.stderr)
    return made.status


def run_uncached(call: Call, config: Config, reason: str) -> int:
    arrived = time.time()
    if call.is_nvcc:
        call.add(f"--threads={config.nvcc_threads}")
    with Slot(config):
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
            sys.stderr.buffer.write(os.fsencode(rejected.messages))
            return rejected.status, Cost(0, 0)
        status, cost = measure([config.programs[call.name], *prepared.call.words()], prepared.call.env)
    if status == 0 and call.compiles_one_file():
        rehearsal.finish(call, config, call.output())
    return status, cost._replace(seconds=cost.seconds + prepared.seconds)


def run_compiler(call: Call, config: Config) -> tuple[int, Cost]:
    if rehearsal.applies(call, config):
        return run_rehearsed(call, config)
    argv = [config.programs[call.name], *call.words()]
    if not can_fix_temporary_names(call):
        return measure(argv, call.env)
    with scratch_folder(call, config) as scratch:
        return measure([*argv, "--keep", "--keep-dir", scratch], call.env)


def why_uncacheable(call: Call) -> str:
    if not call.compiles_one_file():
        return "the call does not turn one source into one object"
    try:
        refuse_uncacheable(call.host_options())
    except Uncacheable as reason:
        return str(reason)
    if not call.has_plain_output() or os.path.islink(call.output()):
        return f"its output is {call.output()}"
    variables = [name for name in ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES") if name in call.env]
    return f"{variables[0]} is set" if variables else ""


def carry_out(call: Call, config: Config, rank: int = 0) -> int:
    # Probes are short, and come one after another: each would wait for another build's long compile.
    if not call.generates_code() or call.is_probe():
        return run_compiler(call, config)[0]
    report_native_cpu(call, config)
    if rehearsal.applies(call, config) and call.compiles_one_file():
        events.record(config, "rehearsed", output=os.path.abspath(call.output()))
    reason = why_uncacheable(call)
    return run_uncached(call, config, reason) if reason else run_cached(call, config, rank)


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
    if call.is_probe():
        slicing.make_inputs_real(call, share, config)
    elif call.compiles_one_file():
        if slicing.defer_compile(call, argv, not why_uncacheable(call), share, config):
            return 0
        return carry_out(call, config, share.rank(call))
    elif stand_ins.among_inputs(call, share):
        return stand_ins.link(call, argv, share, config)
    return carry_out(call, config)


def main(argv: list[str]) -> int:
    config = Config(**json.loads(read_text(argv[0])))
    if share := read_share(config):
        return run_in_slice(argv[1:], share, config)
    return carry_out(read_call(argv[1], argv[2:], config), config)
