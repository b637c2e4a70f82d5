"""Runs in the wheel's own Python, and does with the installed wheels what a user does first.

It uses the standard library and no other part of the agent. It reports facts, and tebuild judges them.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import signal
import sys
import time
import traceback

from . import process
from .children import Journal, Record, limit_time, redirect_output
from .imports import Importer, describe_error, packages_above
from .loader import Loader


def import_named(names: list[str], journal: Journal, watch: process.Watch, seconds: int) -> None:
    """Imports `test.imports` in this process. The log ends at the first failure, which tebuild quotes."""
    for name in names:
        report = {"kind": "named", "subject": name, "module": name}
        before = set(sys.modules)
        try:
            for step in [*packages_above(name), name]:
                report["failed_in"] = step
                journal.add("imports", {**report, "error": "the process ended"})
                limit_time(seconds)
                with watch.step(step):
                    importlib.import_module(step)
        except BaseException as error:
            traceback.print_exc()
            redirect_output(os.devnull)
            journal.add("imports", {**report, **describe_error(error)})
        else:
            print("imported", name, flush=True)
            journal.add("imports", {**report, "added": sorted(set(sys.modules) - before)})
    limit_time(0)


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


def main(request_file: str) -> None:
    with open(request_file) as stream:
        request: Record = json.load(stream)
    journal = Journal(request["journal"])
    start = time.monotonic()
    process.hide_modules(set(request["hidden"]))
    # The framework is imported once, and every child process inherits it.
    if request["framework"]:
        importlib.import_module(request["framework"])
        print("imported", request["framework"], flush=True)
    facts: Record = {"framework_pybind11": process.pybind11_registries()}
    watch = process.Watch(journal, request["driver_mark"])
    import_named(request["imports"], journal, watch, request["seconds"])
    facts["import_seconds"] = time.monotonic() - start
    with open("/proc/self/maps") as maps:
        facts["mapped"] = maps.read()
    facts["modules"] = module_files(request["top_level"])

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    loader = Loader(request, watch)
    crashed = set()
    for load in loader.load_all(request["files"]):
        journal.add("loads", load)
        if load.get("crash"):
            crashed.add(load["file"])
    subjects = [each for each in request["subjects"] if each.get("file") not in crashed]
    for report in Importer(request, loader, watch).import_all(subjects):
        journal.add("imports", report)
    journal.add("facts", facts)
    limit_time(request["seconds"])  # a thread that an import started can keep Python from ending
