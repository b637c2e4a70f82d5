"""A small project, and the folders that `tebuild wheel` would leave for it, without containers.

The wheels are real and installable but hold no binaries, so any arch can be made on any machine.
Run as a program, this imitates `tebuild wheel`.
"""

import argparse
import base64
import hashlib
import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from support import ROOT, TEBUILD, tebuild

RELEASE_FILE = """\
matrix:
  python: [{python}]
  torch: [2.11.0]
  cuda: [13.0]
  arch: [x86_64, aarch64]
project:
  name: demo
wheels:
  core:
    package: demo_cu{{cuda_major}}
  torch:
    package: demo_torch
    asset: "{{package}}-{{version}}+cu{{cuda_major}}torch{{torch_full}}-\
{{python_tag}}-{{abi_tag}}-linux_{{arch}}.whl"
companions:
  meta:
    package: demo
"""
ASSETS = [
    "SHA256SUMS",
    "demo-1.2.0-py3-none-any.whl",
    "demo_cu13-1.2.0-py3-none-manylinux_2_28_aarch64.whl",
    "demo_cu13-1.2.0-py3-none-manylinux_2_28_x86_64.whl",
    "demo_torch-1.2.0+cu13torch2.11.0+cu130-cp312-cp312-linux_aarch64.whl",
    "demo_torch-1.2.0+cu13torch2.11.0+cu130-cp312-cp312-linux_x86_64.whl",
    "tebuild-manifest.json",
]


def write_project(folder, python="3.12", more=""):
    folder.mkdir(exist_ok=True)
    (folder / "tebuild.yaml").write_text(RELEASE_FILE.format(python=python) + more)
    return folder


def write_wheel(folder, package, version, tag, note="", requires=(), padding=0):
    info = f"{package}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\nRequires-Python: >=3.9\n"
    members = {
        f"{package}/__init__.py": [f"NOTE = {note!r}\n".encode()],
        f"{package}/padding": [bytes(1 << 20)] * (padding >> 20),
        f"{info}/METADATA": [(metadata + "".join(f"Requires-Dist: {r}\n" for r in requires)).encode()],
        f"{info}/WHEEL": [
            f"Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: {tag}\n".encode()
        ],
    }
    path, record = folder / f"{package}-{version}-{tag}.whl", ""
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, pieces in members.items():
            digest = hashlib.sha256()
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=padding > 0) as member:
                for piece in pieces:
                    digest.update(piece)
                    member.write(piece)
            text = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
            record += f"{name},sha256={text},{sum(map(len, pieces))}\n"
        archive.writestr(zipfile.ZipInfo(f"{info}/RECORD"), f"{record}{info}/RECORD,,\n")
    return path


def sha256(path):
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()


def build_row(dist, row, version="1.2.0", note="", padding=0):
    """Returns the manifest's path."""
    folder, major = dist / row["id"], row.get("cuda", "").split(".")[0]
    if row["wheel"] == "torch":
        python = "cp" + row["python"].replace(".", "")
        torch = f"{row['torch']}+cu{''.join(row['cuda'].split('.')[:2])}"
        package, tag = "demo_torch", f"{python}-{python}-linux_{row['arch']}"
        file = write_wheel(
            folder, package, version, tag, torch + note, [f"demo_cu{major}=={version}"], padding
        )
        asset = f"{package}-{version}+cu{major}torch{torch}-{tag}.whl"
    elif row["wheel"] == "ngc":
        package, tag, local = "demo_ngc", "cp312-cp312-linux_x86_64", row["image"][-9:-4]
        file = write_wheel(folder, package, f"{version}+ngc{local}", tag)
        asset = file.name
    else:
        package = f"demo_cu{major}" if major else "demo"
        tag = f"py3-none-manylinux_2_28_{row['arch']}" if major else "py3-none-any"
        file = write_wheel(folder, package, version, tag, note, padding=padding)
        asset = file.name
    manifest = {"format": 1, "id": row["id"], "wheel": row["wheel"], "package": package, "version": version}
    manifest |= {"file": file.name, "asset": asset, "sha256": sha256(file), "size": file.stat().st_size}
    manifest |= {"names": {"platform_tag": tag.split("-")[2]}, "checks": []}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder / "manifest.json"


def rows_of(project, *selection):
    listed = tebuild("matrix", *selection, cwd=project, env={"TEBUILD_MISSING": ""})
    rows = json.loads(listed.stdout)["include"]
    return [*rows, {"id": "meta", "wheel": "meta"}]


def build_all(project, *selection, **how):
    """Returns the manifests' paths by id."""
    return {row["id"]: build_row(project / "dist", row, **how) for row in rows_of(project, *selection)}


def edit_manifest(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def fake_builder(folder):
    """For a Runner: a folder with a `tebuild` whose `wheel` is this program, and its environment."""
    program = folder / "bin/tebuild"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\n[ "$1" = wheel ] && exec {shlex.quote(sys.executable)} -m support.built_release "$@"\n'
        f'exec {shlex.quote(str(TEBUILD))} "$@"\n'
    )
    program.chmod(0o755)
    env = {"PYTHONPATH": ROOT / "tests", "PIP_INDEX_URL": program.parent.as_uri(), "TEBUILD_BINARY": TEBUILD}
    return program.parent, env


def imitate_wheel_command():
    parser = argparse.ArgumentParser()
    for option in (
        "file",
        "--id",
        "--out",
        "--expect-version",
        "--timeout",
        "--slice",
        "--added",
        "--parallel",
    ):
        parser.add_argument(option)
    parser.add_argument("--reuse-needs", action="store_true")
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--github-output", action="store_true")
    options, selection = parser.parse_known_args(sys.argv[2:])
    [row] = [row for row in rows_of(".", options.file, *selection) if row["id"] == options.id]
    if options.slice:
        return print(f"slice {options.slice} of {row['id']}")
    assert options.reuse_needs or options.rehearse
    dist = Path(options.out)
    (dist / row["id"]).mkdir(parents=True)
    (dist / row["id"] / "build.log").write_text(
        f"found {sorted(p.parent.name for p in dist.glob('*/*.whl'))}"
    )
    fails = row["id"] == os.environ.get("FAILING_ROW")
    if options.json:
        outcome = {"result": "failed", "message": "the build failed"} if fails else {"result": "rehearsed"}
        print(json.dumps({"targets": [{"id": row["id"], **outcome}]}))
    if fails:
        sys.exit("the build failed")
    if options.rehearse:
        return print("rehearsed", file=sys.stderr)
    manifest = build_row(dist, row, options.expect_version or "0", os.environ.get("BUILD_NOTE", ""))
    if "TEBUILD_NIGHTLY" in os.environ:  # the next night compares the commit
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
        edit_manifest(manifest, source={"revision": head})


if __name__ == "__main__":
    imitate_wheel_command()
