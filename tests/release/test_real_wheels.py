"""inspect and verify on wheels from PyPI, against cuobjdump, readelf and auditwheel.

The wheels (2 GB) are kept in TEBUILD_WHEEL_CACHE, or else in build/wheels.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from support import tebuild
from support.downloads import download_wheel
from support.wheels import Repeated, findings_of, installers_accept, write_wheel

# The requirement, the arch, and the rules that the wheel really breaks.
WHEELS = [
    ("transformer_engine_cu13==2.21.0", "x86_64", set()),
    ("transformer_engine_cu13==2.21.0", "aarch64", set()),
    ("torch==2.11.0", "x86_64", set()),
    ("nvidia_cublas==13.1.0.3", "aarch64", set()),
    ("nvidia_curand_cu12==10.3.9.90", "x86_64", set()),
    ("nvidia_cuda_runtime==13.0.96", "x86_64", set()),
    ("cupy_cuda13x==14.2.0", "x86_64", {"tag-mismatch", "symbol-version"}),
    ("numpy==2.3.4", "x86_64", set()),
    ("numpy==2.3.4", "aarch64", set()),
    ("torchvision==0.26.0", "x86_64", {"rpath"}),
    ("torchvision==0.26.0", "aarch64", {"rpath"}),
]
MACHINES = {"Advanced Micro Devices X86-64": "x86_64", "AArch64": "aarch64"}
each_wheel = pytest.mark.parametrize(("requirement", "arch"), [row[:2] for row in WHEELS])


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True, errors="replace").stdout


def newest(family, version_needs):
    versions = re.findall(rf"Name: {family}_([\d.]+) ", version_needs)
    return max(versions, key=lambda version: [int(n) for n in version.split(".")], default=None)


def according_to_readelf(file):
    text = output_of("readelf", "--wide", "--file-header", "--dynamic", "--version-info", file)
    needs = text.partition("Version needs section")[2]
    return {
        "machines": sorted({MACHINES[name] for name in re.findall(r"Machine: +(.*)", text)}),
        "needed": re.findall(r"\(NEEDED\).*\[(.*)\]", text),
        "rpath": [
            entry for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.+)\]", text) for entry in path.split(":")
        ],
        **{family.lower(): newest(family, needs) for family in ("GLIBC", "GLIBCXX", "CXXABI")},
    }


def according_to_cuobjdump(file):
    # Only the plain listing shows the suffix f.
    images = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", output_of("cuobjdump", file))
    return Counter(("sm_" if kind == "elf" else "compute_") + sm for kind, sm in images)


def holds_machine_code(archive, member):
    with archive.open(member) as stream:
        return stream.read(8).startswith((b"\x7fELF", b"!<arch>\n"))


@each_wheel
def test_inspect_agrees_with_readelf_and_cuobjdump(requirement, arch):
    wheel = download_wheel(requirement, arch)
    binaries = {
        binary["path"]: binary
        for binary in json.loads(tebuild("inspect", wheel, "--json").stdout)["binaries"]
    }
    with zipfile.ZipFile(wheel) as archive:
        assert set(binaries) == {name for name in archive.namelist() if holds_machine_code(archive, name)}
        for path, binary in binaries.items():
            with tempfile.TemporaryDirectory() as folder:
                file = archive.extract(path, folder)
                expected = according_to_readelf(file)
                assert {key: binary[key] for key in expected} == expected, path
                images = {code["target"]: code["images"] for code in binary["gpu_code"]}
                assert images == according_to_cuobjdump(file), path


@each_wheel
def test_inspect_agrees_with_auditwheel(requirement, arch, tmp_path):
    wheel = download_wheel(requirement, arch)
    # Otherwise auditwheel adds the needs of whatever CUDA the host has.
    no_libraries = ["--ldpaths", tmp_path]
    shown = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", *no_libraries, wheel).split())
    levels = re.findall(r'(?:following platform tag:|constrains the platform tag to) "(manylinux\w+)"', shown)
    assert json.loads(tebuild("inspect", wheel, "--json").stdout)["oldest_manylinux"] == levels[-1], shown


@pytest.mark.parametrize(("requirement", "arch", "faults"), WHEELS)
def test_verify_finds_only_true_faults(requirement, arch, faults):
    assert {
        finding["rule"] for finding in findings_of(download_wheel(requirement, arch), severity="error")
    } == faults


def test_an_extension_finds_its_imports_in_torch():
    wheels = [download_wheel(name, "x86_64") for name in ("torchvision==0.26.0", "torch==2.11.0")]
    assert {finding["rule"] for finding in findings_of(*wheels)} == {"rpath"}


def test_installers_take_a_retagged_wheel_above_4_gib(tmp_path):
    """Both a member's sizes and the offsets of those after it need ZIP64."""
    size = 2**32 + 2**20
    with tempfile.TemporaryDirectory(dir=tmp_path) as scratch:
        folder = Path(scratch)
        original = write_wheel(
            folder, {"p/large.bin": Repeated(bytes(2**20), size // 2**20), "p/after.py": "x = 1\n"}, level=0
        )
        assert original.stat().st_size > size
        retagged = Path(
            tebuild("tag", original, "--local-version", "big", "--name", "large-one").stdout.strip()
        )
        original.unlink()
        assert findings_of(retagged) == []
        for installed in installers_accept(retagged, folder):
            assert (installed / "p" / "large.bin").stat().st_size == size
            assert (installed / "p" / "after.py").read_text() == "x = 1\n"
