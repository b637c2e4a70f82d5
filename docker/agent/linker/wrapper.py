"""Runs in a linker's place: wrapper.main([SETTINGS, NAME, ARGUMENT...])

It puts the shared libstdc++ first, and logs the files that the linker says it opened.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator

from .log import LinkLog

STARTUP_OBJECT = re.compile(r"/\w?crt\w+\.o$")
LIBSTDCXX = ["--push-state", "--no-whole-archive", "-Bdynamic", "-lstdc++", "--pop-state"]
# Every linker has this option, and it leaves a project's own -Map and --dependency-file alone.
# GNU ld names the members of archives only if it is given twice.
TRACE = ["--trace", "--trace"]
# A line of the trace is PATH, (ARCHIVE)MEMBER or ARCHIVE(MEMBER). Old versions of GNU ld write -lNAME (PATH).
MEMBER = re.compile(r"\((.+)\)[^()]+|(.+)\([^()]+\)")
SEARCHED = re.compile(r"\S+ \((.+)\)")
# What these options print cannot be told from the trace.
PRINTS_FILES = re.compile(r"-t|-M|--?(trace|print-map|verbose.*|cref|Map=(-|/dev/stdout))")


def with_libstdcxx_first(args: list[str]) -> list[str]:
    """libstdc++ goes right after the objects, since a framework may export copies of its newer functions."""
    objects = [i for i, word in enumerate(args) if word.endswith(".o") and not STARTUP_OBJECT.search(word)]
    if not objects or "-lstdc++" not in args or "-static" in args:
        return args
    if args[args.index("-lstdc++") - 1] == "-Bstatic":  # the project asked for -static-libstdc++
        return args
    return args[: objects[-1] + 1] + LIBSTDCXX + args[objects[-1] + 1 :]


def with_response_files_read(args: list[str]) -> Iterator[str]:
    for word in args:
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], errors="surrogateescape") as file:
                yield from with_response_files_read(shlex.split(file.read()))
        else:
            yield word


def values_of(words: list[str], *options: str) -> Iterator[str]:
    for before, word in zip(["", *words], words):
        if before in options:
            yield word
        elif "=" in word and word.partition("=")[0] in options:
            yield word.partition("=")[2]


def read_trace(lines: list[str]) -> tuple[list[str], set[str], list[str]]:
    """Returns the files that were opened, the archives that gave a member, and the lines of other kinds."""
    files, archives, others = [], set(), []
    for line in lines:
        text = line.removeprefix("trace: ")  # mold's
        searched, member = SEARCHED.fullmatch(text), MEMBER.fullmatch(text)
        if os.path.isfile(text):
            files.append(text)
        elif searched and os.path.isfile(searched[1]):
            files.append(searched[1])
        elif member and os.path.isfile(member[1] or member[2]):
            archives.add(os.path.abspath(member[1] or member[2]))
        elif not text.endswith(".o"):  # link-time optimisation has deleted its objects by now
            others.append(line)
    return files, archives, others


def link_and_log(argv: list[str], log: LinkLog, originals: dict[str, str]) -> int:
    # make's jobserver reaches link-time optimisation through inherited descriptors.
    done = subprocess.run([argv[0], *TRACE, *argv[1:]], stdout=subprocess.PIPE, close_fds=False)
    lines = os.fsdecode(done.stdout).splitlines()
    files, archives, others = read_trace(lines)
    words = list(with_response_files_read(argv[1:]))
    shown = lines if any(map(PRINTS_FILES.fullmatch, words)) else others
    sys.stdout.buffer.writelines(os.fsencode(line + "\n") for line in shown)
    if done.returncode == 0 and files:
        paths = [*values_of(words, "-rpath-link", "--rpath-link"), os.environ.get("LD_LIBRARY_PATH", "")]
        folders = [os.path.abspath(folder) for path in paths for folder in path.split(":") if folder]
        output = ["a.out", *values_of(words, "-o", "--output")][-1]
        log.add(output, files, sorted(originals.get(each, each) for each in archives), folders)
    return done.returncode


def linker_of(compiler: str, name: str) -> str:
    """The one that a compiler other than the row's would have run. gcc passes its -B on as COMPILER_PATH."""
    env = {key: value for key, value in os.environ.items() if key != "COMPILER_PATH"}
    return subprocess.check_output([compiler, f"-print-prog-name={name}"], env=env, text=True).strip()


def main(argv: list[str]) -> int:
    with open(argv[0]) as file:
        settings = json.load(file)
    if compiler := os.environ.pop("TEBUILD_LINKING_FOR", ""):
        settings |= {"linkers": {argv[1]: [linker_of(compiler, argv[1])]}, "libstdcxx_first": False}
    # A project may bring a linker of its own, and put it on PATH only while it builds.
    linker = next(filter(None, map(shutil.which, settings["linkers"][argv[1]])), "")
    if not linker:
        print(f"cannot find {argv[1]}: add its package to `system_packages`", file=sys.stderr)
        return 1
    command = [linker, *(with_libstdcxx_first(argv[2:]) if settings["libstdcxx_first"] else argv[2:])]
    if not settings["log"]:
        os.execv(linker, command)
    status = link_and_log(command, LinkLog(*settings["log"]), settings["originals"])
    return status if status >= 0 else 128 - status
