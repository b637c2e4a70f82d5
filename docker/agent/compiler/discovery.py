"""Works out, after a compile, everything that it read or looked for."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from .call import Option, read_options, split_words
from .host_commands import HostCommands, Uncacheable
from .inputs import Inputs, Observer, Search
from .memo import FileMemo
from .scan import scan

# With these options, a compiler reads files that it does not list, or writes more than the object.
UNCACHEABLE_OPTIONS = re.compile(
    r"-fplugin|-fprofile-(use|generate|arcs)|-fauto-profile|-fbranch-probabilities|--?coverage"
    r"|-ftest-coverage|-fmodules|-fdump-|-fstack-usage|-fcallgraph-info|-fopt-info.*=|-fcompare-debug"
    r"|-fsave-optimization-record|-fdiagnostics-format=.*file|-fdevice-(time-trace|syntax-only)"
    r"|-gsplit-dwarf|-save-temps|-aux-info|-wrapper|-W[ap],(.*,)?(@|--?M|-a)|-X(assembler|preprocessor)=(@|--?M|-a)"
    r"|(-v|-keep|-clean|-time|-odir|-ldir|-noprof|-optf)(=|$)|-arch=native"
)
GCC_PROGRAMS = ("as", "cc1", "cc1plus", "specs")


def refuse_uncacheable(options: Iterable[Option]) -> None:
    for option in options:
        if UNCACHEABLE_OPTIONS.match(f"{option.name}={option.value}" if option.value else option.name):
            raise Uncacheable(f"it is compiled with {option.name}")


def search_path(description: str) -> list[str]:
    """The folders that gcc searches for headers, and those that it drops, which may exist next time."""
    listed = re.search(r"search starts here:\n(.*)^End of search list", description, re.S | re.M)
    if not listed:
        raise Uncacheable("gcc did not show its search path")
    dropped = re.findall(r'^ignoring \w+ directory "(.*)"$', description, re.M)
    return [*re.findall(r"^ (.*)$", listed[1], re.M), *dropped]


def names_under(folders: Iterable[str], files: list[str]) -> set[str]:
    """Each name by which one of the files can be found in one of the folders."""
    names: set[str] = set()
    for folder in set(folders):
        # gcc leaves a leading ./ out of its lists.
        prefix = re.sub(r"^(\./+)+", "", folder.rstrip("/") + "/")
        if prefix:
            names |= {path[len(prefix) :].lstrip("/") for path in files if path.startswith(prefix)}
        else:
            names |= {path for path in files if not path.startswith("/")}
    return names


def named_files(words: list[str]) -> set[str]:
    """The files that an option of any of the programs names, such as a response file for ptxas."""
    parts = {part for word in words for part in (word, *re.split("[=,@]", word))}
    return set(filter(os.path.isfile, parts))


def replaced_programs(options: list[Option], env: dict[str, str]) -> set[str]:
    prefixes = [option.value for option in options if option.name == "-B"]
    prefixes += [*env.get("COMPILER_PATH", "").split(":"), env.get("GCC_EXEC_PREFIX", "")]
    return {each + slash + name for each in prefixes if each for slash in ("", "/") for name in GCC_PROGRAMS}


def has_debug_data(options: list[Option]) -> bool:
    levels = [option.name for option in options if re.match(r"-g(\d|gdb|dwarf|$)", option.name)]
    return bool(levels) and levels[-1] != "-g0"


def header_searches(observer: Observer, headers: list[str], folders: list[str]) -> tuple[list[Search], bool]:
    """Returns the searches, and whether only the preprocessor can tell what the headers depend on."""
    scans = FileMemo(f"{observer.config.state}/scans", scan)
    beside: dict[str, set[str]] = defaultdict(set)
    names: set[str] = set()
    with_computed_names = set()
    defines = [option.value for option in observer.call.host_options() if option.name == "-D"]
    needs_preprocessor = bool(re.search(r"(?i)has_include|__DATE__|__TIME", " ".join(defines)))
    for path in headers:
        quoted, tested, computed, unpredictable = scans.of(path)
        folder = os.path.dirname(path) or "."
        beside[folder].update(quoted)
        names.update(quoted, tested)
        needs_preprocessor |= unpredictable
        if computed:
            with_computed_names.add(folder)
    scans.save()
    # A name that a macro makes is known only from the file that it led to.
    everywhere = sorted({*folders, *with_computed_names})
    names |= names_under(everywhere, headers)
    searches = [Search([folder], sorted(quoted)) for folder, quoted in sorted(beside.items()) if quoted]
    return [Search(everywhere, sorted(names)), *searches], needs_preprocessor


def assembler_search(options: list[Option], embedded: list[str]) -> Search:
    """.incbin and .include look in the working folder, and then in those of -I."""
    passed = [option.value for option in options if option.name == "-Xassembler"]
    joined = [option.words[0] for option in options if option.name.startswith("-Wa,")]
    passed += [word for each in joined for word in each.split(",")[1:]]
    includes = [each.value for each in [*options, *read_options(passed, nvcc=False)] if each.name == "-I"]
    folders = sorted({".", *includes})
    return Search(folders, sorted({*embedded, *names_under(folders, embedded)}))


def unlisted_reads(found: list[str], headers: list[str], observer: Observer) -> set[str]:
    """gcc lists no precompiled header, and only one of two equal files with #pragma once."""
    unlisted = set(found) - set(headers)
    contents = set(map(observer.contents, headers)) if unlisted else set()
    return {path for path in unlisted if path.endswith(".gch") or observer.contents(path) in contents}


def refuse_changed(paths: Iterable[str], started: float, stores: tuple[str, ...]) -> None:
    """A part's file never changes, but gets a new ctime when another part is installed with a link to it."""
    # A file may be listed as both a.h and ./a.h, and the reason should be the same in every run.
    for path in sorted(paths, key=lambda each: (len(each), each)):
        with contextlib.suppress(OSError):
            if os.stat(path).st_ctime > started and not os.path.realpath(path).startswith(stores):
                raise Uncacheable(f"{path} changed during the compile")


def discover(observer: Observer, headers: list[str], embedded: list[str], started: float) -> Inputs:
    """`headers` and `embedded` are the files that the preprocessor and the assembler listed."""
    call = observer.call
    if missing := [path for path in headers if not os.path.isfile(path)]:
        raise Uncacheable(f"the compiler listed {missing[0]}, which does not exist")
    commands = HostCommands(call, observer.config, observer.scratch)
    description = commands.describe()
    # The line of cc1 also has the options that specs add.
    cc1 = " ".join(re.findall(r"^ \S*/cc1\S* (.*)$", description, re.M))
    options = commands.passes[0].options
    refuse_uncacheable(options)
    refuse_uncacheable(each for each in read_options(split_words(cc1, False), False) if each.name[:2] == "-f")

    folders = search_path(description)
    searches, needs_preprocessor = header_searches(observer, headers, folders)
    if forced := [option.value for option in options if option.name in ("-include", "-imacros")]:
        searches.append(Search([".", *folders], forced))
    if embedded:
        searches.append(assembler_search(options, embedded))
    found = observer.found_by(searches)
    files = {*headers, *embedded, *unlisted_reads(found, headers, observer)}
    files |= {*commands.passes[0].option_files, *named_files(commands.words)}
    files |= replaced_programs(options, call.env)
    files |= set(re.findall(r"^Reading specs from (.*)$", description, re.M))
    files = {path for path in files if not path.startswith(observer.scratch)}
    refuse_changed({*files, *found}, started, tuple(observer.config.stores))

    # nvcc's line tables have the working folder in front of each relative path.
    has_line_table = any(word.endswith("-generate-line-info") for word in commands.words)
    names_folder = has_line_table and not all(map(os.path.isabs, headers))
    return Inputs(
        files=sorted(files),
        searches=searches,
        working_folder=has_debug_data(options) or call.has("-G") or names_folder,
        cpu=any(option.value.startswith("native") for option in options),
        # nvcc makes its list from the preprocessor's output, where -imacros leaves no trace.
        preprocessed=needs_preprocessor or (call.is_nvcc and commands.passes[0].has("-imacros")),
    )
