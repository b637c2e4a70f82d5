"""`wheel --rehearse` finds each seeded fault, passes the sound twin, and leaves real wheels alone."""

import json
from pathlib import Path

import pytest
from support import tebuild
from support.github_server import GitHub
from support.projects import MODULE, checks_of, only, sass_of, snapshot, tiny_project, wheels_in, write_files
from support.seeded import KERNEL, RELOCATABLE, cuda_project

SDIST = {"companions": {"sdist": {"kind": "sdist"}}}
FAULTS = {
    "a missing header": (
        {"kernel.cu": '#include "absent.cuh"\n' + KERNEL},
        {},
        "compiler error",
        "absent.cuh",
    ),
    "an undefined symbol": (
        {"kernel.cu": KERNEL + 'extern "C" int lost();\nint use() { return lost(); }\n'},
        {},
        "check failed",
        "lost",
    ),
    "a failing import": (
        {
            "module.c": MODULE.replace(
                "return PyModuleDef_Init(&module)", 'return PyErr_Format(PyExc_OSError, "no")'
            )
        },
        {},
        "test failed",
        "OSError: no",
    ),
    "a CPU-only build": ({}, {"env": {"CPU_ONLY": 1}}, "check failed", "no GPU code at all"),
    "kernels that a macro turns off": (
        {"kernel.cu": "int nothing;\n"},
        {},
        "check failed",
        "no GPU code at all",
    ),
    "a GPU that is left out": ({}, {"env": {"FLAGS": "-arch=sm_80"}}, "check failed", "sm_90 is missing"),
}


def rehearse(podman, file, *options, **how):
    return podman.wheel(file, "--rehearse", "--out", file.parent / "dist", *options, **how)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_seeded_fault_is_found(podman, tmp_path, fault):
    files, wheel, cause, named = FAULTS[fault]
    outcome = only(rehearse(podman, cuda_project(tmp_path, files, wheel=wheel), code=1))
    assert outcome["cause"] == cause and named in outcome["message"], outcome
    assert not list(tmp_path.rglob("*.whl"))


@pytest.mark.parametrize(
    ("cuda", "flags"),
    [
        ("13.0", "-rdc=true"),
        pytest.param("13.0", "-rdc=true -dlto -arch=sm_90", marks=pytest.mark.release),
        *(
            pytest.param(cuda, flags, marks=pytest.mark.release)
            for cuda in ("12.2", "12.8")
            for flags in ("", "-rdc=true")
        ),
    ],
)
def test_a_sound_twin_passes(podman, tmp_path, cuda, flags):
    row = {"cuda": cuda, "sm": "90" if "-arch" in flags else "80;90" if flags else "80;90+PTX"}
    file = cuda_project(tmp_path, RELOCATABLE if flags else {}, row, {"env": {"FLAGS": flags}, "strip": True})
    outcome = only(rehearse(podman, file))
    assert checks_of(outcome) == {
        "verify": "passed",
        "gpu-code": "skipped",
        "smoke-test": "passed",
        "gpu-test": "skipped",
    }
    assert "warnings" not in outcome["manifest"]["checks"][0]["detail"]


@pytest.mark.release
def test_a_real_build_with_link_time_optimisation_passes_too(podman, tmp_path):
    file = cuda_project(
        tmp_path, RELOCATABLE, {"sm": "90"}, {"env": {"FLAGS": "-rdc=true -dlto -arch=sm_90"}}
    )
    assert sass_of(only(podman.wheel(file, "--no-smoke-test", "--out", tmp_path / "dist"))) == ["sm_90"]


@pytest.mark.release
def test_a_rehearsal_is_never_taken_for_a_build_and_leaves_one_alone(podman, tmp_path):
    file, dist = cuda_project(tmp_path / "project"), tmp_path / "project/dist"
    cache = ["--cache", tmp_path / "cache"]
    report = podman.tebuild("wheel", file, "--rehearse", "--out", dist, *cache).stdout
    assert "the build asks nvcc for sm 80;90" in report and "native code" not in report
    assert "all but the generation of GPU code and the size" in report and wheels_in(dist) == []
    with GitHub() as github:
        github.add_release("v1.0")
        assert (
            "only rehearsed"
            in tebuild("publish", file, "--tag=v1.0", "--dir", dist, env=github.env, code=1).stderr
        )

    built = only(podman.wheel(file, "--out", dist, *cache))
    usage = built["manifest"]["usage"]
    assert (built["result"], usage["cache_hits"], usage["cache_misses"]) == ("built", "2", "1")
    assert sass_of(built) == ["sm_80", "sm_90"]

    def real_files():
        return {
            path: state
            for path, state in snapshot(dist).items()
            if path.is_file() and "rehearsal" not in path.parts
        }

    before = real_files()
    write_files(file.parent, {"kernel.cu": "#error edited\n"})
    rehearse(podman, file, *cache, code=1)
    assert real_files() == before and Path(built["file"]) in before


@pytest.mark.release
def test_an_sdist_is_proven_by_a_build_from_it(podman, tmp_path):
    file = cuda_project(tmp_path, {"MANIFEST.in": "include *.cu\n"}, **SDIST)
    options = [file, "--wheel=sdist", "--out", tmp_path / "dist"]
    for mode in ([], ["--rehearse"]):
        outcome = only(podman.wheel(*options, *mode, code=1))
        assert "does not build from this sdist" in outcome["message"] and "value.cuh" in outcome["message"]
    write_files(tmp_path, {"MANIFEST.in": "include *.cu *.cuh\n"})
    outcome = only(podman.wheel(*options))
    assert outcome["result"] == "built" and checks_of(outcome)["sdist-build"] == "passed"
    assert [path.name for path in (tmp_path / "dist").iterdir()] == ["sdist"] and wheels_in(tmp_path) == []


@pytest.mark.release
def test_pypis_rules_stop_a_rehearsal_and_warn_a_build(podman, tmp_path):
    metadata = '[project]\nname = "tiny"\nversion = "1.0"\nreadme = "README.rst"\n'
    files = {"pyproject.toml": metadata, "README.rst": "A `broken link <\n"}
    file = tiny_project(tmp_path, files, wheel={"platform": "manylinux", "publish_to": ["pypi"]})
    assert "does not render" in only(rehearse(podman, file, "--no-smoke-test", code=1))["message"]
    built = podman.tebuild("wheel", file, "--json", "--no-smoke-test", "--out", tmp_path / "dist")
    assert "`publish` will refuse it" in built.stderr
    assert checks_of(json.loads(built.stdout)["targets"][0])["pypi"] == "unverified"
    write_files(tmp_path, {"README.rst": "A sound README\n"})
    assert checks_of(only(rehearse(podman, file, "--no-smoke-test")))["pypi"] == "passed"


@pytest.mark.release
def test_a_rehearsal_in_slices_and_across_arches(podman, tmp_path):
    file = cuda_project(
        tmp_path / "project", RELOCATABLE, {"arch": "aarch64"}, {"env": {"FLAGS": "-rdc=true"}}
    )
    cache = ["--cache", tmp_path / "cache"]
    for share in ("1/2", "2/2"):
        assert only(rehearse(podman, file, *cache, "--slice", share))["result"] == "sliced"
    outcome = only(rehearse(podman, file, *cache))
    assert (
        outcome["manifest"]["usage"]["cache_misses"] == "0" and checks_of(outcome)["smoke-test"] == "passed"
    )


@pytest.mark.release
def test_a_mounted_build_folder_keeps_no_rehearsed_object(podman, tmp_path):
    (tmp_path / "objects").mkdir()
    hook = ["nvcc", "-c", "kernel.cu", "-o", "/objects/kernel.o"]
    file = cuda_project(tmp_path / "project", wheel={"before_build": [hook, ["touch", "/objects/other"]]})
    rehearse(podman, file, f"--run-arg=--volume={tmp_path}/objects:/objects", "--no-smoke-test")
    assert [path.name for path in (tmp_path / "objects").iterdir()] == ["other"]
