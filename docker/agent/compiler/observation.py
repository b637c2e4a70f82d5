"""Has native/observe.c log what the processes of a compile do, and makes the compile's inputs of that log."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from . import inputs
from .caller import OBSERVATIONS
from .config import Config
from .files import read_text, write_file
from .inputs import Inputs, kind_of, real_path

# The letter that each record starts with.
READ, LOOKED_AT, ABSENT, RESOLVED, LISTED, WROTE = "RLANDW"
PROGRAM, TRIED_PROGRAM, COMMAND, OPTION, VARIABLE, FOLDER = "PTCOVF"
STARTING, NOT_STARTED, STARTED, UNOBSERVED = "+-=?"
DEBUG_LEVEL = "last -g"  # no record's letter, since the last option counts
SPARED = "S"  # the cost of a GPU step that came from the cache

# These say where temporary files go, how messages look and how many jobs run. What PATH and PWD lead to is
# observed by itself, and the user's own LD_PRELOAD is in the command's key.
IDLE_VARIABLES = re.compile(r"TE?MP(DIR)?|TERM|COLUMNS|MAKEFLAGS|PATH|PWD|LD_PRELOAD")
# The loader and the C library read these variables themselves, so that cannot be observed.
LOCALE_VARIABLES = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES")
UNOBSERVED_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH", *LOCALE_VARIABLES)
# These files describe the machine or the process, and hold no input.
MACHINE = re.compile(r"/proc/(?!self/(cwd|root)/)|/sys/|/dev/(null|tty|u?random)$")
# These names mean another file in each process.
OWN_STREAM = re.compile(r"/dev/(std|fd/)|/proc/[\w-]+/fd/")
# An update of the C library changes no object, and should not empty the cache.
C_LIBRARY = re.compile(r"(/usr)?/lib.*/(ld-linux[\w-]*|libc|libm|libdl|librt|libpthread)\.so\.\d")
DEBUG_OPTION = re.compile(rf"{OPTION}-g(\d|gdb|dwarf|line-|mlt|$)")
# The working folder is in what these options make, and may be compressed there.
NAMES_FOLDER = re.compile(r"-flto|-G$|--?device-debug|--gdwarf|--gstabs|-debug-info-kind")
NAMES_OUTPUT = re.compile(r"-fprofile-|-fauto-profile|-fbranch-probabilities|-[fg]record-command-line")


class Uncacheable(Exception):
    """Says why the inputs of a compile cannot all be known."""


class Log(NamedTuple):
    path: str
    started: float


def observed(env: Mapping[str, str], log: str, config: Config) -> dict[str, str]:
    """Begins a log, and returns the variables with which a program writes to it."""
    write_file(log, "")
    preloaded = f"{config.folder}/observe {env.get('LD_PRELOAD', '')}".strip()
    return {**env, "LD_PRELOAD": preloaded, OBSERVATIONS: log}


def without_observer(env: Mapping[str, str], config: Config) -> dict[str, str]:
    """Returns the variables as they were before `observed`."""
    plain = {name: value for name, value in env.items() if name not in ("LD_PRELOAD", OBSERVATIONS)}
    others = env.get("LD_PRELOAD", "").removeprefix(f"{config.folder}/observe").strip()
    return {**plain, "LD_PRELOAD": others} if others else plain


def has_silent_program(seen: dict[str, list[str]]) -> bool:
    """A static program that starts an observed one leaves the counts even, but not the names."""
    names = set(map(os.path.basename, seen[PROGRAM] + seen[READ])) if seen[COMMAND] else set()
    silent = (path for path in seen[TRIED_PROGRAM] if path not in seen[PROGRAM])
    return "program" in map(kind_of, silent) or not names.issuperset(seen[COMMAND])


def read_log(path: str) -> dict[str, list[str]]:
    """Returns the texts of each kind of record, once each."""
    seen: dict[str, list[str]] = defaultdict(list)
    try:
        records = read_text(path).split("\0")
    except FileNotFoundError:
        seen[UNOBSERVED].append("found no room for the log of what it read")
        return seen
    for record in dict.fromkeys(records[:-1]):
        seen[record[:1]].append(record[1:])
    seen[DEBUG_LEVEL] = [each for each in records if DEBUG_OPTION.match(each)][-1:]
    # Under qemu, a script shows only as a file that its interpreter reads.
    seen[PROGRAM] += [path for path in seen[TRIED_PROGRAM] if path in seen[READ] and is_script(path)]
    expected = records.count(STARTING) - records.count(NOT_STARTED)
    if records.count(STARTED) != expected or has_silent_program(seen):
        seen[UNOBSERVED].append("runs a program that cannot be observed, such as a static one")
    if seen[FOLDER] != [os.getcwd()]:
        seen[UNOBSERVED].append("changes its working folder")
    return seen


def contains(path: str, text: str) -> bool:
    with open(path, "rb") as file, contextlib.suppress(ValueError):  # the file is empty
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).find(os.fsencode(text)) >= 0
    return False


def is_script(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return False


class Observation:
    """What some logs show, without the compile's own files: its output, and those that it made in passing."""

    def __init__(self, logs: Iterable[Log], env: Mapping[str, str], output: str, config: Config) -> None:
        self.output, self.config = output, config
        self.own_folders = (config.state + "/", config.folder + "/")
        # getcwd compares PWD with the real folder.
        self.own = {output, os.path.abspath(output), os.getcwd(), env.get("PWD", "")}
        self.seen: dict[str, dict[str, None]] = defaultdict(dict)
        self.logs = [(read_log(log.path), log.started) for log in logs]
        for seen, _ in self.logs:
            seen[UNOBSERVED] += [f"reads {path}" for path in seen[READ] if OWN_STREAM.match(path)]
            written = seen[WROTE]
            seen[WROTE] = [path for path in written if not self.is_own(path) and os.path.lexists(path)]
            self.own.update(written)
            for kind in (READ, LOOKED_AT, ABSENT, RESOLVED, LISTED, PROGRAM, TRIED_PROGRAM):
                seen[kind] = [path for path in seen[kind] if not self.is_own(path)]
            for kind, texts in seen.items():
                self.seen[kind].update(dict.fromkeys(texts))

    def is_own(self, path: str) -> bool:
        if path in self.own or path.startswith(self.own_folders) or MACHINE.match(path):
            return True
        # A precompiled header is not an input of the compile that makes it.
        return path.endswith(".gch") and "" != real_path(path) == real_path(self.output)

    def changed(self, seen: dict[str, list[str]], started: float) -> Iterator[str]:
        """A part's file never changes, but gets a new ctime when a new part has a link to it."""
        yield from (path for path in seen[ABSENT] if os.access(path, os.F_OK))
        yield from (path for path in seen[LOOKED_AT] + seen[READ] if not os.path.lexists(path))
        for path in filter(os.path.isfile, seen[READ] + seen[PROGRAM]):
            if os.stat(path).st_ctime > started and not real_path(path).startswith(tuple(self.config.stores)):
                yield path

    def check(self) -> None:
        """Raises Uncacheable unless the inputs are all known, and are still as the compile saw them."""
        for what in self.seen[UNOBSERVED]:
            raise Uncacheable(f"it {what}")
        for path in self.seen[WROTE]:
            raise Uncacheable(f"it also writes {path}")
        for path in self.seen[READ]:
            if kind_of(path) in tuple("pcbs"):
                raise Uncacheable(f"it reads {path}, which is not a file")
        if changed := [path for log in self.logs for path in self.changed(*log)]:
            # A file may be named as both a.h and ./a.h, and the reason should be the same in every run.
            raise Uncacheable(
                f"{min(changed, key=lambda each: (len(each), each))} changed during the compile"
            )

    def files(self) -> list[str]:
        return [path for path in self.seen[READ] if path not in self.seen[PROGRAM]]

    def facts(self, files: list[str], programs: list[str]) -> list[str]:
        """Compilers ask for the working folder whether or not they use it, so options and the result tell."""
        options = list(self.seen[OPTION])
        # nvcc's line tables have the working folder in front of each relative path.
        has_line_table = any(each.endswith("-generate-line-info") for each in options)
        holds = {
            inputs.WORKING_FOLDER: any(not each.endswith("-g0") for each in self.seen[DEBUG_LEVEL])
            or any(map(NAMES_FOLDER.match, options))
            or (has_line_table and not all(map(os.path.isabs, files)))
            or contains(self.output, os.getcwd()),
            inputs.OUTPUT: any(map(NAMES_OUTPUT.match, options)),
            inputs.CPU: any(re.match(r"-m\w+=native", each) for each in options),
            # A shell reads its variables without the C library.
            inputs.ENVIRONMENT: any(
                is_script(path) for path in programs if not path.startswith(tuple(self.config.scripts))
            ),
        }
        return [name for name, is_so in holds.items() if is_so]

    def inputs(self) -> Inputs:
        seen, files = self.seen, self.files()
        # A part is named after its contents, and the key has whatever led to that name.
        in_parts = tuple(self.config.stores)
        programs = [path for path in seen[PROGRAM] if not path.startswith(in_parts)]
        probed = {*seen[LOOKED_AT], *seen[ABSENT], *seen[TRIED_PROGRAM]} - {*files, *seen[PROGRAM]}
        return Inputs(
            files=files,
            programs=sorted(path for path in programs if not C_LIBRARY.fullmatch(path)),
            commands=sorted(seen[COMMAND]),
            probed=sorted(probed),
            resolved=sorted(seen[RESOLVED]),
            listed=sorted(seen[LISTED]),
            variables=sorted(name for name in seen[VARIABLE] if not IDLE_VARIABLES.fullmatch(name)),
            facts=self.facts(files, programs),
        )
