"""Imports every extension module of the wheel, and resolves every entry point.

Each is a subject: a record with `kind` and `subject`, and either `file`, or `module` and `attribute`.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import itertools
import os
import re
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

from .children import Record, Send, flush_output, in_child, limit_time, redirect_output, take_mark
from .loader import MISSING_FILE, MISSING_SYMBOL, Loader, handle_of
from .process import Watch

MOST_OUTPUT = 3000
MOST_WRAPPERS = 5
NO_WRAPPER = re.compile(r"^tests?/|/(__main__|setup|conftest|test_\w+)\.py")


def packages_above(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts))]


def is_raised_by_handler(error: BaseException) -> bool:
    """As opposed to the failure of another import that the handler tried."""
    handled = error.__context__.__traceback__ if error.__context__ else None
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not handled or handled.tb_frame not in frames:
        return False
    below = frames[frames.index(handled.tb_frame) + 1 :]
    return not any(frame.f_code.co_name in ("<module>", "followed") for frame in below)


def describe_error(error: BaseException) -> Record:
    """`missing` is the module that Python did not find, even if the project then raised another error."""
    # NumPy's import_array prints the cause, with PyErr_Print, and then raises an error of its own.
    printed = getattr(sys, "last_value", None)
    chain = [error, printed] if printed else [error]
    for each in chain:
        cause = each.__cause__ or (each.__context__ if is_raised_by_handler(each) else None)
        chain += [cause] if cause and cause not in chain else []
    missing = [each.name for each in chain if isinstance(each, ModuleNotFoundError) and each.name]
    text = next((line for line in str(error).splitlines() if line.strip()), "")
    return {
        "error": f"{type(error).__name__}: {text}".removesuffix(": "),
        "missing": next(iter(missing), ""),
        "exited": isinstance(error, SystemExit),
    }


def resolve_entry_point(subject: Record) -> None:
    found = importlib.import_module(subject["module"])
    target = functools.reduce(getattr, filter(None, subject["attribute"].split(".")), found)
    if subject["kind"] == "script" and not callable(target):
        raise TypeError(f"{subject['attribute']} cannot be called")


class Importer:
    def __init__(self, request: Record, loader: Loader, watch: Watch) -> None:
        self.loader, self.watch = loader, watch
        self.own_packages = set(request["packages"])  # the folders that have an __init__ of the wheels
        self.alone: bool = request["alone"]
        self.seconds: int = request["seconds"]
        self.scratch: str = request["scratch"]
        self.driver_mark: str = request["driver_mark"]
        self.output = f"{self.scratch}/output"
        self.failed_packages: dict[str, Record] = {}

    def named(self, subject: Record) -> Record:
        """Adds the module's name, and the packages that are imported before it."""
        if "file" not in subject:
            return {**subject, "packages": packages_above(subject["module"])}
        folder, name = os.path.split(subject["file"])
        # A .pth file or a package may have put an inner folder on the path.
        roots = [each for each in sys.path if os.path.isabs(each) and f"{folder}/".startswith(f"{each}/")]
        root = max(roots, key=len, default=folder)
        parts = [*filter(None, folder[len(root) :].split("/")), name.partition(".")[0]]
        if parts[-1] == "__init__":
            parts.pop()
        packages = [
            ".".join(parts[:count])
            for count in range(1, len(parts))
            if "/".join([root, *parts[:count]]) in self.own_packages
            and all(map(str.isidentifier, parts[:count]))
        ]
        skips_packages = self.alone and subject.get("failed_itself")
        return {**subject, "module": ".".join(parts), "packages": [] if skips_packages else packages}

    def wrappers_of(self, subject: Record) -> list[Record]:
        """The wheels' Python modules that name it. They may prepare its import, or be in a cycle with it."""
        name = re.compile(rf"\b{re.escape(subject['module'].rpartition('.')[2])}\b".encode())
        folders = sorted(self.own_packages, key=lambda each: (each != os.path.dirname(subject["file"]), each))
        files = (file for folder in folders for file in sorted(Path(folder).glob("*.py")))
        files = (file for file in files if not NO_WRAPPER.search(f"{file.parent.name}/{file.name}"))
        found = itertools.islice((file for file in files if name.search(file.read_bytes())), MOST_WRAPPERS)
        names = [self.named({"file": str(file)})["module"] for file in found]
        return [self.named({"kind": "plugin", "module": each, "attribute": ""}) for each in names]

    def import_file(self, subject: Record) -> None:
        """Imports a module by its name if that leads to its file, and otherwise from the file."""
        name, file = subject["module"], os.path.realpath(subject["file"])
        if file in self.watch.imported:
            return
        parent = name.rpartition(".")[0]
        if name not in sys.modules and (not parent or parent in subject["packages"]):
            found = importlib.util.find_spec(name)
            if found and found.origin and os.path.realpath(found.origin) == file:
                importlib.import_module(name)
                return
        loader = ExtensionFileLoader(name, subject["file"])
        spec = importlib.util.spec_from_file_location(name, subject["file"], loader=loader)
        assert spec
        loader.exec_module(importlib.util.module_from_spec(spec))

    def with_help(self, action: Callable[[], object], may_preload: bool) -> None:
        """Gets a module past the loader's refusals, which its load reports, so that its other faults show."""
        helped: set[str] = set()
        while True:
            try:
                action()
                return
            except ImportError as error:
                is_loaders = MISSING_FILE.match(str(error)) or MISSING_SYMBOL.match(str(error))
                if not is_loaders or not error.path or error.path in helped:
                    raise
                helped.add(error.path)
                preloaded: list[str] = []
                refusal = self.loader.open_with_help(error.path, os.RTLD_NOW, preloaded)
                if refusal or (preloaded and not may_preload):
                    raise

    def attempt(self, subject: Record, send: Send) -> None:
        """Sends a report before each step, in case the step ends the process, and then a final one."""
        file = os.path.realpath(subject["file"]) if "file" in subject else ""
        if file in self.watch.imported:
            return send({**subject, "final": True})
        report, earlier = dict(subject), len(self.loader.absent)

        def update(**facts: object) -> None:
            report.update(facts, stand_ins=self.loader.absent[earlier:])
            send(report)

        def step(name: str, action: Callable[[], object], may_preload: bool) -> None:
            update(failed_in=name)
            take_mark(self.driver_mark)
            limit_time(self.seconds)
            sys.last_value = None
            with self.watch.step(name):
                self.with_help(action, may_preload)

        self.loader.on_stand_in = update
        redirect_output(self.output)
        try:
            for package in subject["packages"]:
                if package in self.failed_packages:
                    return send({**subject, **self.failed_packages[package], "final": True})
                # A package that fails to load its own module has had its chance to load the rest by hand.
                step(package, functools.partial(importlib.import_module, package), may_preload=False)
            report["is_loaded_as_library"] = bool(file and handle_of(file)) and file not in self.watch.tried
            action = self.import_file if file else resolve_entry_point
            step(subject["module"], functools.partial(action, subject), may_preload=bool(file))
        except BaseException as error:
            traceback.print_exc()
            if error in self.watch.failures_without_driver:
                take_mark(self.driver_mark)
            self.add_failure(report, describe_error(error))
        update(final=True)

    def add_failure(self, report: Record, facts: Record) -> None:
        flush_output()
        with open(self.output, errors="replace") as stream:
            report.update(
                facts, output=stream.read()[-MOST_OUTPUT:], called_driver=take_mark(self.driver_mark)
            )
        self.remember(report)

    def remember(self, report: Record) -> None:
        """A package that failed is not imported again for each of its modules."""
        if report.get("error") and report["failed_in"] in report["packages"]:
            shared = {
                "error",
                "missing",
                "exited",
                "crash",
                "output",
                "called_driver",
                "failed_in",
                "stand_ins",
            }
            self.failed_packages[report["failed_in"]] = {key: report[key] for key in shared & report.keys()}

    def import_together(self, subjects: list[Record], first: list[Record]) -> list[Record]:
        """Tries the subjects in one process, after those of `first`, and in a new one after each crash."""
        reports: dict[str, Record] = {}
        while pending := [each for each in subjects if each["subject"] not in reports]:

            def work(send: Send) -> None:
                for subject in first:
                    self.attempt(subject, lambda _: None)
                for subject in pending:
                    self.attempt(subject, send)

            sent, crash = in_child(work, self.scratch)
            reports |= {report["subject"]: report for report in sent}
            if not sent:  # one of `first` ended the process
                break
            if not sent[-1].get("final"):
                self.add_failure(sent[-1], {"error": f"the process ended with {crash}", "crash": crash})
            for report in reports.values():
                self.remember(report)
        return list(reports.values())

    def import_all(self, subjects: list[Record]) -> list[Record]:
        """One process serves all, so that a package is imported once. With `alone`, each has its own."""
        subjects = [*map(self.named, subjects)]
        if self.alone:
            return [report for subject in subjects for report in self.import_together([subject], [])]
        reports = {each["subject"]: each for each in self.import_together(subjects, [])}

        def to_retry() -> list[Record]:
            failed = [each for each in subjects if "file" in each and reports[each["subject"]].get("error")]
            return [each for each in failed if reports[each["subject"]].get("crash") != "SIGALRM"]

        def retry(again: list[Record], first: list[Record]) -> bool:
            again = [each for each in again if first and not self.failed_packages.keys() & each["packages"]]
            mended = [each for each in self.import_together(again, first) if not each.get("error")]
            reports.update({each["subject"]: each for each in mended})
            return bool(mended)

        # A module may need another one first, as a class needs the module of its base.
        while retry(
            to_retry(), [each for each in reports.values() if "file" in each and not each.get("error")]
        ):
            pass
        for subject in to_retry():
            retry([subject], self.wrappers_of(subject))
        return list(reports.values())
