"""The emulator part: qemu-user and the target's C library, unpacked from Debian's packages."""

import subprocess
import tempfile
from pathlib import Path

from ..protocol import run
from ..tasks.install import Download, PartRequest

APT = ["apt-get", "-o", "Acquire::Retries=3", "-o", "APT::Sandbox::User=root"]


def read_package_lists() -> None:
    run([*APT, "-o", "APT::Update::Error-Mode=any", "update"], "reading Debian's package lists")


def resolve(part: PartRequest, _request: Download) -> list[str]:
    read_package_lists()
    listing = run([*APT, "download", "--print-uris", *part["specs"]], "finding qemu", stdout=subprocess.PIPE)
    names = sorted(line.split()[1].split("_") for line in listing.splitlines())
    return [f"{name}={version.replace('%3a', ':')}" for name, version, _ in names]


def install(part: PartRequest, _request: Download) -> list[str]:
    folder = Path(part["path"])
    with tempfile.TemporaryDirectory() as scratch:
        read_package_lists()
        run([*APT, "download", *part["pins"]], "fetching qemu", cwd=scratch)
        for package in sorted(Path(scratch).glob("*.deb")):
            run(["dpkg-deb", "--extract", package, folder], f"unpacking {package.name}")
    for program in (folder / "usr/bin").iterdir():
        if program.name != f"qemu-{part['emulates']}-static":
            program.unlink()
    return part["pins"]
