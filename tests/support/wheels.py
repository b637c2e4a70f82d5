"""Wheels written with Python's zipfile, around binaries from the real compilers."""

import base64
import csv
import functools
import hashlib
import io
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, tebuild

ARCH = platform.machine()
OTHER_ARCH = "aarch64" if ARCH == "x86_64" else "x86_64"
NATIVE = f"cp312-cp312-linux_{ARCH}"
NEEDS_GLIBC_2_34 = '#include <dlfcn.h>\nvoid* load() { return dlopen("x", RTLD_NOW); }'
RULES = {rule["name"]: rule for rule in json.loads((ROOT / "data/wheel-rules.json").read_text())["rules"]}
SEVERITIES = ["error", "warning", "unverified"]
KERNEL = "__global__ void fill(float* x) { *x = 1; }"


@dataclass
class Repeated:
    """A member that is too large to hold."""

    piece: bytes
    times: int


def add_member(archive, path, contents):
    """Returns the member's row of RECORD."""
    is_large = isinstance(contents, Repeated)
    pieces = (
        [contents.piece] * contents.times
        if is_large
        else [contents.encode() if isinstance(contents, str) else contents]
    )
    digest = hashlib.sha256()
    with archive.open(path, "w", force_zip64=is_large) as member:
        for piece in pieces:
            member.write(piece)
            digest.update(piece)
    info = archive.filelist[-1]
    info.external_attr = (0o100755 if path.endswith((".so", ".sh")) else 0o100644) << 16
    return [path, "sha256=" + base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="), info.file_size]


def write_wheel(
    folder: Path,
    files: Mapping[str, object] = {},
    name: str = "p",
    version: str = "1.0",
    tags: str = "py3-none-any",
    requires: Sequence[str] = (),
    level: int = 6,
    method: int = zipfile.ZIP_DEFLATED,
    headers: Sequence[str] = (),
) -> Path:
    info = f"{name}-{version}.dist-info"
    python, abi, platforms = tags.split("-")
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
    metadata += [*(f"Requires-Dist: {line}" for line in requires), "", "Version: of the body"]
    wheel = ["Wheel-Version: 1.0", "Generator: tests", f"Root-Is-Purelib: {str(platforms == 'any').lower()}"]
    wheel += [*(f"Tag: {python}-{abi}-{one}" for one in platforms.split(".")), ""]
    files = {
        **files,
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "\n".join(wheel) + "\n",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-{tags}.whl"
    with zipfile.ZipFile(path, "w", method, compresslevel=level) as archive:
        record = io.StringIO()
        csv.writer(record).writerows(
            [*(add_member(archive, *file) for file in files.items()), [f"{info}/RECORD", "", ""]]
        )
        add_member(archive, f"{info}/RECORD", record.getvalue())
    return path


def members_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tamper(wheel, change):
    """Rewrites the archive, but not RECORD. `change` edits a dict of the members, or returns new pairs."""
    members = members_of(wheel)
    added = change(members)
    with (
        warnings.catch_warnings(action="ignore"),
        zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, contents in [*members.items(), *(added if isinstance(added, list) else [])]:
            archive.writestr(name, contents)
    return wheel


def renamed(wheel, name):
    return wheel.rename(wheel.with_name(name))


def findings_of(*args, severity=None):
    """Runs `verify`, and compares its findings with its exit code and with the table of rules."""
    result = tebuild("verify", *args, "--format", "json", code=None)
    assert result.stdout, result.stderr
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == any(finding["severity"] == "error" for finding in findings)
    for finding in findings:
        assert SEVERITIES.index(finding["severity"]) >= SEVERITIES.index(RULES[finding["rule"]]["severity"])
    return [finding for finding in findings if severity in (None, finding["severity"])]


def installers_accept(wheel, scratch):
    """Yields the folder into which pip, uv and `wheel unpack` each put the wheel, one at a time."""
    target = scratch / "installed"
    install = ["install", "--no-deps", "--no-index", "--target", target]
    for argv in (
        [
            sys.executable,
            "-m",
            "pip",
            *install,
            "--find-links",
            wheel.parent,
            "==".join(wheel.name.split("-")[:2]),
        ],
        ["uv", "pip", *install, "--no-cache", "--python", sys.executable, wheel],
        [sys.executable, "-m", "wheel", "unpack", "--dest", target, wheel],
    ):
        result = subprocess.run(argv, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        yield next(target.iterdir()) if "unpack" in argv else target
        shutil.rmtree(target)


@functools.cache
def compiled(source, *flags, compiler="g++", links=()):
    """What a compiler makes of `source`. `links` are pairs of a library's file name and its bytes."""
    with tempfile.TemporaryDirectory() as folder:
        file = "source.cu" if compiler == "nvcc" else "source.cpp"
        Path(folder, file).write_text(source)
        for name, contents in links:
            Path(folder, name).write_bytes(contents)
        argv = [compiler, file, *flags, *(name for name, _ in links), "-o", "output"]
        result = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return Path(folder, "output").read_bytes()


def library(source="int answer() { return 42; }", *flags, soname=None, needs=(), arch=ARCH):
    """A shared library. `needs` are the sonames of empty stand-ins that it is linked to."""
    return compiled(
        source,
        *("-shared", "-fPIC", "-s", *flags),
        *([f"-Wl,-soname,{soname}"] if soname else []),
        *(["-Wl,--no-as-needed"] if needs else []),
        compiler=f"{arch}-linux-gnu-g++",
        links=tuple((name, library("", soname=name, arch=arch)) for name in needs),
    )


def calls(*names):
    return "".join(f'extern "C" void {name}(); void call_{name}() {{ {name}(); }}' for name in names)


def defines(*names):
    return "".join(f'extern "C" void {name}() {{}}' for name in names)


def linked_library(source, *libraries, flags=()):
    """A shared library that is linked to real ones: pairs of a soname and its bytes."""
    return compiled(source, "-shared", "-fPIC", "-s", "-Wl,--no-as-needed", *flags, links=libraries)


def torch_extension(cxx11_abi, needs=()):
    """Imports what TORCH_CHECK does, in one ABI of std::string."""
    source = """#include <string>
        namespace c10::detail { void torchCheckFail(const char*, const char*, unsigned, const std::string&); }
        void check(const std::string& text) { c10::detail::torchCheckFail("", "", 1, text); }"""
    return library(source, f"-D_GLIBCXX_USE_CXX11_ABI={cxx11_abi}", needs=needs)


def gencode(*targets):
    """nvcc's flags for targets such as sm_90 and compute_90."""
    return [f"-gencode=arch=compute_{target.split('_')[1]},code={target}" for target in targets]


def gpu_library(*targets, flags=(), source=KERNEL):
    """A shared library with one kernel, and no CUDA runtime."""
    kernel = compiled(source, "-c", "-Xcompiler=-fPIC", *gencode(*targets), *flags, compiler="nvcc")
    return compiled("", "-shared", "-s", links=(("kernel.o", kernel),))


def relocatable_library(compiled_for, linked_for, needs=(), source=KERNEL):
    """A library of one object that was compiled with -rdc. With no `linked_for`, it has no device link."""
    kernel = compiled(source, "-dc", "-Xcompiler=-fPIC", *gencode(*compiled_for), compiler="nvcc")
    links = [("kernel.o", kernel)]
    if linked_for:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.o").write_bytes(kernel)
            argv = ["nvcc", "-dlink", "-Xcompiler=-fPIC", *gencode(*linked_for), "kernel.o", "-o", "link.o"]
            subprocess.run(argv, cwd=folder, check=True, capture_output=True)
            links.append(("link.o", Path(folder, "link.o").read_bytes()))
    links += [(name, library("", soname=name)) for name in needs]
    return compiled("", "-shared", "-s", "-Wl,--no-as-needed", links=tuple(links))


def static_library(*objects):
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{number}.o" for number in range(len(objects))]
        for name, contents in zip(names, objects):
            Path(folder, name).write_bytes(contents)
        subprocess.run(["ar", "rcS", "output.a", *names], cwd=folder, check=True)
        return Path(folder, "output.a").read_bytes()


def kernels_by_cuobjdump(file):
    """The names of a binary's kernels, by target. Targets without any are left out."""
    kernels, target = {}, None
    argv = ["cuobjdump", "-symbols", "-ptx", file]
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, errors="replace"
    ) as run:
        for line in run.stdout:
            if line.startswith("Fatbin "):
                prefix = "compute_" if "ptx" in line else "sm_"
            elif line.startswith("arch = sm_"):
                target = prefix + line.split("_")[1].strip()
            elif "ENTRY" in line and " U " not in line and line.startswith(("FUNC", "STT_FUNC")):
                kernels.setdefault(target, set()).add(line.split()[-1])
            elif ".entry" in line and ".extern" not in line:
                kernels.setdefault(target, set()).add(line.partition(".entry")[2].partition("(")[0].strip())
    return kernels


def kernels_by_target(groups):
    """The same, from the key `kernels` of `inspect --kernels --json`."""
    kernels = {}
    for group in groups:
        for target in group["targets"]:
            kernels.setdefault(target, set()).update(group["names"])
    return kernels


def rules_of(*args):
    """The findings of `verify`, each as `severity rule`."""
    return ["{severity} {rule}".format(**finding) for finding in findings_of(*args)]


def only_finding(*args):
    """The one finding of `verify`, as `severity rule: message`."""
    findings = findings_of(*args)
    assert len(findings) == 1, findings
    return "{severity} {rule}: {message}".format(**findings[0])
