"""Holds a core's CUDA libraries down to those that its frameworks bring, from their metadata alone."""

from __future__ import annotations

import subprocess
import tempfile
from fnmatch import fnmatch

from packaging.requirements import Requirement
from packaging.version import Version

from ..protocol import Failure, run
from ..tasks.install import FrameworkBuild, PartRequest


def versions_in(pins: list[str], patterns: list[str]) -> dict[str, Version]:
    pairs = (pin.partition("==") for pin in pins)
    return {
        name: Version(version) for name, _, version in pairs if any(fnmatch(name, each) for each in patterns)
    }


def resolve(build: FrameworkBuild, index: str, arch: str, python: str, env: dict[str, str]) -> list[str]:
    command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", f"--python={python}"]
    command += [f"--python-version={build['python']}", f"--python-platform={arch}-manylinux_2_36"]
    with tempfile.NamedTemporaryFile("w") as wanted:
        print(*build["specs"], sep="\n", file=wanted, flush=True)
        what = f"reading the requirements of {', '.join(build['specs'])}"
        env = {**env, "UV_INDEX": index} if index else env
        return run([*command, wanted.name], what, env=env, stdout=subprocess.PIPE).split()


def brought_by(
    build: FrameworkBuild, part: PartRequest, python: str, env: dict[str, str]
) -> dict[str, Version]:
    """A build that keeps the libraries inside itself does not name them, but its x86_64 twin does."""
    for arch in dict.fromkeys([part["arch"], "x86_64"]):
        if versions := versions_in(resolve(build, build["index"], arch, python, env), part["fitted"]):
            return versions
    return {}


def fit(pins: list[str], part: PartRequest, python: str, env: dict[str, str]) -> tuple[list[str], list[str]]:
    """`pins` with none newer than a framework's where the specs allow it, and warnings about the rest."""
    if not part["fit"]:
        return pins, []
    chosen, warnings = versions_in(pins, part["fitted"]), []
    wanted = {each.name: each.specifier for each in map(Requirement, part["specs"])}
    for build in part["fit"] if chosen else []:
        framework = ", ".join(build["specs"])
        try:
            brought = brought_by(build, part, python, env)
        except Failure:
            if not build["index"]:
                raise
            # A core could always be built without the framework's own index.
            warnings.append(
                f"the index of {framework} gave no answer, so the core may need newer libraries; "
                "pin them in `cuda_components`, or set `torch_index`"
            )
            continue
        for name, version in brought.items():
            if name not in chosen or chosen[name] <= version:
                continue
            if name not in wanted or version in wanted[name]:
                chosen[name] = version
            else:
                warnings.append(
                    f"`cuda_components` asks for {name} {chosen[name]}, and {framework} brings {version}"
                )
    names = [pin.partition("==")[0] for pin in pins]
    return [f"{name}=={chosen[name]}" if name in chosen else pin for name, pin in zip(names, pins)], warnings
