"""The smoke test of installed wheels: runs the probe in their Python, and adds who owns each file.

It needs only that Python and the wheels' files, and changes nothing outside its scratch folder.
"""

from __future__ import annotations

import json
import mmap
import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from .. import distributions, wheel_code
from ..protocol import Failure, progress
from ..tasks.test import Effect, FoundLibrary, ImportReport, LoadReport, TestRequest, TestResult
from . import start_up
from .probe.children import Journal, Record
from .probe.loader import MISSING_SYMBOL
from .probe.process import PYBIND11_REGISTRY

# The probe is imported from its file, so that the agent's folder never comes onto the path.
START_PROBE = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("_tebuild_probe", sys.argv.pop(1))
probe = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(probe)
probe.main(sys.argv.pop(1))
"""
DRIVER_MARK = "driver-called"  # the file in the scratch folder that a call of the driver's stub creates
PYBIND11_KEY = re.compile(PYBIND11_REGISTRY.encode() + rb"v\d\w*__")


@dataclass
class Installation:
    """A Python environment in which the wheels are installed."""

    python: Path
    prefix: Path
    site: Path
    wheels: Path  # the folder with their files
    scratch: Path
    env: dict[str, str]
    seconds: int  # that one import or load may take
    linked: list[Path] = field(default_factory=list)  # the folders that `site` links to
    root: Path | None = None  # contains every file of the environment, if `prefix` does not
    stubs: Path | None = None  # of the driver's libraries
    tools: set[str] = field(default_factory=set)  # packages that are hidden, unless the wheels require them


def empty_result() -> TestResult:
    return {
        "has_compiler": False,
        "used_stub": False,
        "import_status": 0,
        "loads": [],
        "required": {},
        "imported_packages": [],
        "other_copies": {},
        "loads_by_hand": False,
        "imports": [],
        "effects": [],
        "providers": {},
        "framework_pybind11": [],
    }


def import_report(report: Record) -> ImportReport:
    error = report.get("error", "")
    return {
        "kind": report["kind"],
        "subject": report["subject"],
        "module": report.get("module", ""),
        "error": error,
        "failed_in": report.get("failed_in", "") if error else "",
        "missing": report.get("missing", ""),
        "crash": report.get("crash", ""),
        "exited": report.get("exited", False),
        "output": report.get("output", ""),
        "called_driver": report.get("called_driver", False),
        "stand_ins": report.get("stand_ins", []),
        "is_loaded_as_library": report.get("is_loaded_as_library", False),
        "needs_own_process": report.get("needs_own_process", False),
    }


@dataclass
class Run:
    """What one start of the probe found."""

    status: int
    facts: Record  # empty if the process ended early
    loads: dict[str, Record]  # by file
    imports: dict[tuple[str, str], Record]  # by kind and subject
    effects: list[Record]


class Probe:
    def __init__(self, installation: Installation, request: TestRequest) -> None:
        self.installation, self.site = installation, installation.site
        self.framework = request["framework"]
        self.installed = distributions.Libraries(self.site, installation.linked)
        self.files = {each["package"]: installation.wheels / each["file"] for each in request["wheels"]}
        self.modules = {package: wheel_code.modules_of(file) for package, file in self.files.items()}
        self.libraries = {
            str(installation.prefix / library["installed"]): (wheel["package"], library)
            for wheel in request["wheels"]
            for library in wheel["libraries"]
        }
        self.tested = request["wheels"][-1]["package"]
        self.required = distributions.required_by(list(self.files), self.site, request["arch"])
        self.providers = distributions.providers_in(self.site)
        self.framework_pybind11: list[str] = []

    def subjects(self) -> list[Record]:
        """The extension modules and the entry points of the wheel under test."""
        modules = [
            {"kind": "module", "subject": library["path"], "file": file}
            for file, (package, library) in self.libraries.items()
            if package == self.tested and library["is_importable"]
        ]
        return modules + start_up.entry_points(self.files[self.tested])

    def hidden_modules(self) -> list[str]:
        hidden = self.installation.tools - {name for names in self.required.values() for name in names}
        return [
            name for name, packages in self.providers.items() if set(packages) <= hidden and name != "nvidia"
        ]

    def parent_package(self, file: Path) -> str:
        return ".".join(file.parent.relative_to(self.site).parts) if file.is_relative_to(self.site) else ""

    def run(self, imports: list[str], files: list[str], subjects: list[Record], *, again: str = "") -> Run:
        """A run that is made `again` prints nothing. Its value "alone" gives each subject its own process."""
        scratch = self.installation.scratch
        journal, given = Journal(f"{scratch}/journal"), scratch / "request.json"
        request = {
            "framework": self.framework,
            "imports": imports,
            "hidden": self.hidden_modules(),
            "top_level": sorted(wheel_code.top_levels(set().union(*self.modules.values()))),
            "packages": [
                str(self.site / each) for file in self.files.values() for each in wheel_code.packages_of(file)
            ],
            "libraries": [
                {**library, "file": file, "parent": self.parent_package(Path(file))}
                for file, (_, library) in self.libraries.items()
            ],
            "files": files,
            "subjects": subjects,
            "alone": again == "alone",
            "installed": {name: paths[0] for name, paths in self.installed.by_name.items()},
            "seconds": self.installation.seconds,
            "scratch": str(scratch),
            "journal": journal.file,
            "driver_mark": str(scratch / DRIVER_MARK),
        }
        given.write_text(json.dumps(request))
        journal.clear()
        # Python puts its working folder on the path, so that one must have no modules.
        folder = scratch / "empty"
        folder.mkdir(exist_ok=True)
        probe = Path(__file__).with_name("probe") / "__init__.py"
        status = subprocess.call(
            [self.installation.python, "-Xfaulthandler", "-c", START_PROBE, probe, given],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if again else None,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=self.installation.env,
        )
        facts = next(iter(journal.read("facts")), {})
        loads = {each["file"]: each for each in journal.read("loads")}
        reports = {(each["kind"], each["subject"]): each for each in journal.read("imports")}
        failed = not facts or any(each["kind"] == "named" and each.get("error") for each in reports.values())
        return Run(status or int(failed), facts, loads, reports, journal.read("effects"))

    def run_all(self, imports: list[str]) -> Run:
        files, subjects = list(self.libraries), self.subjects()
        run = self.run(imports, files, subjects)
        if not run.facts and imports:
            # An import ended the process, and the libraries may show why.
            rest = self.run([], files, subjects, again="together")
            run = Run(
                run.status, rest.facts, rest.loads, run.imports | rest.imports, run.effects + rest.effects
            )
        if not run.facts:
            raise Failure("the import failed", status=run.status)
        if not run.status:
            self.retry_alone(run, subjects, bool(imports))
        return run

    def retry_alone(self, run: Run, subjects: list[Record], has_imports: bool) -> None:
        """A library or a module may fail only beside its alternative, which an import chose."""
        crashed = [file for file, load in run.loads.items() if load.get("crash") and has_imports]
        again = []
        for subject in subjects:
            first = run.imports.get((subject["kind"], subject["subject"]), {})
            if subject.get("file") in crashed or (first.get("error") and not first.get("missing")):
                again.append({**subject, "failed_itself": first.get("failed_in") == first.get("module")})
        if not crashed and not again:
            return
        alone = self.run([], crashed, again, again="alone")
        run.loads |= alone.loads
        run.effects += alone.effects
        for key, report in alone.imports.items():
            first = run.imports.get(key, {})
            if not report.get("error") or not first or first.get("crash"):
                run.imports[key] = {**report, "needs_own_process": not report.get("error")}
            # The CUDA runtime asks the driver only once, so either run may be the one that saw the call.
            run.imports[key]["called_driver"] = any(each.get("called_driver") for each in (first, report))

    def pybind11_of(self, file: str, needed: list[FoundLibrary]) -> list[str]:
        """The pybind11 registries that a binary names, if it links the framework and so uses its types."""
        if not self.framework_pybind11 or all(each["package"] != self.framework for each in needed):
            return []
        with open(file, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return sorted({key.decode() for key in PYBIND11_KEY.findall(data)})

    def effects(self, run: Run) -> list[Effect]:
        pairs = {(each["kind"], each["cause"].removeprefix(f"{self.site}/")) for each in run.effects}
        return [{"kind": kind, "cause": cause} for kind, cause in sorted(pairs)]

    def found(self, file: str, soname: str = "") -> FoundLibrary:
        soname = soname or os.path.basename(file)
        copies = self.installed.by_name.get(soname, [])
        owner = self.installed.owner_of(file or next(iter(copies), ""))
        return {
            "soname": soname,
            "file": os.path.realpath(file) if file else "",
            "package": owner.name if owner else "",
            "version": owner.version if owner else "",
            "also_in": sorted({each.name for each in map(self.installed.owner_of, copies) if each}),
        }

    def load_report(self, load: Record) -> LoadReport:
        package, library = self.libraries[load["file"]]
        blamed = match[1] if (match := MISSING_SYMBOL.match(load.get("message", ""))) else ""
        needed = [self.found(load.get("needed", {}).get(name, ""), name) for name in library["needed"]]
        return {
            "package": package,
            "path": library["path"],
            "loaded": load.get("loaded", False),
            "message": load.get("message", ""),
            "unbound": load.get("unbound", []),
            "blamed": self.found(blamed),
            "needed": needed,
            "preloaded": [*map(self.found, load.get("preloaded", []))],
            "defined_in": {
                name: [*map(self.found, files)] for name, files in load.get("defined_in", {}).items()
            },
            "crash": load.get("crash", ""),
            "called_driver": load.get("called_driver", False),
            "absent": load.get("absent", []),
            "pybind11": self.pybind11_of(load["file"], needed),
        }


def imported_packages(
    package: str, wheel: Path, modules: dict[str, set[str]], added: dict[str, list[str]]
) -> list[str]:
    """The other wheels that the one under test imports, as the run and its import statements show."""
    own = modules[package]
    run_time = {module for name, others in added.items() if name in own for module in others} - own
    written = wheel_code.names_imported_by(wheel) - wheel_code.top_levels(own)
    return [
        name
        for name, theirs in modules.items()
        if theirs & run_time or wheel_code.top_levels(theirs) & written
    ]


def other_copies(modules: set[str], files: dict[str, str], root: Path) -> dict[str, str]:
    """The wheels' modules that Python takes from elsewhere; of a package, only the package."""
    real = {name: os.path.realpath(file) for name, file in files.items() if name in modules}
    copies = {name: file for name, file in real.items() if not Path(file).is_relative_to(root)}
    return {name: file for name, file in copies.items() if name.rpartition(".")[0] not in copies}


def examine(installation: Installation, request: TestRequest) -> TestResult:
    """Of the request, this reads `wheels`, `imports`, `framework` and `arch`."""
    start = time.monotonic()
    probe = Probe(installation, request)
    wheel = probe.files[probe.tested]
    progress(", ".join([*(f"import {name}" for name in request["imports"]), "load the binaries"]))
    run = probe.run_all(request["imports"])
    probe.framework_pybind11 = run.facts["framework_pybind11"]
    loads = [*map(probe.load_report, run.loads.values())]
    files = [run.facts["mapped"], *(library["file"] for load in loads for library in load["needed"])]
    paths = start_up.check_path_files(wheel, installation.site, installation.python, installation.env)
    added = {each["subject"]: each.get("added", []) for each in run.imports.values()}
    modules = set().union(*probe.modules.values())
    root = installation.root or installation.prefix.resolve()
    print(
        f"loading took {time.monotonic() - start - run.facts['import_seconds']:.2f} s beyond the imports",
        flush=True,
    )
    return {
        "has_compiler": False,
        "used_stub": bool(installation.stubs) and any(f"{installation.stubs}/" in text for text in files),
        "import_status": run.status,
        "loads": loads,
        "required": probe.required,
        "imported_packages": imported_packages(probe.tested, wheel, probe.modules, added),
        "other_copies": other_copies(modules, run.facts["modules"], root),
        "loads_by_hand": any(map(wheel_code.loads_by_hand, probe.files.values())),
        "imports": [*map(import_report, [*run.imports.values(), *paths])],
        "effects": probe.effects(run),
        "providers": probe.providers,
        "framework_pybind11": probe.framework_pybind11,
    }
