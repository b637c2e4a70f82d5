"""Releases of small wheels with real GPU code, laid out as `tebuild wheel` would leave them."""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support import tebuild
from support.built_release import sha256
from support.wheels import ARCH, write_wheel

PYTHON = "{}.{}".format(*sys.version_info)
PTX_VERSIONS = {"12.8": "8.7", "13.0": "9.0"}
PTX = """.version {}
.target sm_{}
.address_size 64
.visible .entry fill(.param .u64 x) {{
  .reg .u64 address;
  ld.param.u64 address, [x];
  st.global.u32 [address], 1;
  ret;
}}
"""
ASSEMBLY = '.section .nv_fatbin,"a"\n.balign 8\n.incbin "fatbin"\n.section .note.GNU-stack,""\n'


@functools.cache
def kernel_library(sm, cuda="13.0", arch=ARCH):
    """A library with one kernel for a row's `sm`, such as "80;90+PTX". It takes a tenth of nvcc's time."""
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(subprocess.run, cwd=folder, check=True)
        images = []
        for entry in sm.split(";"):
            target = entry.removesuffix("+PTX")
            Path(folder, f"{target}.ptx").write_text(PTX.format(PTX_VERSIONS[cuda], target))
            run(["ptxas", f"-arch=sm_{target}", f"{target}.ptx", "-o", f"{target}.cubin"])
            # The tests have only CUDA 13, so an older cubin differs only in the release that it names.
            cubin = Path(folder, f"{target}.cubin")
            cubin.write_bytes(cubin.read_bytes().replace(b"release 13.0", f"release {cuda}".encode()))
            images.append(f"--image3=kind=elf,sm={target},file={target}.cubin")
            if entry != target:
                images.append(f"--image3=kind=ptx,sm={target},file={target}.ptx")
        run(["fatbinary", "--64", "--create=fatbin", *images])
        Path(folder, "kernel.s").write_text(ASSEMBLY)
        run([f"{arch}-linux-gnu-gcc", "-shared", "-nostdlib", "-s", "kernel.s", "-o", "library"])
        return Path(folder, "library").read_bytes()


def gpu_wheel(folder, sm, cuda="13.0", arch=ARCH, name="demo", version="1.0", tags=None, note="", **more):
    """Its package has `note` in a file of that name."""
    files = {f"{name}/__init__.py": "", f"{name}/note": note}
    if sm:
        files[f"{name}/libkernels.so"] = kernel_library(sm, cuda, arch)
    return write_wheel(folder, files, name, version, tags or f"py3-none-linux_{arch}", **more)


def as_variant(wheel, label, *options):
    """Replaces the wheel."""
    variant = Path(tebuild("tag", wheel, "--variant", label, *options).stdout.strip())
    wheel.unlink()
    return variant


def write_release(project, tuples, wheel=None, **sections):
    """The tuples' own key `label` makes a variant, and `local` a local version."""
    overrides = [
        {"when": {"label": "*"}, "variant": "{label}"},
        {"when": {"local": "*"}, "local_version": "{local}"},
    ]
    used = {key for one in tuples for key in one}
    recipe = {"package": "demo", "asset": "{package}-{version}-{id}.whl", "test": {"imports": ["demo"]}}
    recipe["overrides"] = [override for override in overrides if used & set(override["when"])]
    release = {
        "project": {"name": "demo"},
        "tuples": [{"python": PYTHON, "cuda": "13.0", "arch": ARCH, **one} for one in tuples],
        "wheels": {"ext": recipe | (wheel or {})},
    }
    project.mkdir(parents=True, exist_ok=True)
    (project / "tebuild.yaml").write_text(json.dumps(release | sections))


def write_manifest(row, wheel, version="1.0"):
    package = wheel.name.split("-")[0]
    manifest = {"format": 1, "id": row["id"], "wheel": row["wheel"], "package": package, "version": version}
    manifest |= {"file": wheel.name, "asset": f"{package}-{version}-{row['id']}.whl", "checks": []}
    manifest |= {"sha256": sha256(wheel), "size": wheel.stat().st_size}
    manifest["row"] = {key: row[key] for key in row.keys() - {"id", "wheel", "runner", "needs"}}
    (wheel.parent / "manifest.json").write_text(json.dumps(manifest))


def build_release(project, version="1.0", requires=lambda row: [], platform="linux"):
    """Returns the rows by id, each with its `file`. A wheel's note is its id."""
    rows = {row["id"]: row for row in json.loads(tebuild("matrix", cwd=project).stdout)["include"]}
    for row in rows.values():
        python = "cp" + row["python"].replace(".", "")
        wheel = gpu_wheel(
            project / "dist" / row["id"],
            row.get("sm"),
            row["cuda"],
            row["arch"],
            version="+".join(filter(None, [version, row.get("local")])),
            tags=f"{python}-{python}-{platform}_{row['arch']}",
            note=row["id"],
            requires=requires(row),
        )
        if "label" in row:
            wheel = as_variant(wheel, row["label"], "--sm", row["sm"].replace("+PTX", ""))
        write_manifest(row, wheel, version)
        row["file"] = wheel
    return rows
