"""Stands in for gcc, g++ and nvcc, so that a project gets the cache and the budget with no change.

    compiler.py NAME ARGS...       what the build calls: evens out the flags and asks ccache
    compiler.py --miss PATH ARGS   what ccache calls on a miss: takes a job slot, adds precompiled headers

ccache sits between the two, so neither the budget nor a precompiled header is part of its key, and
a warm build never makes the header at all.
"""

from __future__ import annotations

import fcntl
import json
import os
import sys
import time
from typing import IO, Any

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
DEPENDENCY_SWITCHES = {
    "-MD",
    "-MMD",
    "-MP",
    "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile",
}
GPU_OPTIONS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code")
SLOTS = "/opt/tebuild/cache/slots"
PRECOMPILED = "/tmp/precompiled"


def take(args: list[str], *names: str) -> list[str]:
    """Removes each `NAME VALUE` and `NAME=VALUE` from args, and returns the values."""
    kept: list[str] = []
    values = []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if kept[-1:] in (["-Xcompiler"], ["-Xptxas"], ["-Xlinker"], ["-Xfatbin"]) or name not in names:
            kept.append(word)
        else:
            values.append(value if equals else next(words, ""))
    args[:] = kept
    return values


def call(argv: list[str], env: dict[str, str] | None = None) -> int:
    status = os.waitstatus_to_exitcode(os.waitpid(os.posix_spawn(argv[0], argv, env or os.environ), 0)[1])
    return status if status >= 0 else 128 - status


def sources_in(args: list[str]) -> list[str]:
    return [word for word in args if word.endswith(SOURCE_SUFFIXES) and not word.startswith("-")]


def aim_nvcc(args: list[str], config: dict[str, Any]) -> None:
    take(args, "-ccbin", "--compiler-bindir", "-t", "--threads", "--target-directory", "-target-dir")
    if config["gencode"] and not {"--version", "-V", "--help"} & set(args):
        take(args, *GPU_OPTIONS)
        args += config["gencode"]
    args[:0] = ["-ccbin", config["programs"]["g++"], f"--target-directory={config['cuda_target']}"]


def through_cache(name: str, args: list[str], config: dict[str, Any]) -> int:
    """ccache always gets a full list of headers under one name; the build gets it under its own."""
    output = take(args, "-o", "--output-file")[-1]
    wanted = bool(DEPENDENCY_SWITCHES & set(args))
    files = take(args, "-MF", "--dependency-output")
    targets = take(args, "-MT", "-MQ", "--dependency-target-name") or [output.replace(" ", "\\ ")]
    args = [word for word in args if word not in DEPENDENCY_SWITCHES]
    listing = f"/tmp/headers-{os.getpid()}.d"
    env = {**os.environ, **config["ccache_env"], "CCACHE_COMPILERTYPE": "nvcc" if name == "nvcc" else "gcc"}
    status = call(
        [config["ccache"], config["programs"][name], *args, "-MD", "-MF", listing, "-o", output], env
    )
    if status == 0 and wanted:
        with (
            open(listing) as made,
            open(files[-1] if files else os.path.splitext(output)[0] + ".d", "w") as own,
        ):
            own.write(" ".join(targets) + ":" + made.read().partition(":")[2])
    return status


def on_call(name: str, args: list[str], config: dict[str, Any]) -> int:
    for versioned, plain in config["paths"].items():
        args = [word.replace(versioned, plain) for word in args]
    if name == "nvcc":
        aim_nvcc(args, config)
    compiles = {"-c", "-dc", "--compile", "--device-c"} & set(args) and len(sources_in(args)) == 1
    if compiles and "-o" in args and not {"-E", "-M", "-MM", "-v", "--dryrun"} & set(args):
        return through_cache(name, args, config)
    return call([config["programs"][name], *args])


def try_lock(path: str) -> IO[str] | None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    lock = open(path, "a")  # noqa: SIM115 - held until the process ends
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def wait_for_slot(jobs: int) -> IO[str]:
    """The slots lie in the cache, so rows that run side by side share one budget."""
    while True:
        for number in range(jobs):
            if slot := try_lock(f"{SLOTS}/{number}"):
                return slot
        time.sleep(0.05)


def precompiled_header(compiler: str, flags: list[str], headers: list[str]) -> str | None:
    """Made on first use. While it is being made, other files compile without it rather than wait."""
    import hashlib

    header = f"{PRECOMPILED}/{hashlib.sha256(repr([os.getcwd(), flags]).encode()).hexdigest()[:16]}.h"
    lock = None if os.path.exists(header) else try_lock(header + ".lock")
    if lock and not os.path.exists(header):
        with open(header, "w") as text:
            text.writelines(f"#include <{each}>\n" for each in headers)
        if call([compiler, *flags, "-x", "c++-header", header, "-o", header + ".tmp"]) == 0:
            os.rename(header + ".tmp", header + ".gch")
    return header if os.path.exists(header + ".gch") else None


def with_precompiled(compiler: str, args: list[str], headers: list[str]) -> list[str]:
    """Only for a file that includes all of the headers anyway, as its own list of them shows."""
    source = sources_in(args)[0]
    flags = [word for word in args if word not in ("-c", "-MD", source)]
    output, listing = take(flags, "-o")[-1], take(flags, "-MF")[-1]
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    scan = [compiler, *flags, "-M", "-MT", output, "-MF", listing, source]
    if os.waitpid(os.posix_spawn(compiler, scan, os.environ, file_actions=quiet), 0)[1] != 0:
        return args
    with open(listing) as made:
        included = made.read().split()
    if not all(any(path.endswith("/" + each) for path in included) for each in headers):
        return args
    header = precompiled_header(compiler, flags, headers)
    return ["-include", header, "-Winvalid-pch", *flags, "-c", source, "-o", output] if header else args


def on_miss(compiler: str, args: list[str], config: dict[str, Any]) -> int:
    with wait_for_slot(config["jobs"]):
        if compiler == config["programs"]["nvcc"]:
            # Otherwise the names of temporary files, with their process id, end up in the object.
            args += [f"--threads={config['nvcc_threads']}", "--objdir-as-tempdir"]
        elif config["precompile"] and "-MD" in args and not sources_in(args)[0].endswith(".c"):
            args = with_precompiled(compiler, args, config["precompile"])
        return call([compiler, *args])


def main(argv: list[str]) -> int:
    with open("/opt/tebuild/compiler.json") as file:
        config = json.load(file)
    return on_miss(argv[1], argv[2:], config) if argv[0] == "--miss" else on_call(argv[0], argv[1:], config)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
