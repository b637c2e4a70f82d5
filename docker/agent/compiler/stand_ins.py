"""A slice makes a stand-in in place of another slice's object, and of whatever is linked from one.

A stand-in is a real ELF file, so that ar, strip and `cmake --install` take it. A note in it names the
call that it stands for, so it can be made real when the build needs that.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from . import caller
from .call import Call
from .caller import run
from .config import Config
from .files import read_bytes, read_text, write_file
from .locks import lock
from .share import Share

SIGNATURE = "tebuild-placeholder:"  # fixed, since a mounted build folder outlives a version of tebuild
NAME_LENGTH = 32
SIGNED_NAME = re.compile(f"{SIGNATURE}([0-9a-f]{{{NAME_LENGTH}}})".encode())
THIN_ARCHIVE = b"!<thin>\n"
# The wrapper takes these two in place of a compiler's name.
MAKE_REAL_AND_RUN = "--make-real-and-run"  # PROGRAM ARGV...
FOR_REAL = "--for-real"  # OUTPUT COMPILER ARGUMENT...

# No linker or strip drops a note.
NOTE = rf"""__asm__(
  ".pushsection .note.tebuild,\"a\",%note\n.balign 4\n.long 8, {len(SIGNATURE) + NAME_LENGTH}, 1\n"
  ".asciz \"tebuild\"\n.ascii \"{SIGNATURE}{"x" * NAME_LENGTH}\"\n.popsection");
"""
PROGRAM = """#include <stdlib.h>
#include <unistd.h>
int main(int count, char** words) {{
  char* first[] = {{{command}, realpath("/proc/self/exe", 0)}};
  int size = sizeof first / sizeof *first;
  char** all = calloc(size + count + 1, sizeof *all);
  for (int i = 0; i < size + count; ++i) all[i] = i < size ? first[i] : words[i - size];
  execv(all[0], all);
  return 127;
}}
"""
# A build system looks for what these options leave in the file, or beside it.
KEPT_LINKER_VALUES = re.compile(r"--?(soname|h|rpath|R|Map|dependency-file)")
KEPT_LINKER_SWITCHES = re.compile(r"--?(enable|disable)-new-dtags")


class DeferredCall(NamedTuple):
    """The call that a stand-in stands for, as the build made it."""

    argv: list[str]
    env: dict[str, str]
    folder: str
    option_files: dict[str, str]  # their texts, since ninja removes its response files
    output: str


def folder(config: Config) -> str:
    return f"{config.state}/stand-ins"


def names_in(file: IO[bytes]) -> Iterator[str]:
    tail = b""
    while piece := file.read(1 << 20):
        yield from (name.decode() for name in SIGNED_NAME.findall(tail + piece))
        tail = piece[-(len(SIGNATURE) + NAME_LENGTH - 1) :]


def name_of(path: str) -> str:
    """The name of the first stand-in in a file, or nothing."""
    try:
        with open(path, "rb") as file:
            return next(names_in(file), "")
    except OSError:
        return ""


def thin_members(path: str) -> list[str]:
    """A thin archive, such as Meson makes, has only the paths of its members."""
    with open(path, "rb") as file:
        if file.read(len(THIN_ARCHIVE)) != THIN_ARCHIVE:
            return []
        names = re.search(rb"// {46}(\d+) *`\n(.*)", file.read(), re.S)
    listed = names[2][: int(names[1])].split(b"/\n")[:-1] if names else []
    return [os.path.join(os.path.dirname(path), os.fsdecode(name)) for name in listed]


def linker_words(call: Call) -> list[str]:
    words: list[str] = []
    for option in call.options:
        if option.name == "-Xlinker":
            words += re.split("[, ]", option.value) if call.is_nvcc else [option.value]
        elif option.name == "-Xcompiler" or option.name.startswith("-Wl,"):
            passed = option.value.replace("\\,", ",").split() if call.is_nvcc else option.words
            words += [word for each in passed if each.startswith("-Wl,") for word in each.split(",")[1:]]
    return words


def is_link(call: Call) -> bool:
    stops = ("-c", "-dc", "-dw", "-S", "-E", "-M", "-MM", "-lib", "-dryrun", "-###", "-fsyntax-only")
    return call.has("-dlink") or not call.has(*stops)


def among_inputs(call: Call, share: Share) -> list[str]:
    """The files of a link that are stand-ins, or archives with one. Any other call has none."""
    if not is_link(call):
        return []
    words = linker_words(call)

    def listed(option: str) -> list[str]:
        values = call.values(option) + [word[2:] for word in words if word.startswith(option)]
        return [part for value in values for part in value.split(",")]

    folders = [*listed("-L"), *call.env.get("LIBRARY_PATH", "").split(":")]
    names = [
        file
        for name in listed("-l")
        for file in ([name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"])
    ]
    # A soname may well be the name of the last link's output.
    plain = [word for before, word in zip(["", *words], words) if not KEPT_LINKER_VALUES.fullmatch(before)]
    paths = [*call.inputs(), *plain, *(os.path.join(each, name) for each in folders for name in names)]
    new = [path for path in paths if os.path.isfile(path) and os.stat(path).st_ctime >= share.started]
    return [path for path in dict.fromkeys(new) if any(map(name_of, thin_members(path) or [path]))]


def compiled_once(name: str, text: str, config: Config) -> str:
    path = f"{folder(config)}/{name}"
    with lock(path + ".lock"):
        if not os.path.exists(path + ".o"):
            write_file(path + ".c", text)
            argv = [config.programs["gcc"], "-fPIC", "-c", path + ".c", "-o", path + ".o"]
            if run(argv, {"PATH": caller.environment.get("PATH", os.defpath)}) != 0:
                raise SystemExit("tebuild: cannot compile a stand-in")
    return path + ".o"


def note_for(call: Call, argv: list[str], output: str, config: Config) -> bytes:
    """Remembers the call, and returns an object that names it."""
    template = read_bytes(compiled_once("note", NOTE, config))
    option_files = {os.path.abspath(path): read_text(path) for path in call.option_files}
    deferred = DeferredCall(argv, caller.environment, os.getcwd(), option_files, os.path.abspath(output))
    name = os.urandom(NAME_LENGTH // 2).hex()
    write_file(f"{folder(config)}/{name}.json", json.dumps(deferred))
    return template.replace(b"x" * NAME_LENGTH, name.encode())


def read_deferred(name: str, config: Config) -> DeferredCall:
    return DeferredCall(*json.loads(read_text(f"{folder(config)}/{name}.json")))


def write_object(call: Call, argv: list[str], output: str, config: Config) -> None:
    note = note_for(call, argv, output, config)
    if os.path.isfile(output):
        os.unlink(output)  # it may be a hard link
    write_file(output, note)


def kept_linker_words(call: Call) -> Iterator[str]:
    words = iter(linker_words(call))
    for word in words:
        name, equals, _ = word.partition("=")
        if KEPT_LINKER_VALUES.fullmatch(name):
            yield from [word] if equals else [word, next(words, "")]
        elif KEPT_LINKER_SWITCHES.fullmatch(word):
            yield word


def link(call: Call, argv: list[str], share: Share, config: Config) -> int:
    """Links a stand-in in place of the call's output. A program makes itself real when it is run."""
    output = call.last("-o", "a_dlink.o" if call.has("-dlink") else "a.out")
    if call.has("-dlink", "-r"):
        write_object(call, argv, output, config)
        return 0
    if any(option.name in ("-shared", "--shared") for option in call.host_options()):
        rest = ["-shared"]
    else:
        command = ", ".join(map(json.dumps, [*share.wrapper, MAKE_REAL_AND_RUN]))
        rest = [compiled_once("program", PROGRAM.format(command=command), config)]
    rest += [each for word in kept_linker_words(call) for each in ("-Xlinker", word)]
    note = f"{folder(config)}/link-{os.getpid()}.o"
    write_file(note, note_for(call, argv, output, config))
    return run([config.programs["gcc"], note, *rest, "-o", output], call.env)
