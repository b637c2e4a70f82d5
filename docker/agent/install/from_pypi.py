"""Parts from a Python index. The engine's own uv installs them for any arch, at native speed."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..interpreter import VENV
from ..protocol import run
from ..tasks.install import InstallRequest, PartRequest
from . import framework_libraries
from .store import download_cache, read_part, warnings_file


def wanted_specs(part: PartRequest) -> list[str]:
    def is_present(header: str, spec: str) -> bool:
        wanted = Requirement(spec)
        for base in part["beside"]:
            versions = [
                pin.partition("==")[2] for pin in read_part(base)["packages"] if name_of(pin) == name_of(spec)
            ]
            # A library that takes no version of its own is asked for as an extra of the toolkit.
            fits = bool(wanted.extras) or all(version in wanted.specifier for version in versions)
            if fits and any(Path(base).glob(f"nvidia/*/include/{header}")):
                return True
        return False

    return part["specs"] + [
        spec for header, spec in part["unless_present"].items() if not is_present(header, spec)
    ]


def name_of(pin: str) -> str:
    return str(canonicalize_name(Requirement(pin).name))


def write_inputs(folder: str, files: dict[str, list[str]]) -> None:
    for name, lines in files.items():
        Path(folder, name).write_text("".join(f"{line}\n" for line in lines))


def read_solution(folder: str) -> dict[str, list[str]]:
    """Each pin, with the names of the packages that require it."""
    lines = [line.partition("  # via ") for line in Path(folder, "pins").read_text().splitlines()]
    return {pin.strip(): users.split(", ") for pin, _, users in lines}


def is_prerelease(pin: str) -> bool:
    return any(Version(each.version).is_prerelease for each in Requirement(pin).specifier)


def solve(files: dict[str, list[str]], uv_options: list[str], env: dict[str, str], what: str) -> list[str]:
    """A pre-release stays only if the packages that require it allow nothing else. uv also takes one to
    escape a conflict, where pip goes back to an earlier choice."""
    command = ["uv", "pip", "compile", "--quiet", "--no-header", "--annotation-style=line", *uv_options]
    command += ["--excludes=excluded", "--overrides=overrides", "--constraints=fixed"]
    command += ["--output-file=pins", "wanted"]
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(scratch, files)
        run(command, what, cwd=scratch, env=env)
        solution = read_solution(scratch)
        tried = set(files["pins"])
        while prereleases := [pin for pin in solution if pin not in tried and is_prerelease(pin)]:
            tried.add(pin := prereleases[0])
            users = [other for other in solution if name_of(other) in solution[pin]]
            write_inputs(scratch, {**files, "fixed": files["fixed"] + users})
            stricter = [*command, f"--prerelease-package={name_of(pin)}=disallow"]
            if subprocess.run(stricter, cwd=scratch, env=env, capture_output=True).returncode == 0:
                command, solution = stricter, read_solution(scratch)
    return list(solution)


def choose_versions(part: PartRequest, uv_options: list[str], env: dict[str, str]) -> list[str]:
    """Exact versions, less those that the parts underneath already have."""
    underneath = [pin for base in part["over"] for pin in read_part(base)["packages"]]
    preferred = [pin for other in part["prefer"] for pin in read_part(other)["packages"]]
    fixed = [pin for pin in underneath if pin.startswith(tuple(part["fixed_prefixes"]))]
    wanted = wanted_specs(part)
    beside = [pin for base in part["beside"] for pin in read_part(base)["packages"]]
    # A newer cuDNN must not bring a cuBLAS that would hide the framework's.
    brought = set(framework_libraries.versions_in(beside, part["fitted"]))
    brought -= {name_of(spec) for spec in part["unless_present"].values() if spec in wanted}
    files = {
        "wanted": wanted,
        "excluded": part["exclude"] + sorted(brought),
        "overrides": part["overrides"],
        "fixed": [pin for pin in fixed if name_of(pin) not in map(name_of, part["overrides"])],
        "pins": [pin for pin in underneath + preferred if name_of(pin) not in part["exclude"]],
    }
    pins = solve(files, uv_options, env, f"choosing the packages of {part['name']}")
    return [pin for pin in pins if pin not in underneath]


def aim_scripts_at_the_venv(folder: Path, python: str) -> None:
    shebang = f"#!{python}\n".encode()
    for script in folder.glob("bin/*"):
        with script.open("rb") as stream:
            body = stream.read() if stream.read(len(shebang)) == shebang else None
        if body is not None:
            script.unlink()
            script.write_bytes(f"#!{VENV}/bin/python\n".encode() + body)
            script.chmod(0o755)


def platform(part: PartRequest, request: InstallRequest) -> str:
    """uv knows no levels of manylinux between these."""
    minor = int((part["glibc"] or request["glibc"]).split(".")[1])
    return f"{part['arch']}-manylinux_2_{minor if minor >= 31 else 28 if minor >= 28 else 17}"


def python_for(part: PartRequest, request: InstallRequest) -> str:
    """The Python of the repair tools may be of another arch, and the installer's has the same version."""
    native = Path(request["native_python"])
    is_rows = part["python"] == request["target"]["python"]
    return str(native.parent.resolve() / native.name) if is_rows else sys.executable


def uv_settings(part: PartRequest, request: InstallRequest) -> tuple[list[str], dict[str, str]]:
    python = python_for(part, request)
    options = [f"--python-platform={platform(part, request)}", f"--python={python}"]
    if python == sys.executable:
        options.append(f"--python-version={part['python']}")
    env = {**os.environ, "UV_CACHE_DIR": str(download_cache(part, "uv"))}
    if part["index"]:
        env["UV_INDEX"] = part["index"]
    if part["index"] and part["over"]:
        # A framework's index has a few versions of common packages, and the others must stay in reach.
        env["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    return options, env


def resolve(part: PartRequest, request: InstallRequest) -> list[str]:
    options, env = uv_settings(part, request)
    pins = choose_versions(part, options, env)
    pins, warnings = framework_libraries.fit(pins, part, python_for(part, request), env)
    warnings_file(part).write_text("".join(f"{text}\n" for text in warnings))
    return pins


def install(part: PartRequest, request: InstallRequest) -> list[str]:
    options, env = uv_settings(part, request)
    command = ["uv", "pip", "install", "--no-deps", "--link-mode=hardlink", f"--target={part['path']}"]
    if part["pins"]:
        run([*command, *options, "--", *part["pins"]], f"installing {part['name']}", env=env)
    aim_scripts_at_the_venv(Path(part["path"]), python_for(part, request))
    return part["pins"]


def contents_of(folder: Path) -> list[str]:
    """The hash of every file. Those of scripts in RECORD depend on the path of the Python."""
    lines = [line for file in folder.glob("*.dist-info/RECORD") for line in file.read_text().splitlines()]
    scripts = [
        f"{file.name},{hashlib.sha256(file.read_bytes()).hexdigest()}"
        for file in folder.glob("bin/*")
        if file.is_file()
    ]
    return sorted(
        line for line in lines + scripts if not line.startswith("bin/") and "uv_cache.json" not in line
    )


def compile_modules(folder: Path, part: PartRequest, request: InstallRequest) -> None:
    """The part is read-only later, and compiling a framework's modules under qemu would take minutes."""
    options = ["-qq", "-j0", "-x/tests?/", "--invalidation-mode=unchecked-hash"]
    subprocess.run(
        [python_for(part, request), "-m", "compileall", *options, folder], stderr=subprocess.DEVNULL
    )
