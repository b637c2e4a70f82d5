"""The smoke test: pip installs the wheels, Python imports them, and loader.py loads their libraries."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from .. import distributions, hooks, interpreter, source, wheel_code
from ..build.cuda_home import DRIVER_MARK
from ..links import link_into
from ..protocol import ROOT, TASK_FOLDER, Failure, progress, run
from ..tasks.test import FoundLibrary, LoadReport, TestRequest, TestResult, WheelToTest
from .loader import MISSING_SYMBOL, Record

WHEELS = TASK_FOLDER / "wheels"
SCRATCH = ROOT / "test"
RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"


def create_environment(request: TestRequest) -> dict[str, str]:
    env = {**os.environ, "PATH": f"{interpreter.PYTHON.parent}:{os.environ['PATH']}", "HOME": "/tmp"}
    # An image's PYTHONPATH may have a copy of the package, so its folders are treated as its site-packages.
    entries = env.pop("PYTHONPATH", "").split(":")
    folders = [entry for entry in entries if os.path.isabs(entry) and os.path.isdir(entry)]
    if archives := [entry for entry in entries if os.path.isfile(entry)]:
        env["PYTHONPATH"] = ":".join(archives)
    request["image_site"] = folders + request["image_site"]
    interpreter.create_venv(request, as_installed=True)
    interpreter.add_system_zlib(request)
    return {**env, **request["env"]}


def before_overrides(request: TestRequest, env: dict[str, str]) -> dict[str, str]:
    """A user replaces a library that the framework pins after the install, so pip must still see that one."""
    if not request["overridden"]:
        return env
    folder = SCRATCH / "pinned"
    for part in request["overridden"]:
        link_into(folder, Path(part).glob("nvidia_*.dist-info"))
    return {**env, "PYTHONPATH": ":".join(filter(None, [str(folder), env.get("PYTHONPATH")]))}


def install(wheels: list[WheelToTest], env: dict[str, str]) -> None:
    """Installs the wheels by requirement, as a user does, and checks that pip took these very files."""
    progress("pip install")
    report = SCRATCH / "pip.json"
    pip = [str(interpreter.PYTHON), "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
    pip += ["--no-index", f"--find-links={WHEELS}", "--no-compile", "--root-user-action=ignore"]
    wanted = [f"{wheel['package']}=={wheel['version']}" for wheel in wheels]
    run([*pip, f"--report={report}", *wanted], "installing the wheels with pip", env=env)
    taken = {each["download_info"]["url"] for each in json.loads(report.read_text())["install"]}
    for wheel in wheels:
        if (WHEELS / wheel["file"]).as_uri() not in taken:
            raise Failure(
                f"pip did not install {wheel['file']}: it found another copy of {wheel['package']}",
                "remove that copy from the row's `image`, or from PYTHONPATH in `test.env`",
            )


def with_driver_stub(env: dict[str, str]) -> dict[str, str]:
    folders = [env.get("LD_LIBRARY_PATH"), str(TASK_FOLDER / "stubs")]
    return {**env, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def run_project_tests(request: TestRequest, env: dict[str, str]) -> None:
    # The package's name counts too, since the wheel may be missing the module of that name.
    modules = {*request["imports"], *(wheel["package"].replace("-", "_") for wheel in request["wheels"])}
    for wheel in request["wheels"]:
        modules |= wheel_code.modules_of(WHEELS / wheel["file"])
    hooks.hide_modules(source.top(), wheel_code.top_levels(modules) - {request["framework"]})
    folder = source.PROJECT / request["directory"]
    hooks.run_commands("test.command", request["project_tests"], folder, with_driver_stub(env))


class Loading:
    """Runs loader.py, and adds to its reports who owns each file."""

    def __init__(self, request: TestRequest, env: dict[str, str]) -> None:
        self.site = site = interpreter.site_packages(request)
        self.env = {**with_driver_stub(env), DRIVER_MARK: str(SCRATCH / "driver-called")}
        self.framework = [request["framework"]] if request["framework"] else []
        self.installed = distributions.Libraries(site, [*map(Path, request["site"] + request["image_site"])])
        self.modules = {
            each["package"]: wheel_code.modules_of(WHEELS / each["file"]) for each in request["wheels"]
        }
        self.libraries = {
            str(interpreter.VENV / library["installed"]): (wheel["package"], library)
            for wheel in request["wheels"]
            for library in wheel["libraries"]
        }

    def run(self, imports: list[str], files: list[str], quietly: bool = False) -> Record:
        request = {
            "imports": self.framework + imports,
            "top_level": sorted(wheel_code.top_levels(set().union(*self.modules.values()))),
            "libraries": [
                {**library, "file": file, "parent": self.parent_package(Path(file))}
                for file, (_, library) in self.libraries.items()
            ],
            "files": files,
            "installed": {name: paths[0] for name, paths in self.installed.by_name.items()},
            "driver_mark": self.env[DRIVER_MARK],
        }
        given, result = SCRATCH / "request.json", SCRATCH / "result.json"
        given.write_text(json.dumps(request))
        script = Path(__file__).with_name("loader.py")
        argv = [
            str(each)
            for each in (interpreter.PYTHON, "-Xfaulthandler", "-c", RUN_SCRIPT, script, given, result)
        ]
        result.unlink(missing_ok=True)
        output = subprocess.DEVNULL if quietly else None
        status = subprocess.call(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, env=self.env
        )
        if status != 0 or not result.exists():
            raise Failure("the import failed", status=status or 1)
        return dict(json.loads(result.read_text()))

    def parent_package(self, file: Path) -> str:
        return ".".join(file.parent.relative_to(self.site).parts) if file.is_relative_to(self.site) else ""

    def load_all(self, imports: list[str]) -> tuple[Record, int]:
        """The facts, and the status of a failed import. The libraries may then show why it failed."""
        try:
            facts = self.run(imports, list(self.libraries))
        except Failure as failure:
            if not imports or not self.libraries:
                raise
            return self.run([], list(self.libraries), quietly=True), failure.report["status"]
        # A library may crash only beside its alternative, which an import chose.
        crashed = [load["file"] for load in facts["loads"] if load.get("crash")]
        if crashed and imports:
            alone = {load["file"]: load for load in self.run([], crashed, quietly=True)["loads"]}
            facts["loads"] = [alone.get(load["file"], load) for load in facts["loads"]]
        return facts, 0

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

    def report(self, load: Record) -> LoadReport:
        package, library = self.libraries[load["file"]]
        blamed = match[1] if (match := MISSING_SYMBOL.match(load.get("message", ""))) else ""
        return {
            "package": package,
            "path": library["path"],
            "loaded": load.get("loaded", False),
            "message": load.get("message", ""),
            "unbound": load.get("unbound", []),
            "blamed": self.found(blamed),
            "needed": [self.found(load.get("needed", {}).get(name, ""), name) for name in library["needed"]],
            "preloaded": [*map(self.found, load.get("preloaded", []))],
            "defined_in": {
                name: [*map(self.found, files)] for name, files in load.get("defined_in", {}).items()
            },
            "crash": load.get("crash", ""),
            "called_driver": load.get("called_driver", False),
        }


def imported_packages(
    tested: WheelToTest, modules: dict[str, set[str]], added: dict[str, list[str]]
) -> list[str]:
    """The other wheels that the one under test imports, as the run and its import statements show."""
    own = modules[tested["package"]]
    run_time = {module for name, others in added.items() if name in own for module in others} - own
    written = wheel_code.names_imported_by(WHEELS / tested["file"]) - wheel_code.top_levels(own)
    return [
        name
        for name, theirs in modules.items()
        if theirs & run_time or wheel_code.top_levels(theirs) & written
    ]


def other_copies(modules: set[str], files: dict[str, str]) -> dict[str, str]:
    """The wheels' modules that Python takes from elsewhere; of a package, only the package."""
    real = {name: os.path.realpath(file) for name, file in files.items() if name in modules}
    copies = {name: file for name, file in real.items() if not Path(file).is_relative_to(ROOT)}
    return {name: file for name, file in copies.items() if name.rpartition(".")[0] not in copies}


def test(request: TestRequest) -> TestResult:
    wheels = request["wheels"]
    result: TestResult = {
        "has_compiler": any(map(shutil.which, ("cc", "gcc", "c++", "g++", "nvcc"))),
        "used_stub": False,
        "import_status": 0,
        "loads": [],
        "required": {},
        "imported_packages": [],
        "other_copies": {},
        "loads_by_hand": False,
    }
    env = create_environment(request)
    SCRATCH.mkdir()
    os.chdir("/tmp")
    install(wheels, before_overrides(request, env))
    if request["command"]:
        progress(request["command"][0])
        run(["env", *request["command"]], "the GPU test", env=env)
        return result
    if request["project_tests"]:
        run_project_tests(request, env)
        return result
    start = time.monotonic()
    loading = Loading(request, env)
    progress(", ".join([*(f"import {name}" for name in request["imports"]), "load the binaries"]))
    facts, result["import_status"] = loading.load_all(request["imports"])
    result["loads"] = [loading.report(load) for load in facts["loads"]]
    files = [library["file"] for load in result["loads"] for library in load["needed"]]
    result["used_stub"] = any(f"{TASK_FOLDER}/stubs/" in text for text in [facts["mapped"], *files])
    result["required"] = distributions.required_by(list(loading.modules), interpreter.SITE, request["arch"])
    result["imported_packages"] = imported_packages(wheels[-1], loading.modules, facts["added"])
    result["other_copies"] = other_copies(set().union(*loading.modules.values()), facts["modules"])
    result["loads_by_hand"] = any(wheel_code.loads_by_hand(WHEELS / wheel["file"]) for wheel in wheels)
    print(
        f"loading took {time.monotonic() - start - facts['import_seconds']:.2f} s beyond the imports",
        flush=True,
    )
    return result
