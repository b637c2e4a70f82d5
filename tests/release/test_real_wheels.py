"""inspect and verify on wheels from PyPI, compared with cuobjdump, readelf, auditwheel and abi3audit.

The wheels (3.5 GB) are kept in TEBUILD_WHEEL_CACHE, or else in build/wheels.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from importlib import resources
from pathlib import Path

import pytest
from packaging.tags import parse_tag
from packaging.utils import parse_wheel_filename
from support import tebuild
from support.downloads import download_wheel
from support.wheels import (
    Repeated,
    findings_of,
    installers_accept,
    kernels_by_cuobjdump,
    kernels_by_target,
    write_wheel,
)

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
    ("torchvision==0.26.0", "x86_64", set()),
    ("torchvision==0.26.0", "aarch64", set()),
]
# These are only verified.
MORE_WHEELS = [
    ("vllm==0.20.0", "x86_64", {"tag-mismatch", "extension-suffix"}),
    ("bitsandbytes==0.49.2", "x86_64", {"symbol-version", "external-library"}),
    ("bitsandbytes==0.49.2", "aarch64", set()),
    ("torchaudio==2.11.0", "x86_64", set()),
    ("jax_cuda13_plugin==0.9.0", "x86_64", set()),
    ("jax_cuda13_pjrt==0.9.0", "x86_64", set()),
    ("libcudf_cu13==26.2.1", "x86_64", set()),
    ("libkvikio_cu13==26.2.0", "x86_64", set()),
    ("librmm_cu13==26.2.0", "x86_64", set()),
    ("rapids_logger==0.2.3", "x86_64", set()),
    ("nvidia_libnvcomp_cu13==5.1.0.21", "x86_64", set()),
    ("nvidia_nccl_cu13==2.28.9", "x86_64", {"symbol-version", "forbidden-symbol"}),
    ("triton==3.6.0", "x86_64", set()),
    ("scipy==1.16.3", "x86_64", set()),
    ("pyarrow==22.0.0", "x86_64", set()),
    ("pillow==12.0.0", "x86_64", set()),
    ("cryptography==46.0.3", "x86_64", set()),
    ("psutil==7.1.3", "x86_64", set()),
    ("pyzmq==27.1.0", "x86_64", set()),
    ("safetensors==0.6.2", "x86_64", set()),
    ("openmm==8.6.1", "x86_64", set()),
    ("nixl_cu13==1.5.1", "x86_64", {"external-library", "load-failure"}),
    ("astra_toolbox==2.5.0", "x86_64", set()),
    ("ctranslate2==4.8.5", "x86_64", set()),
    ("cuda_bindings==13.5.0", "x86_64", set()),
    ("cuequivariance_ops_torch_cu13==0.13.0", "x86_64", set()),
    ("faiss_gpu_cu12==1.14.1.post1", "x86_64", set()),
    ("implicit==0.7.3", "x86_64", {"tag-mismatch", "symbol-version"}),
    ("lmcache==0.5.6", "x86_64", set()),
    ("pennylane_lightning_gpu==0.45.0", "x86_64", set()),
    ("pynvvideocodec==2.2.4", "x86_64", set()),
    ("qiskit_aer_gpu==0.18.2", "x86_64", set()),
    ("spconv_cu126==2.3.8", "x86_64", set()),
    ("torchao==0.18.0", "x86_64", {"extension-suffix"}),
]
PINNED = {row[0].partition("==")[0]: row[0] for row in WHEELS + MORE_WHEELS}
ONE_SCREEN = (120, 40)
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


def contains_machine_code(archive, member):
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
        assert set(binaries) == {name for name in archive.namelist() if contains_machine_code(archive, name)}
        for path, binary in binaries.items():
            with tempfile.TemporaryDirectory() as folder:
                file = archive.extract(path, folder)
                expected = according_to_readelf(file)
                assert {key: binary[key] for key in expected} == expected, path
                images = Counter(
                    {
                        code["target"]: code["images"] - code["relocatable_images"]
                        for code in binary["gpu_code"]
                    }
                )
                assert +images == according_to_cuobjdump(file), path


@pytest.mark.parametrize(
    ("name", "is_compressed"),
    [
        ("astra_toolbox", False),
        ("ctranslate2", True),
        ("implicit", True),
        ("lmcache", False),
        ("torchao", False),
        ("torchaudio", False),
        ("torchvision", True),
    ],
)
def test_the_names_of_kernels_agree_with_cuobjdump(name, is_compressed, tmp_path):
    wheel = download_wheel(PINNED[name], "x86_64")
    report = json.loads(tebuild("inspect", wheel, "--json", "--kernels").stdout)
    native = [code for code in report["gpu_code"] if code["target"] in report["sass"]]
    assert report["kernels"] and any(code["compressed_images"] for code in native) == is_compressed
    for path in (binary["path"] for binary in report["binaries"] if binary["gpu_code"]):
        groups = [group for group in report["kernels"] if group["binary"] == path]
        file = Path(zipfile.ZipFile(wheel).extract(path, tmp_path))
        assert kernels_by_target(groups) == kernels_by_cuobjdump(file), path
        file.unlink()


@each_wheel
def test_inspect_agrees_with_auditwheel(requirement, arch, tmp_path):
    wheel = download_wheel(requirement, arch)
    # Otherwise auditwheel adds the needs of whatever CUDA the host has.
    no_libraries = ["--ldpaths", tmp_path]
    shown = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", *no_libraries, wheel).split())
    levels = re.findall(r'(?:following platform tag:|constrains the platform tag to) "(manylinux\w+)"', shown)
    assert json.loads(tebuild("inspect", wheel, "--json").stdout)["oldest_manylinux"] == levels[-1], shown


@functools.cache
def findings_on(requirement, arch):
    return findings_of(download_wheel(requirement, arch))


def auditwheels_policy(tags):
    """That of the oldest level that the tags name, or else of the nearest one below."""
    text = (resources.files("auditwheel") / "policy" / "manylinux-policy.json").read_text()
    policies = {int(each["name"].split("_")[2]): each for each in json.loads(text) if each["name"] != "linux"}
    minor = min(17 if "2014" in tag.platform else int(tag.platform.split("_")[2]) for tag in tags)
    return policies[max(level for level in policies if level <= minor)]


def is_confirmed(finding, wheel, arch, folder):
    """Whether readelf, packaging and auditwheel's policies show what an error says."""
    rule, message = finding["rule"], finding["message"]
    tags = parse_wheel_filename(wheel.name)[3]
    with zipfile.ZipFile(wheel) as archive:
        if rule == "tag-mismatch":
            [text] = [archive.read(n).decode() for n in archive.namelist() if n.endswith("-info/WHEEL")]
            return tags != {tag for line in re.findall(r"Tag: (\S+)", text) for tag in parse_tag(line)}
        file, members = archive.extract(message.split()[0], folder), archive.namelist()
    imports = output_of("nm", "--dynamic", "--undefined-only", file)
    if rule == "extension-suffix":
        return ".cpython-" in file and {tag.abi for tag in tags} == {"abi3"}
    if rule == "external-library":
        soname = re.search(r"needs (\S+),", message)[1]
        has_it = soname in auditwheels_policy(tags)["lib_whitelist"] or soname in map(
            os.path.basename, members
        )
        return soname in according_to_readelf(file)["needed"] and not has_it
    if rule == "load-failure":
        zipfile.ZipFile(wheel).extractall(folder)
        listing = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
        return re.search(r"needs (\S+),", message)[1] + " => not found" in listing
    if rule == "forbidden-symbol":
        symbol, library = re.search(r"imports (\S+) from (\S+),", message).groups()
        return symbol in imports and symbol in auditwheels_policy(tags)["blacklist"][library]
    symbol, family, version = re.search(r"needs (\w+@([A-Z]+)_([\d.]+))", message).groups()
    return symbol in imports and version not in auditwheels_policy(tags)["symbol_versions"][arch][family]


@pytest.mark.parametrize(("requirement", "arch", "faults"), WHEELS + MORE_WHEELS)
def test_verify_finds_only_true_faults_and_they_fit_one_screen(requirement, arch, faults, tmp_path):
    wheel, findings = download_wheel(requirement, arch), findings_on(requirement, arch)
    errors = [finding for finding in findings if finding["severity"] == "error"]
    assert {error["rule"] for error in errors} == faults
    assert [error for error in errors if not is_confirmed(error, wheel, arch, tmp_path)] == []
    columns, rows = ONE_SCREEN
    template = f"{wheel.name}: {{severity}}: {{message}} [{{rule}}]\n  fix: {{fix}}"
    lines = [line for finding in findings for line in template.format(**finding).splitlines()]
    assert sum(len(line) // columns + 1 for line in lines) <= rows


@pytest.mark.parametrize(
    ("names", "faults"),
    [
        (["torchvision", "torchaudio", "torch"], set()),
        (["jax_cuda13_plugin", "jax_cuda13_pjrt"], set()),
        (["libcudf_cu13", "libkvikio_cu13", "librmm_cu13", "rapids_logger", "nvidia_libnvcomp_cu13"], set()),
    ],
)
def test_verify_finds_the_imports_of_a_set_within_it(names, faults):
    findings = findings_of(*(download_wheel(PINNED[name], "x86_64") for name in names))
    assert {finding["rule"] for finding in findings if finding["severity"] != "warning"} == faults


def test_verify_does_not_pin_a_wheel_with_a_module_for_each_torch():
    assert "framework-version" not in {
        finding["rule"] for finding in findings_on(PINNED["nixl_cu13"], "x86_64")
    }


def test_verify_finds_that_a_core_needs_a_newer_cublas(tmp_path):
    core, cublas = (
        download_wheel(PINNED[name], "x86_64") for name in ("transformer_engine_cu13", "nvidia_cublas")
    )
    symbol = "cublasLtGroupedMatrixLayoutInit_internal"
    [error] = findings_of(core, cublas, severity="error")
    assert error["rule"] == "undefined-symbol" and symbol in error["message"]
    importer = zipfile.ZipFile(core).extract(error["message"].split()[0], tmp_path)
    provider = zipfile.ZipFile(cublas).extract("nvidia/cu13/lib/libcublasLt.so.13", tmp_path)
    assert f"U {symbol}" in output_of("nm", "--dynamic", importer)
    exports = output_of("nm", "--dynamic", provider)
    assert "cublasLtMatmul" in exports and symbol not in exports


def passes_abi3audit(wheel):
    result = subprocess.run(
        [sys.executable, "-m", "abi3audit", "--report", wheel], capture_output=True, text=True
    )
    [spec] = json.loads(result.stdout)["specs"].values()
    results = [binary["result"] for binary in spec["wheel"]]
    return all(each["is_abi3"] and each["is_abi3_baseline_compatible"] for each in results)


def has_true_abi_tag(findings):
    return not {finding["rule"] for finding in findings} & {"python-abi", "extension-suffix"}


@pytest.mark.parametrize("name", ["cryptography", "psutil", "pyzmq", "safetensors", "vllm"])
def test_verify_agrees_with_abi3audit(name):
    wheel = download_wheel(PINNED[name], "x86_64")
    assert has_true_abi_tag(findings_on(PINNED[name], "x86_64")) == passes_abi3audit(wheel)


@pytest.mark.parametrize("name", ["pyzmq", "safetensors"])
def test_verify_agrees_with_abi3audit_on_a_tag_for_an_older_python(name, tmp_path):
    options = ("--python-tag", "cp33", "--force", "--out", tmp_path)
    wheel = tebuild("tag", download_wheel(PINNED[name], "x86_64"), *options).stdout.strip()
    assert not passes_abi3audit(wheel) and not has_true_abi_tag(findings_of(wheel))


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
