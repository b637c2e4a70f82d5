"""Runs in the wheel's own Python: imports modules, then asks the real loader about each library.

It is a script, and uses only the standard library. It reports facts; tebuild decides what they mean.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import json
import os
import re
import signal
import struct
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

Record = dict[str, Any]
Send = Callable[[Any], None]

LOAD_SECONDS = 300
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


def exports(file: str, symbol: str) -> bool:
    """Whether a 64-bit library defines the symbol. Its table is read, since loading it would run its code."""
    name = symbol.encode() + b"\0"
    with contextlib.suppress(OSError, OverflowError, struct.error, LookupError), open(file, "rb") as stream:
        magic, table, count = struct.unpack("<6s34xQ12xH2x", stream.read(64))
        headers = os.pread(stream.fileno(), 64 * count, table) if magic == b"\x7fELF\2\1" else b""
        sections = [*struct.iter_unpack("<4xI16xQQI20x", headers)]
        _, offset, size, link = [each for each in sections if each[0] == SHT_DYNSYM][0]
        names = os.pread(stream.fileno(), sections[link][2], sections[link][1])
        symbols = struct.iter_unpack("<I2xH16x", os.pread(stream.fileno(), size, offset))
        return name in names and any(section and names.startswith(name, start) for start, section in symbols)
    return False


def in_child(work: Callable[[Send], None]) -> tuple[list[Any], str]:
    """What `work` sent from a process of its own, and how that process ended if it did not finish."""
    sys.stdout.flush()
    with open(f"/tmp/tebuild-load-{os.getpid()}", "w+") as lines:
        os.unlink(lines.name)
        child = os.fork()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(LOAD_SECONDS)
                work(lambda value: print(json.dumps(value), file=lines, flush=True))
                print("null", file=lines, flush=True)
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        lines.seek(0)
        sent = [json.loads(line) for line in lines]
    if sent[-1:] == [None]:
        return sent[:-1], ""
    if os.WIFSIGNALED(status):
        return sent, signal.Signals(os.WTERMSIG(status)).name
    return sent, f"exit status {os.WEXITSTATUS(status)}"


class Loader:
    def __init__(self, request: Record) -> None:
        self.libraries: list[Record] = request["libraries"]
        self.installed: dict[str, str] = request["installed"]  # every library of every package, by name
        self.driver_mark: str = request["driver_mark"]
        self.defined_in: dict[str, list[str]] = {}  # filled only in the process that loads one library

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

        return [name for name in library["imports"] if not is_defined(name.encode())]

    def files_defining(self, symbol: str) -> list[str]:
        """The installed libraries that export the symbol, those of the wheels first."""
        files = dict.fromkeys([*(library["file"] for library in self.libraries), *self.installed.values()])
        return [file for file in files if exports(file, symbol)]

    def open_with_help(self, file: str, mode: int, preloaded: list[str]) -> str:
        """Loads by hand what the loader misses and is installed, as a package's own code may do."""
        tried = {file}
        while message := open_library(file, mode):
            symbol, helpers = "", list[str]()
            if match := MISSING_FILE.match(message):
                helpers = [self.installed[match[1]]] if match[1] in self.installed else []
            elif match := MISSING_SYMBOL.match(message):
                symbol, helpers = match[2], self.files_defining(match[2])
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

    def describe(self, library: Record, **facts: Any) -> Record:
        loaded = bool(handle_of(library["file"]))
        origin = os.path.dirname(library["file"])
        return {
            "file": library["file"],
            "loaded": loaded,
            "unbound": self.unbound_symbols(library) if loaded else [],
            "needed": {name: file_of(name.replace("$ORIGIN", origin)) for name in library["needed"]},
            **facts,
        }

    def load(self, library: Record, others: list[Record], send: Send) -> None:
        file, preloaded = library["file"], list[str]()
        message = open_library(file, os.RTLD_NOW)
        if message:
            send({"file": file, "message": message})
            with contextlib.suppress(BaseException):
                importlib.import_module(library["parent"])  # which may know what must be loaded first
            send({"file": file})
            message = self.open_with_help(file, os.RTLD_NOW, preloaded)
        if message:
            send({"file": file, "message": message})  # a constructor may call the missing function
            open_library(file, os.RTLD_LAZY)
        send(self.describe(library, message=message, preloaded=preloaded, defined_in=self.defined_in))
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
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.driver_mark)
            sent, crash = in_child(lambda send: self.load(library, pending, send))  # noqa: B023
            reports = {report["file"]: report for report in [{"file": library["file"]}, *sent]}
            reports[library["file"]].update(crash=crash, called_driver=os.path.exists(self.driver_mark))
            pending = [each for each in pending if each["file"] not in reports]
            yield from reports.values()


def import_modules(names: list[str]) -> dict[str, list[str]]:
    """The modules that each import added."""
    added = {}
    for name in names:
        before = set(sys.modules)
        importlib.import_module(name)
        print("imported", name, flush=True)
        added[name] = sorted(set(sys.modules) - before)
    return added


def module_files(top_levels: list[str]) -> dict[str, str]:
    """The files that Python has taken, or would take for these names, apart from its own library."""
    # An attribute of a lazy module would run it.
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    specs = [object.__getattribute__(each, "__dict__").get("__spec__") for each in modules]
    specs += [importlib.util.find_spec(name) for name in top_levels if name not in sys.modules]
    files = {spec.name: spec.origin for spec in specs if getattr(spec, "has_location", False)}
    standard = os.path.dirname(os.__file__)
    return {
        name: file for name, file in files.items() if "-packages/" in file or not file.startswith(standard)
    }


def main(request_file: str, result_file: str) -> None:
    with open(request_file) as stream:
        request = json.load(stream)
    start = time.monotonic()
    result: Record = {"added": import_modules(request["imports"])}
    result["import_seconds"] = time.monotonic() - start
    with open("/proc/self/maps") as maps:
        result["mapped"] = maps.read()
    result["modules"] = module_files(request["top_level"])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    result["loads"] = list(Loader(request).load_all(request["files"]))
    with open(result_file, "w") as stream:
        json.dump(result, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])
