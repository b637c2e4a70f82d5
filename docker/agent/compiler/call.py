"""The one parse of a gcc, clang or nvcc command line, with its response files and nvcc's variables."""

from __future__ import annotations

import copy
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from .files import read_text

SOURCE_SUFFIXES = (".c", ".C", ".cc", ".cp", ".cpp", ".CPP", ".cxx", ".c++", ".cu")
HEADER_SUFFIXES = (".h", ".H", ".hh", ".hpp", ".hxx")
MOST_NESTED_FILES = 20

# Options whose value may be joined to them, as in -Iinclude.
GCC_JOINED = (
    *("-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix"),
    *("-iwithprefixbefore", "-iwithprefix", "-isysroot", "-imultilib", "-o", "-x", "-I", "-D", "-U", "-B"),
    *("-L", "-l"),
)
NVCC_JOINED = ("-I", "-D", "-U", "-L", "-l", "-O", "-t")
# Options whose value is the next word, or follows an equals sign.
GCC_VALUED = {
    *GCC_JOINED,
    *("-Xassembler", "-Xlinker", "-Xpreprocessor", "--param", "-specs", "--sysroot", "-wrapper", "-aux-info"),
    *("-dumpbase", "-dumpbase-ext", "-dumpdir", "-imultiarch", "-A", "-T", "-e", "-u", "-z"),
    *("-Xclang", "-mllvm", "-target", "-include-pch", "-resource-dir", "-MJ"),  # clang's
}
GCC_LONG_NAMES = {
    "--compile": "-c",
    "--preprocess": "-E",
    "--assemble": "-S",
    "--output": "-o",
    "--language": "-x",
    "--include": "-include",
    "--imacros": "-imacros",
    "--include-directory": "-I",
    "--define-macro": "-D",
    "--prefix": "-B",
    "--specs": "-specs",
    "--debug": "-g",
    "--verbose": "-v",
    "--save-temps": "-save-temps",
}
# These are the options that tebuild looks at, or whose value could be taken for an option or a source file.
NVCC_VALUED_LONG_NAMES = {
    "--output-file": "-o",
    "--output-directory": "-odir",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
    "--pre-include": "-include",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--library": "-l",
    "--library-path": "-L",
    "--optimize": "-O",
    "--x": "-x",
    "--compiler-bindir": "-ccbin",
    "--archiver-binary": "-arbin",
    "--libdevice-directory": "-ldir",
    "--target-directory": "-target-dir",
    "--compiler-options": "-Xcompiler",
    "--linker-options": "-Xlinker",
    "--archive-options": "-Xarchive",
    "--ptxas-options": "-Xptxas",
    "--nvlink-options": "-Xnvlink",
    "--fatbin-options": "-Xfatbin",
    "--cudafe-options": "-Xcudafe",
    "--cicc-options": "-Xcicc",
    "--gpu-architecture": "-arch",
    "--gpu-code": "-code",
    "--generate-code": "-gencode",
    "--relocatable-device-code": "-rdc",
    "--threads": "-t",
    "--keep-dir": "-keep-dir",
    "--time": "-time",
    "--fdevice-time-trace": "-fdevice-time-trace",
    "--frandom-seed": "-frandom-seed",
    "--run-args": "-run-args",
    "--options-file": "-optf",
}
NVCC_VALUED = set(NVCC_VALUED_LONG_NAMES.values())
NVCC_LONG_NAMES = {
    **NVCC_VALUED_LONG_NAMES,
    "--compile": "-c",
    "--device-c": "-dc",
    "--device-w": "-dw",
    "--device-link": "-dlink",
    "--lib": "-lib",
    "--ptx": "-ptx",
    "--cubin": "-cubin",
    "--fatbin": "-fatbin",
    "--optix-ir": "-optix-ir",
    "--ltoir": "-ltoir",
    "--preprocess": "-E",
    "--generate-dependencies": "-M",
    "--generate-nonsystem-dependencies": "-MM",
    "--generate-dependencies-with-compile": "-MD",
    "--generate-nonsystem-dependencies-with-compile": "-MMD",
    "--generate-dependency-targets": "-MP",
    "--objdir-as-tempdir": "-objtemp",
    "--dont-use-profile": "-noprof",
    "--debug": "-g",
    "--device-debug": "-G",
    "--generate-line-info": "-lineinfo",
    "--verbose": "-v",
    "--dryrun": "-dryrun",
    "--keep": "-keep",
    "--save-temps": "-save-temps",
    "--clean-targets": "-clean",
    "--fdevice-syntax-only": "-fdevice-syntax-only",
}
# nvcc's switches that begin like an option with a joined value.
NVCC_NOT_JOINED = ("-lineinfo", "-link", "-lib", "-lto", "-ltoir", "-Ofc")


class Origin(NamedTuple):
    """A response file or a variable that options come from."""

    position: int  # tells two mentions of one file apart
    words: tuple[str, ...] = ()  # the words that name the response file
    variable: str = ""


class Option(NamedTuple):
    name: str  # the short spelling, or nothing for an input file
    value: str
    words: tuple[str, ...]  # as written
    origin: Origin | None = None


def split_words(text: str, nvcc: bool) -> list[str]:
    """The words of a response file. nvcc knows only double quotes."""
    quoted = r'"((?:\\.|[^"\\])*)"' + ("" if nvcc else r"|'((?:\\.|[^'\\])*)'")

    def unquote(match: re.Match[str]) -> str:
        return match[1] or re.sub(r"\\(.)", r"\1", match[match.lastindex or 0], flags=re.S)

    words = re.finditer(rf"(?:\\.|{quoted}|\S)+", text, re.S)
    return [re.sub(rf"\\(.)|{quoted}", unquote, word[0], flags=re.S) for word in words]


def is_bare_value(word: str) -> bool:
    """Each nvcc has more options like `-std c++17`, so their values are known by being no input."""
    return not word.startswith("-") and not word.endswith(SOURCE_SUFFIXES) and not os.path.lexists(word)


def read_options(words: list[str], nvcc: bool) -> Iterator[Option]:
    long_names, valued = (NVCC_LONG_NAMES, NVCC_VALUED) if nvcc else (GCC_LONG_NAMES, GCC_VALUED)
    joined = NVCC_JOINED if nvcc else GCC_JOINED
    rest = deque(words)
    while rest:
        word = rest.popleft()
        written, equals, value = word.partition("=")
        name = long_names.get(written, written)
        prefix = next((each for each in joined if word.startswith(each)), "")
        if not word.startswith("-") or word == "-":
            yield Option("", word, (word,))
        elif name in valued and not equals:
            value = rest.popleft() if rest else ""
            yield Option(name, value, (word, value))
        elif prefix and name not in valued and not (nvcc and name in NVCC_NOT_JOINED):
            yield Option(prefix, word[len(prefix) :], (word,))
        elif nvcc and not equals and rest and is_bare_value(rest[0]):
            value = rest.popleft()
            yield Option(name, value, (word, value))
        else:
            yield Option(name, value, (word,))


class Call:
    """A response file or a variable is passed on as it is, until one of its options is removed."""

    def __init__(self, name: str, words: list[str], env: Mapping[str, str]) -> None:
        self.name = name
        self.is_nvcc = os.path.basename(name) == "nvcc"
        self.env = dict(env)
        self.option_texts: list[str] = []  # the text of every response file and variable
        self.option_files: list[str] = []
        first, last = "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"
        self.options = [*self._read_variable(first), *self._read(words), *self._read_variable(last)]

    def _read_variable(self, variable: str) -> list[Option]:
        if not self.is_nvcc or variable not in self.env:
            return []
        return self._read_text(self.env[variable], Origin(0, variable=variable), 1)

    def _read_text(self, text: str, origin: Origin, depth: int) -> list[Option]:
        self.option_texts.append(text)
        options = self._read(split_words(text, self.is_nvcc), depth)
        return [option._replace(origin=origin) for option in options]

    def _read(self, words: list[str], depth: int = 0) -> list[Option]:
        options: list[Option] = []
        for position, option in enumerate(read_options(words, self.is_nvcc)):
            files = self._response_files(option)
            if not files or depth > MOST_NESTED_FILES or not all(map(os.path.isfile, files)):
                options.append(option)
                continue
            self.option_files += files
            for path in files:
                options += self._read_text(read_text(path), Origin(position, option.words), depth + 1)
        return options

    def _response_files(self, option: Option) -> list[str]:
        if self.is_nvcc:
            return option.value.split(",") if option.name == "-optf" else []
        return [option.value[1:]] if not option.name and option.value.startswith("@") else []

    def copy(self) -> Call:
        other = copy.copy(self)
        other.env, other.options = dict(self.env), list(self.options)
        return other

    def words(self) -> list[str]:
        words: list[str] = []
        previous = None
        for option in self.options:
            if option.origin is None:
                words += option.words
            elif option.origin != previous:
                words += option.origin.words
            previous = option.origin
        return words

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    def values(self, *names: str) -> list[str]:
        return [option.value for option in self.options if option.name in names]

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.values(name)][-1]

    def add(self, *words: str) -> None:
        self.options += read_options(list(words), self.is_nvcc)

    def remove_if(self, unwanted: Callable[[Option], bool]) -> list[Option]:
        removed = [option for option in self.options if unwanted(option)]
        opened = {option.origin for option in removed if option.origin}
        for origin in opened:
            self.env.pop(origin.variable, None)
        self.options = [
            option._replace(origin=None) if option.origin in opened else option
            for option in self.options
            if not unwanted(option)
        ]
        return removed

    def remove(self, *names: str) -> list[Option]:
        return self.remove_if(lambda option: option.name in names)

    def inputs(self) -> list[str]:
        return self.values("")

    def sources(self) -> list[str]:
        """The inputs in C, C++ or CUDA. A header among them is being precompiled."""
        if (language := self.last("-x", "none")) != "none":
            known = language in ("c", "c++", "cu", "cuda", "c-header", "c++-header")
            return [each for each in self.inputs() if known and os.path.isfile(each)]
        return [each for each in self.inputs() if each.endswith(SOURCE_SUFFIXES + HEADER_SUFFIXES)]

    def generates_code(self) -> bool:
        return bool(self.sources()) and not self.has("-E", "-M", "-MM", "-dryrun", "-###", "-fsyntax-only")

    def makes_precompiled_header(self) -> bool:
        if (language := self.last("-x", "none")) != "none":
            return language.endswith("-header")
        return any(each.endswith(HEADER_SUFFIXES) for each in self.inputs())

    def compiles_one_file(self) -> bool:
        """Whether the call turns one source into one object, or one header into a precompiled one."""
        stops_early = self.has("-S", "-ptx", "-cubin", "-fatbin", "-optix-ir", "-ltoir")
        to_object = self.has("-c", "-dc", "-dw") or self.makes_precompiled_header()
        return self.generates_code() and len(self.inputs()) == 1 and to_object and not stops_early

    def output(self) -> str:
        """The file that the call makes. Only a call that compiles one file has an answer."""
        source = self.sources()[0]
        stem = os.path.splitext(os.path.basename(source))[0]
        return self.last("-o", f"{source}.gch" if self.makes_precompiled_header() else f"{stem}.o")

    def has_plain_output(self) -> bool:
        """Whether the output is an ordinary file that can be written, unlike /dev/null or stdout."""
        output = self.output()
        is_special = output == "-" or (os.path.lexists(output) and not os.path.isfile(output))
        return not is_special and os.access(os.path.dirname(output) or ".", os.W_OK)

    def host_options(self) -> list[Option]:
        """The call's options, with each -Xcompiler replaced by the options that nvcc hands to gcc."""
        options: list[Option] = []
        for option in self.options:
            if option.name == "-Xcompiler":
                options += read_options(re.findall(r'(?:\\,|[^\s,"])+', option.value), nvcc=False)
            else:
                options.append(option)
        return options

    def is_probe(self) -> bool:
        """Whether CMake, Meson or autoconf is only trying the compiler out."""
        probes = r"/CMakeFiles/(CMakeTmp|CMakeScratch|\d[\d.]*)/|/meson-private/|/conftest\.\w+$"
        paths = [os.getcwd() + "/", *map(os.path.abspath, self.inputs())]
        return any(re.search(probes, path) for path in paths)
