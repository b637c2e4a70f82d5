"""Parts from conda-forge: Pythons, compilers, CUDA 12's nvcc, `libraries` and patchelf."""

from __future__ import annotations

import asyncio
import os
import re
from pathlib import Path

import rattler

from ..protocol import Failure, output
from ..tasks.install import Download, PartRequest
from .store import download_cache

# conda's own values name its build machine's compilers, and put its prefix into every RPATH.
NEUTRAL_BUILD_VARIABLES = {
    "CC": "gcc",
    "CXX": "g++",
    "AR": "ar",
    "LINKCC": "gcc",
    "LDSHARED": "gcc -shared",
    "BLDSHARED": "gcc -shared",
    "LDCXXSHARED": "g++ -shared",
    "CFLAGS": "-fno-strict-overflow -DNDEBUG -O2 -Wall",
    "CPPFLAGS": "",
    "LDFLAGS": "",
}


def channel() -> rattler.Channel:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
    return rattler.Channel(f"{alias}/conda-forge" if alias else "conda-forge")


async def solve(part: PartRequest, glibc: str, link: bool) -> list[str]:
    cache = download_cache(part, "conda")
    build = rattler.BuildString("0")
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in (("__glibc", glibc), ("__linux", "5.10"), ("__unix", "0"))
    ]
    records = await rattler.solve(
        [channel()],
        ["{} =={} {}".format(*pin.split("=")) for pin in part["pins"]] or part["specs"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        platforms=[rattler.Subdir(part["conda_platform"]), "noarch"],
        virtual_packages=system,
    )
    if link:
        await rattler.install(
            records,
            part["path"],
            cache_dir=cache / "packages",
            platform=rattler.Subdir(part["conda_platform"]),
            execute_link_scripts=False,
            show_progress=False,
        )
    return sorted(f"{each.name.normalized}={each.version}={each.build}" for each in records)


def replace_text(file: Path, text: str) -> None:
    """Writes a new file, since the old one is a hard link into the download cache."""
    file.unlink()
    file.write_text(text)


def neutralise_python(prefix: Path) -> None:
    for file in {each.resolve() for each in prefix.glob("lib/python3*/_sysconfigdata_*.py")}:
        replace_text(file, f"{file.read_text()}\nbuild_time_vars.update({NEUTRAL_BUILD_VARIABLES!r})\n")


def neutralise_compiler(prefix: Path) -> None:
    """Removes the prefix's RPATH, and the shared libstdc++, so that every link takes the static one."""
    for file in prefix.glob("lib/gcc/*/*/specs"):
        replace_text(file, re.sub(r"-rpath +" + re.escape(str(prefix)) + r"[\w/]*", "", file.read_text()))
    for link in prefix.rglob("libstdc++.so"):
        link.unlink()


def resolve(part: PartRequest, request: Download, link: bool = False) -> list[str]:
    try:
        return asyncio.run(solve(part, part["glibc"] or request["glibc"], link))
    except Exception as error:  # rattler's exceptions share no base class
        print(f"error: {error}", file=output(), flush=True)
        raise Failure(f"installing {', '.join(part['specs'])} from conda-forge failed") from None


def install(part: PartRequest, request: Download) -> list[str]:
    packages = resolve(part, request, link=True)
    print("installed", *packages, file=output(), flush=True)
    neutralise_python(Path(part["path"]))
    neutralise_compiler(Path(part["path"]))
    return packages
