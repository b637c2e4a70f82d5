"""`debug_symbols`, read by a real gdb."""

import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.engines import require
from support.projects import only, tiny_project
from support.shipping import libpng_project, member_ending, readelf

KEYS = {"strip": True, "debug_symbols": True, "env": {"CFLAGS": "-g"}}


def line_of_answer(outcome, folder):
    """What gdb knows of the function without the archive, and with it."""
    require(shutil.which("gdb"), "gdb")
    zipfile.ZipFile(outcome["file"]).extractall(folder / "wheel")
    (archive,) = Path(outcome["file"]).parent.glob("*-debug.tar.*")
    assert archive.name == outcome["manifest"]["debug_symbols"]["file"]
    (folder / "symbols").mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder / "symbols"], check=True)
    gdb = ["gdb", "--batch", "--nx", "-iex=set debuginfod enabled off", "-ex=info line answer"]
    return [
        subprocess.run(
            [*gdb, f"-iex=set debug-file-directory {folder / name}", *folder.glob("wheel/tiny.*.so")],
            capture_output=True,
            text=True,
        ).stdout
        for name in ("nothing", "symbols")
    ]


def test_gdb_finds_the_lines_by_build_id(podman, tmp_path):
    options = ["--out", tmp_path / "out", "--no-smoke-test"]
    file = tiny_project(tmp_path / "project", wheel=KEYS)
    outcome = only(podman.wheel(file, *options))
    without, with_symbols = line_of_answer(outcome, tmp_path)
    assert "answer.c" not in without and 'Line 1 of "answer.c"' in with_symbols


@pytest.mark.release
def test_a_relinked_manylinux_2_28_wheel_has_a_build_id_and_equal_symbols_each_time(podman, tmp_path):
    file = libpng_project(tmp_path / "project", **KEYS)
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert re.search(
        "Build ID: [0-9a-f]{40}", readelf(member_ending(outcome["file"], "linux-gnu.so"), tmp_path, "-n")
    )
    assert '"answer.cpp"' in line_of_answer(outcome, tmp_path)[1]

    next(tmp_path.glob("out/*/*-debug.tar.*")).unlink()
    again = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert again["result"] == "built"
    assert again["manifest"]["debug_symbols"] == outcome["manifest"]["debug_symbols"]

    (file.parent / "answer.cpp").write_text("nonsense")
    podman.wheel(file, "--out", tmp_path / "out", code=1)
    assert not list(tmp_path.glob("out/*/*-debug.tar.*"))


@pytest.mark.release
def test_symbols_without_a_build_id_are_kept_by_name(podman, tmp_path):
    keys = KEYS | {"env": {"CFLAGS": "-g", "LDFLAGS": "-Wl,--build-id=none"}}
    result = podman.tebuild(
        "wheel", tiny_project(tmp_path / "project", wheel=keys), "--out", tmp_path / "out"
    )
    with tarfile.open(next(tmp_path.glob("out/*/*-debug.tar.*"))) as archive:
        (name,) = archive.getnames()
    assert re.fullmatch(r"by-name/tiny\..*\.so\.debug", name) and "has no build id" in result.stderr
