"""Parts from a Python index. The engine's own uv installs them for any arch, at native speed."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..interpreter import VENV
from ..protocol import run
from ..tasks.install import InstallRequest, PartRequest
from . import framework_libraries
from .store import WARNINGS, download_cache, read_part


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


def resolve(part: PartRequest, uv_options: list[str], env: dict[str, str]) -> list[str]:
    """Exact versions, less those that the parts underneath already have."""
    underneath = [pin for base in part["over"] for pin in read_part(base)["packages"]]
    preferred = [pin for other in part["prefer"] for pin in read_part(other)["packages"]]
    fixed = [pin for pin in underneath if pin.startswith(tuple(part["fixed_prefixes"]))]
    wanted = wanted_specs(part)
    beside = [pin for base in part["beside"] for pin in read_part(base)["packages"]]
    # A newer cuDNN must not bring a cuBLAS that would hide the framework's.
    brought = set(framework_libraries.versions_in(beside, part["fitted"]))
    brought -= {name_of(spec) for spec in part["unless_present"].values() if spec in wanted}
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            "wanted": wanted,
            "excluded": part["exclude"] + sorted(brought),
            "overrides": part["overrides"],
            "fixed": [pin for pin in fixed if name_of(pin) not in map(name_of, part["overrides"])],
            "pins": [pin for pin in underneath + preferred if name_of(pin) not in part["exclude"]],
        }
        for name, lines in files.items():
            Path(scratch, name).write_text("".join(f"{line}\n" for line in lines))
        command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *uv_options]
        command += ["--excludes=excluded", "--overrides=overrides", "--constraints=fixed"]
        command += ["--output-file=pins", "wanted"]
        run(command, f"choosing the packages of {part['name']}", cwd=scratch, env=env)
        return [pin for pin in Path(scratch, "pins").read_text().splitlines() if pin not in underneath]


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


def install(part: PartRequest, request: InstallRequest) -> list[str]:
    folder = Path(part["path"])
    python = request["native_python"]
    options = [f"--python-platform={platform(part, request)}"]
    if part["python"]:
        # The part's own Python may be of another arch, and the installer's has the same version.
        python = sys.executable
        options.append(f"--python-version={part['python']}")
    options.append(f"--python={python}")
    env = {**os.environ, "UV_CACHE_DIR": str(download_cache(part, "uv"))}
    if part["index"]:
        env["UV_INDEX"] = part["index"]
    if part["index"] and part["over"]:
        # A framework's index has a few versions of common packages, and the others must stay in reach.
        env["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    pins = part["pins"] or resolve(part, options, env)
    pins, warnings = framework_libraries.fit(pins, part, python, env)
    (folder / WARNINGS).write_text("".join(f"{text}\n" for text in warnings))
    if pins:
        command = [
            "uv",
            "pip",
            "install",
            "--no-deps",
            "--link-mode=hardlink",
            f"--target={folder}",
            *options,
        ]
        run([*command, "--", *pins], f"installing {part['name']}", env=env)
    aim_scripts_at_the_venv(folder, python)
    # The part is read-only later, and compiling a framework's modules under qemu would take minutes.
    compile_all = [
        python,
        "-m",
        "compileall",
        "-qq",
        "-j0",
        "-x/tests?/",
        "--invalidation-mode=unchecked-hash",
    ]
    subprocess.run([*compile_all, folder], stderr=subprocess.DEVNULL)
    return pins
