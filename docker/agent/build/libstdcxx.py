"""Links the old symbols of libstdc++ dynamically, and only the newer ones statically.

A wheel then loads on an old system, and still shares one C++ runtime with the rest of the process:
its exceptions, its streams and its locales. manylinux's own compilers do the same.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..protocol import run

# From gcc 13, <iostream> refers to this function. The archive's would bring a second std::cout.
STREAMS_SHIM = """
#include <ios>
namespace std { __attribute__((visibility("hidden"))) void ios_base_library_init() {} }
static std::ios_base::Init streams __attribute__((init_priority(101)));
"""
SECTIONS = {"FUNC": (".text", "function"), "OBJECT": (".data", "object"), "TLS": (".section .tbss", "object")}


class Symbol(NamedTuple):
    name: str
    version: str
    kind: str
    size: int


def family_and_numbers(version: str) -> tuple[str, list[int]]:
    """CXXABI_1.3.11 is ("CXXABI", [1, 3, 11]). CXXABI_TM_1 and CXXABI_FLOAT128 are families of their own."""
    family, _, numbers = version.rpartition("_")
    return (family, [int(each) for each in numbers.split(".")]) if numbers[0].isdigit() else (version, [])


def exported_symbols(library: Path, readelf: str) -> Iterator[Symbol]:
    for line in subprocess.check_output([readelf, "--wide", "--dyn-syms", library], text=True).splitlines():
        words = line.split()
        if len(words) >= 8 and words[3] in SECTIONS and "UND" not in words and "@" in words[-1]:
            name, _, version = words[-1].replace("@@", "@").partition("@")
            yield Symbol(name, version, words[3], int(words[2], 0))


def stub_source(symbols: list[Symbol]) -> str:
    """Returns assembly that defines each symbol, with its newest version as the default. It never runs."""
    symbols = sorted(symbols, key=lambda symbol: (symbol.name, family_and_numbers(symbol.version)))
    newest = {symbol.name: symbol.version for symbol in symbols}
    lines = ['.section .note.GNU-stack,"",%progbits']
    for name, version, kind, size in symbols:
        label = f'"{name}{"@@" if newest[name] == version else "@"}{version}"'
        section, symbol_type = SECTIONS[kind]
        size = 4 if kind == "FUNC" else size  # a program makes a copy of an object, so it needs the size
        lines += [section, ".balign 16", f".globl {label}", f".type {label}, %{symbol_type}"]
        lines += [f".size {label}, {size}", f"{label}: .zero {size}"]
    return "\n".join(lines) + "\n"


def split(library: Path, newest_versions: list[str], folder: Path, tool: Callable[[str], str]) -> None:
    """Writes a libstdc++.so into `folder`, which has libstdc++.a already."""
    limits = dict(map(family_and_numbers, newest_versions))

    def is_old(symbol: Symbol) -> bool:
        family, numbers = family_and_numbers(symbol.version)
        return family in limits and numbers <= limits[family]

    symbols = list(filter(is_old, exported_symbols(library, tool("readelf"))))
    work = folder / "libstdc++"
    work.mkdir()
    (work / "stub.s").write_text(stub_source(symbols))
    versions = sorted({symbol.version for symbol in symbols})
    (work / "stub.map").write_text("".join(f"{version} {{}};\n" for version in versions))
    (work / "shim.cpp").write_text(STREAMS_SHIM)
    link_options = ["-shared", "-nostdlib", "-Wl,-soname,libstdc++.so.6,--version-script,stub.map"]
    for command in (
        [tool("gcc"), *link_options, "-o", "stub.so", "stub.s"],
        [tool("g++"), "-O2", "-fPIC", "-c", "shim.cpp"],
        [tool("ar"), "rcD", "shim.a", "shim.o"],
    ):
        run(command, "preparing libstdc++ for manylinux", cwd=work)
    (folder / "libstdc++.so").write_text(f"GROUP({work}/stub.so {work}/shim.a {folder}/libstdc++.a)\n")
