"""Asks the real loader about each library."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from . import stand_ins
from .children import Record, Send, in_child, limit_time, take_mark
from .process import Watch

RTLD_DI_LINKMAP = 2
SHT_DYNSYM = 11
MISSING_FILE = re.compile(r"(.+?): cannot open shared object file")
MISSING_SYMBOL = re.compile(r"(.+?): undefined symbol: ([^\s,]+)")


class LinkMap(ctypes.Structure):
    _fields_ = [("address", ctypes.c_void_p), ("name", ctypes.c_char_p)]


def bind(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.CDLL("libdl.so.2")))


# ctypes.CDLL cannot be used: it always asks for RTLD_NOW. These keep the GIL, as an import does.
dlopen = bind("dlopen", ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int)
dlsym = bind("dlsym", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
dlvsym = bind("dlvsym", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
dlinfo = bind("dlinfo", ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
dlerror = bind("dlerror", ctypes.c_char_p)


def open_library(file: str, mode: int) -> str:
    """The loader's message, or "" if the library is now loaded."""
    return "" if dlopen(os.fsencode(file), mode) else os.fsdecode(dlerror())


def handle_of(name: str) -> int | None:
    handle: int | None = dlopen(os.fsencode(name), os.RTLD_LAZY | os.RTLD_NOLOAD)
    return handle


def file_of(soname: str) -> str:
    """The file of a loaded library, or an empty text if none of that name is loaded."""
    link_map = ctypes.POINTER(LinkMap)()
    handle = handle_of(soname)
    if not handle or dlinfo(handle, RTLD_DI_LINKMAP, ctypes.byref(link_map)) != 0:
        return ""
    return os.path.realpath(os.fsdecode(link_map.contents.name))


@functools.cache
def symbol_table(file: str) -> tuple[bytes, bytes]:
    """The names and the entries of a 64-bit library's dynamic symbols. Both are empty for any other file."""
    with contextlib.suppress(OSError, OverflowError, struct.error, LookupError), open(file, "rb") as stream:
        magic, table, count = struct.unpack("<6s34xQ12xH2x", stream.read(64))
        headers = os.pread(stream.fileno(), 64 * count, table) if magic == b"\x7fELF\2\1" else b""
        sections = [*struct.iter_unpack("<4xI16xQQI20x", headers)]
        _, offset, size, link = [each for each in sections if each[0] == SHT_DYNSYM][0]
        entries = os.pread(stream.fileno(), size, offset)
        names = os.pread(stream.fileno(), sections[link][2], sections[link][1])
        return names, entries[: len(entries) // 24 * 24]
    return b"", b""


def exports(file: str, symbol: str) -> bool:
    """Whether a library defines the symbol. Its table is read, since loading it would run its code."""
    name, (names, entries) = symbol.encode() + b"\0", symbol_table(file)
    symbols = struct.iter_unpack("<I2xH16x", entries)
    return name in names and any(section and names.startswith(name, start) for start, section in symbols)


class Loader:
    def __init__(self, request: Record, watch: Watch) -> None:
        self.watch = watch
        self.libraries: list[Record] = request["libraries"]
        self.installed: dict[str, str] = request["installed"]  # every library of every package, by name
        self.driver_mark: str = request["driver_mark"]
        self.scratch: str = request["scratch"]
        self.seconds: int = request["seconds"]
        self.fatal_packages: set[str] = set()  # whose import ends the process
        # The rest is filled only in a child process.
        self.defined_in: dict[str, list[str]] = {}
        self.absent: list[str] = []  # the libraries that have a stand-in
        self.stubbed: set[str] = set()  # the symbols that have one
        self.on_stand_in: Callable[[], None] = lambda: None

    def users_of(self, library: Record) -> list[Record]:
        """The library, and those of the set that need it, directly or not."""
        users = [library]
        for used in users:
            names = {used["soname"], os.path.basename(used["file"])}
            users += [
                each
                for each in self.libraries
                if names & set(map(os.path.basename, each["needed"])) and each not in users
            ]
        return users

    def unbound_symbols(self, library: Record) -> list[str]:
        """RTLD_NOW does not bind a library that was loaded lazily before, so each symbol is looked up."""
        scopes = [dlopen(None, os.RTLD_LAZY)]
        scopes += filter(None, (handle_of(user["file"]) for user in self.users_of(library)))
        versions = [version.encode() for version in library["versions"]]

        def is_defined(name: bytes) -> bool:
            return any(dlsym(scope, name) for scope in scopes) or any(
                dlvsym(scope, name, version) for scope in scopes for version in versions
            )

        return [name for name in library["imports"] if name in self.stubbed or not is_defined(name.encode())]

    def files_defining(self, symbol: str) -> list[str]:
        """The installed libraries that export the symbol, those of the wheels first."""
        files = dict.fromkeys([*(library["file"] for library in self.libraries), *self.installed.values()])
        return [file for file in files if exports(file, symbol)]

    def stand_in_for(self, message: str, file: str) -> bool:
        """Whether the library that the message misses, or a symbol that it might have, got a stand-in."""
        folder = f"{self.scratch}/stand-ins"
        if (match := MISSING_FILE.match(message)) and match[1] not in [file, *self.absent]:
            self.absent.append(match[1])
            stand_in = stand_ins.write(folder, soname=match[1])
        elif self.absent and (match := MISSING_SYMBOL.match(message)) and match[2] not in self.stubbed:
            # It gets a file of its own: glibc aborts if a library that should have versions has it without.
            self.stubbed.add(match[2])
            stand_in = stand_ins.write(folder, symbol=match[2])
        else:
            return False
        self.on_stand_in()
        return not open_library(stand_in, os.RTLD_LAZY | os.RTLD_GLOBAL)

    def open_with_help(self, file: str, mode: int, preloaded: list[str]) -> str:
        """Loads by hand what the loader misses and is installed, as a package's own code may do."""
        tried = {file}
        while message := open_library(file, mode):
            symbol, helpers = "", list[str]()
            if match := MISSING_FILE.match(message):
                helpers = [self.installed[match[1]]] if match[1] in self.installed else []
            elif match := MISSING_SYMBOL.match(message):
                symbol, helpers = match[2], self.files_defining(match[2])
            if not helpers and self.stand_in_for(message, file):
                continue
            if not helpers or helpers[0] in tried or helpers[0] in preloaded:
                break
            tried.add(helpers[0])
            preloaded.append(helpers[0])
            scope = os.RTLD_GLOBAL if symbol else os.RTLD_LOCAL
            if failure := self.open_with_help(helpers[0], os.RTLD_LAZY | scope, preloaded):
                preloaded.remove(helpers[0])
                return message if symbol else failure
            if symbol:
                self.defined_in[symbol] = helpers
        return message

    def needs_a_stand_in(self, library: Record) -> bool:
        direct = [each for each in self.libraries if set(self.absent) & set(each["needed"])]
        return any(library in self.users_of(each) for each in direct)

    def describe(self, library: Record, **facts: Any) -> Record:
        loaded = bool(handle_of(library["file"]))
        origin = os.path.dirname(library["file"])
        stubbed = [name for name in library["imports"] if name in self.stubbed]
        return {
            "file": library["file"],
            "loaded": loaded,
            "unbound": self.unbound_symbols(library) if loaded else stubbed,
            "needed": {name: file_of(name.replace("$ORIGIN", origin)) for name in library["needed"]},
            "absent": self.absent if stubbed or self.needs_a_stand_in(library) else [],
            **facts,
        }

    def load(self, library: Record, others: list[Record], send: Send) -> None:
        file, preloaded = library["file"], list[str]()
        limit_time(self.seconds)
        self.on_stand_in = lambda: send(self.describe(library, absent=self.absent))
        with self.watch.step(file):
            message = open_library(file, os.RTLD_NOW)
        if message:
            if library["parent"] not in self.fatal_packages:
                send({"file": file, "importing": library["parent"]})
                with contextlib.suppress(BaseException):
                    importlib.import_module(library["parent"])  # which may know what must be loaded first
            send({"file": file})
            with self.watch.step(file):
                message = self.open_with_help(file, os.RTLD_NOW, preloaded)
        if message:
            # A constructor may call the missing function.
            send(self.describe(library, message=message, absent=self.absent))
            open_library(file, os.RTLD_LAZY)
        facts = {"preloaded": preloaded, "defined_in": self.defined_in, "absent": self.absent}
        send(self.describe(library, message=message, **facts))
        for other in others:
            if not message and not preloaded and handle_of(other["file"]):
                send(self.describe(other))

    def load_all(self, files: list[str]) -> Iterator[Record]:
        """Loads each library in its own process, since two of one wheel may be alternatives that clash."""
        # Those that others need come last: they may load only as a part of those others.
        pending = [library for library in self.libraries if library["file"] in files]
        pending.sort(key=lambda library: len(self.users_of(library)))
        yield from (self.describe(library) for library in pending if handle_of(library["file"]))
        pending = [library for library in pending if not handle_of(library["file"])]
        while pending:
            library = pending.pop(0)
            take_mark(self.driver_mark)
            sent, crash = in_child(lambda send: self.load(library, pending, send), self.scratch)  # noqa: B023
            if sent and "importing" in sent[-1]:
                self.fatal_packages.add(library["parent"])
                pending.insert(0, library)
                continue
            reports = {report["file"]: report for report in [{"file": library["file"]}, *sent]}
            reports[library["file"]].update(crash=crash, called_driver=take_mark(self.driver_mark))
            pending = [each for each in pending if each["file"] not in reports]
            yield from reports.values()
