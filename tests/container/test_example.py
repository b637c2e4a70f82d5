"""The example, with the real nvcc and torch: natively, and cross-built for the other arch."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import ROOT, tebuild
from support.binary_projects import smoke_test_of
from support.engines import FOREIGN, HOST, require
from support.projects import checks_of, only
from support.shipping import auditwheel_report, requirements_of
from support.stand_in_driver import stand_in_driver

FILE = ROOT / "examples/tebuild.yaml"
MACHINES = {"x86_64": "X86-64", "aarch64": "AArch64"}


@pytest.fixture(scope="module")
def example(podman, tmp_path_factory):
    """Its CUDA 13 wheels for the host's arch: (OUT, outcomes by id)."""
    out = tmp_path_factory.mktemp("example")
    return out, podman.wheel(FILE, "--only=cuda=13", f"--only=arch={HOST}", "--out", out)


@pytest.fixture(scope="module", params=["native", pytest.param("cross", marks=pytest.mark.release)])
def built(request, podman, tmp_path_factory):
    if request.param == "native":
        return request.param, HOST, *request.getfixturevalue("example")[1].values()
    out = tmp_path_factory.mktemp("cross")
    return (
        request.param,
        FOREIGN,
        *podman.wheel(FILE, "--only=cuda=13", f"--only=arch={FOREIGN}", "--out", out).values(),
    )


def run_on_library(outcome, folder, *command):
    require(shutil.which(command[0]), command[0])
    with zipfile.ZipFile(outcome["file"]) as wheel:
        (library,) = [wheel.extract(name, folder) for name in wheel.namelist() if name.endswith(".so")]
    return subprocess.run([*command, library], check=True, capture_output=True, text=True).stdout


def test_names(built):
    method, arch, core, extension = built
    assert Path(core["file"]).name == f"rowkit_cu13-1.0.0-py3-none-manylinux_2_28_{arch}.whl"
    installable = Path(extension["file"])
    asset = installable.with_name(
        f"rowkit_torch-1.0.0+cu13torch2.11.0+cu130cxx11abiTRUE-cp312-cp312-manylinux_2_28_{arch}.whl"
    )
    assert installable.name == f"rowkit_torch-1.0.0-cp312-cp312-manylinux_2_28_{arch}.whl"
    assert asset.read_bytes() == installable.read_bytes()
    assert {core["manifest"]["method"], extension["manifest"]["method"]} == {method}


def test_both_were_verified_and_imported_and_no_gpu_test_is_claimed(built):
    _, _, core, extension = built
    assert checks_of(core) == {"verify": "passed", "smoke-test": "passed", "gpu-test": "skipped"}
    assert checks_of(extension)["smoke-test"] == checks_of(extension)["verify"] == "passed"
    assert checks_of(extension)["gpu-test"] == "skipped" or Path("/dev/nvidiactl").exists()
    assert core["manifest"]["tools"]["nvcc"].startswith("13.0.")


def test_every_binary_was_loaded_without_a_warning(built):
    _, _, core, extension = built
    assert smoke_test_of(core).endswith("1 of 1 binaries loaded with all symbols bound")
    assert smoke_test_of(extension).endswith("2 of 2 binaries loaded with all symbols bound")


def test_the_core_is_compiled_against_the_libraries_of_its_torch(built):
    _, _, core, extension = built
    compiled_against = core["manifest"]["images"]["cuda"].split()
    shared = {
        pin for pin in compiled_against if pin.startswith(("nvidia-cublas", "nvidia-cudnn", "nvidia-nccl"))
    }
    assert len(shared) == 3 and shared <= set(extension["manifest"]["images"]["torch"].split())
    assert "torch" not in core["manifest"]["images"]


def test_cuobjdump_finds_both_gpu_targets(built, tmp_path):
    listing = run_on_library(built[2], tmp_path, "cuobjdump", "-lelf")
    assert ".sm_100.cubin" in listing and ".sm_100a.cubin" in listing


def test_readelf_finds_the_machine_and_no_build_folder(built, tmp_path):
    _, arch, core, extension = built
    for outcome in (core, extension):
        text = run_on_library(outcome, tmp_path, "readelf", "--file-header", "--dynamic")
        assert MACHINES[arch] in text
        assert "/opt/" not in text and "/project" not in text
        assert "libstdc++.so" in text


def test_auditwheel_agrees_with_the_tags(built):
    _, arch, core, extension = built
    for outcome in (core, extension):
        tag = auditwheel_report(outcome["file"])["sym_tag"]
        assert tag.endswith(arch) and int(tag.split("_")[2]) <= 28


def test_the_requirements_follow_from_the_binaries(built):
    _, _, core, extension = built
    assert {"nvidia-cublas>=13.1,<14", "nvidia-cuda-runtime>=13.0,<14"} <= set(requirements_of(core["file"]))
    assert "torch==2.11.*" in requirements_of(extension["file"])


def test_verify_accepts_the_set_against_the_file(built):
    _, _, core, extension = built
    tebuild("verify", core["file"], extension["file"], "--file", FILE)


def test_a_later_test_on_another_gpu_fails_and_leaves_the_wheel(podman, example, tmp_path):
    out = shutil.copytree(example[0], tmp_path / "out")
    core = out / f"core-cu13-{HOST}"
    before = {file: file.read_bytes() for file in core.iterdir()}

    def run(sm, code):
        env = stand_in_driver(tmp_path, sm=sm)
        result = podman.tebuild("test", FILE, "--id", core.name, "--dir", out, env=env, code=code)
        (record,) = core.glob("test-*.json")
        assert json.loads(record.read_text())["passed"] == (code == 0)
        return result.stdout + result.stderr

    assert "resolved 2 kernels: 2 native" in run(100, code=0)
    assert "has no code for sm_90" in run(90, code=1)
    assert all(file.read_bytes() == content for file, content in before.items())


@pytest.mark.release
def test_the_core_cross_builds_and_loads_under_qemu(podman, tmp_path):
    core = only(podman.wheel(FILE, "--id", f"core-cu13-{FOREIGN}", "--out", tmp_path))
    assert "under qemu" in smoke_test_of(core) and "1 of 1 binaries loaded" in smoke_test_of(core)
    assert MACHINES[FOREIGN] in run_on_library(core, tmp_path, "readelf", "--file-header")


def test_a_needed_core_is_taken_from_out(podman, example):
    out, outcomes = example
    again = podman.wheel(FILE, "--id", list(outcomes)[1], "--out", out)
    assert [outcome["result"] for outcome in again.values()] == ["reused", "unchanged"]


def test_a_core_of_another_version_is_not_reused(podman, example, tmp_path):
    core, extension = example[1].values()
    shutil.copytree(Path(core["file"]).parent, tmp_path / core["id"])
    options = ["--id", extension["id"], "--out", tmp_path, "--reuse-needs", "--expect-version=2.0"]
    assert "has no usable wheel" in podman.wheel(FILE, *options, code=1)[core["id"]]["message"]


def test_a_prebuilt_core_is_used_and_not_published(podman, example, tmp_path):
    core, extension = example[1].values()
    outcomes = podman.wheel(
        FILE, "--id", extension["id"], f"--prebuilt=core={core['file']}", "--out", tmp_path, "--no-smoke-test"
    )
    assert [outcome["result"] for outcome in outcomes.values()] == ["prebuilt", "built"]
    assert [path.name for path in tmp_path.iterdir()] == [extension["id"]]
    rebuilt = outcomes[extension["id"]]
    assert checks_of(rebuilt)["smoke-test"] == "skipped"
    assert rebuilt["manifest"]["usage"]["cache_misses"] == "0"


def test_image_list_shows_layers_and_parts(podman, example):
    entries = json.loads(podman.tebuild("image", "list", "--json").stdout)["entries"]
    assert max(entry["size"] for entry in entries if entry["name"].startswith(f"torch-{HOST}")) > 10**9
    assert any(entry["name"].startswith("localhost/tebuild-tools:") for entry in entries)
