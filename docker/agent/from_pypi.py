"""Parts from a Python index. The engine's own uv installs them for any arch, at native speed."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path

import tomllib
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .download import run_client
from .interpreter import VENV, describe_torch, python_command
from .protocol import Failure, Json
from .store import download_cache, read_part

# These hold programs, which must be the builder's own whatever the target's arch.
NATIVE_TOOLS = {"cmake", "ninja", "patchelf"}


def name_of(spec: str) -> str:
    try:
        return str(canonicalize_name(Requirement(spec).name))
    except InvalidRequirement as error:
        raise Failure(f"{spec!r} is no requirement: {error}", "write it as pip takes it", "input") from None


def declared_requirements(pyproject: str) -> list[str]:
    try:
        return list(tomllib.loads(pyproject).get("build-system", {}).get("requires", []))
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"pyproject.toml: [build-system] is not valid TOML: {error}", kind="input") from None


def wanted_specs(part: Json) -> list[str]:
    specs = list(part["specs"])
    requirements = part["requirements"] + declared_requirements(part["pyproject"])
    specs += [each for each in requirements if (name_of(each) in NATIVE_TOOLS) == (part["role"] == "tools")]
    for header, spec in part["unless_present"].items():
        if not any(next(Path(base).glob(f"nvidia/*/include/{header}"), None) for base in part["beside"]):
            specs.append(spec)
    return specs


def resolve(part: Json, uv_options: list[str], env: dict[str, str]) -> list[str]:
    """Exact versions, less those that the parts underneath already have."""
    underneath = [pin for base in part["over"] for pin in read_part(base)["packages"]]
    preferred = [pin for other in part["prefer"] for pin in read_part(other)["packages"]]
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            "wanted": wanted_specs(part),
            "excluded": part["exclude"],
            # torch needs exactly its own CUDA libraries. Anything else is only a preference.
            "fixed": [pin for pin in underneath if re.match("nvidia-|triton=", pin)]
            if part["exclude"]
            else [],
            "pins": [pin for pin in underneath + preferred if name_of(pin) not in part["exclude"]],
        }
        for name, lines in files.items():
            Path(scratch, name).write_text("".join(f"{line}\n" for line in lines))
        command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *uv_options]
        command += ["--excludes=excluded", "--constraints=fixed", "--output-file=pins", "wanted"]
        run_client(command, f"choosing the packages of {part['role']}", cwd=scratch, env=env)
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


def install(part: Json, job: Json) -> Json:
    folder = Path(part["path"])
    python = f"{job['native_python']}/bin/python3"
    options = [
        f"--python={python}",
        f"--python-platform={part['arch']}-manylinux_{job['glibc'].replace('.', '_')}",
    ]
    env = {**os.environ, "UV_CACHE_DIR": str(download_cache(part, "uv"))}
    if part["index"]:
        env["UV_INDEX"] = part["index"]
    pins = part["pins"] or resolve(part, options, env)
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
        run_client([*command, "--", *pins], f"installing {part['role']}", env=env)
    aim_scripts_at_the_venv(folder, python)
    # The part is read-only later, and compiling torch's modules under qemu would take minutes.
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
    record: Json = {"packages": pins}
    if part["role"] == "torch":
        record["torch"] = describe_torch(python_command(job), {**os.environ, "PYTHONPATH": str(folder)})
    return record
