"""The state of the Python process: what it can import, and what imports do to it."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ExtensionFileLoader, PathFinder
from pathlib import Path
from typing import Any

from .children import Journal, take_mark

PYBIND11_REGISTRY = "__pybind11_internals_"
LIBM = ctypes.CDLL("libm.so.6")


def hide_modules(names: set[str]) -> None:
    """Python then fails to find these top-level modules, as if they were not installed."""
    find_spec = PathFinder.find_spec

    def find_unless_hidden(_: type, /, fullname: str, *arguments: Any, **options: Any) -> Any:
        return None if fullname in names else find_spec(fullname, *arguments, **options)

    PathFinder.find_spec = classmethod(find_unless_hidden)  # type: ignore[assignment]


def pybind11_registries() -> list[str]:
    """The keys under which pybind11 keeps its types. Only modules with one key know each other's."""
    address = ctypes.c_void_p
    interpreter = ctypes.PYFUNCTYPE(address)(("PyInterpreterState_Get", ctypes.pythonapi))()
    state = ctypes.PYFUNCTYPE(address, address)(("PyInterpreterState_GetDict", ctypes.pythonapi))(interpreter)
    keys = [*ctypes.cast(state, ctypes.py_object).value, *vars(builtins)]  # older versions use builtins
    return sorted(key for key in keys if isinstance(key, str) and key.startswith(PYBIND11_REGISTRY))


def present_effects() -> set[str]:
    holds = {
        "subnormals": sys.float_info.min / 2 == 0,
        "gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
    }
    return {effect for effect in holds if holds[effect]}


class Watch:
    """Notes which extension modules Python has run, and what each import changes for all other code."""

    def __init__(self, journal: Journal, driver_mark: str) -> None:
        self.journal, self.driver_mark = journal, driver_mark
        self.failures_without_driver: list[Exception] = []
        self.tried: set[str] = set()  # real paths, like the next
        self.imported: set[str] = set()
        self.causes: dict[str, str] = {}
        self.follow("create_module", self.tried, set())
        self.follow("exec_module", self.tried, self.imported)

    @contextlib.contextmanager
    def own_calls_of_the_driver(self) -> Iterator[None]:
        """A package that has asked for a GPU does not excuse the failure of a module that has not."""
        was_called = take_mark(self.driver_mark)
        try:
            yield
        except Exception as error:
            if not os.path.exists(self.driver_mark):
                self.failures_without_driver.append(error)
            raise
        finally:
            if was_called:
                Path(self.driver_mark).touch()

    def follow(self, method: str, started: set[str], finished: set[str]) -> None:
        original = getattr(ExtensionFileLoader, method)

        def followed(loader: ExtensionFileLoader, argument: Any) -> Any:
            file, before = os.path.realpath(loader.path), present_effects()
            started.add(file)
            with self.own_calls_of_the_driver():
                result = original(loader, argument)
            finished.add(file)
            for effect in present_effects() - before:
                self.causes.setdefault(effect, loader.path)
            return result

        setattr(ExtensionFileLoader, method, followed)

    @contextlib.contextmanager
    def step(self, subject: str) -> Iterator[None]:
        """Only what outlasts the step counts, since a package may undo what its module did."""
        before, float_mode = present_effects(), ctypes.create_string_buffer(256)
        LIBM.fegetenv(float_mode)
        self.causes.clear()
        try:
            yield
        finally:
            for effect in present_effects() - before:
                self.journal.add("effects", {"kind": effect, "cause": self.causes.get(effect, subject)})
            LIBM.fesetenv(float_mode)  # so that the next cause shows too
