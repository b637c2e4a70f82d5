"""The smoke test loads every binary, and knows where each library came from."""

import json
import shutil
from pathlib import Path

import pytest
from support.binary_projects import (
    BESIDE,
    binary_project,
    constructor,
    findings_in,
    function,
    library,
    link_stubs,
    log_of,
    module,
    smoke_test_of,
)
from support.engines import BASE_IMAGE, HOST
from support.framework_index import torch_index
from support.projects import checks_of, only, wheels_in, write_files, write_release_file

LAZILY = "import ctypes, os\nctypes.CDLL(os.path.join(__path__[0], {!r}), os.RTLD_LAZY | os.RTLD_GLOBAL)\n"
# `verify` leaves Python's symbols to the interpreter, so only the loader can know that this one is missing.
NO_SUCH_FUNCTION = "PyNo_SuchFunction"
ONLY_ONE_OF_ITS_KIND = constructor('if (getenv("KIND")) abort(); setenv("KIND", "1", 1);')
CALLS_THE_DRIVER = "int cuInit(unsigned);\n" + constructor("if (cuInit(0)) abort();")


def test_sound_binaries_of_every_kind_pass(podman, tmp_path):
    binaries = {
        **link_stubs("libz.so.1", "libGL.so.1", "libmpi.so.40"),
        "tiny/libbase.so": library(function("base"), "-Wl,-soname,libbase.so"),
        # It links nothing, and works as a part of the module that links both.
        "tiny/libunderlinked.so": library(function("middle", "base")),
        "tiny/lazy.so": module("lazy", "middle", flags=["-lunderlinked", "-lbase", "-l:libz.so.1", BESIDE]),
        "tiny/libhost.so": library(function("host")),
        "tiny/libplugin.so": library(function("plugin", "host")),
        "tiny/libcpu.so": library(ONLY_ONE_OF_ITS_KIND),
        "tiny/libgpu.so": library(ONLY_ONE_OF_ITS_KIND),
        "tiny/libviewer.so": library(function("view", "glClear"), "-l:libGL.so.1"),
        "tiny/libwith_mpi.so": library(function("send"), "-l:libmpi.so.40"),
        "tiny/program": ("int main(void) { return 0; }", []),
        "tiny/part.o": (function("part"), ["-c"]),
    }
    binary_project(tmp_path, "tiny", binaries, LAZILY.format("libhost.so") + LAZILY.format("libcpu.so"))
    file = write_release_file(tmp_path, wheel={"test": {"imports": ["tiny"], "optional": ["tiny/*_mpi.so"]}})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    detail = smoke_test_of(outcome)
    assert "1 extension module(s) imported" in detail
    assert "7 of 11 binaries loaded with all symbols bound" in detail
    assert "tiny/program (a program)" in detail and "tiny/part.o (an object file)" in detail
    assert "tiny/libviewer.so (the test's container has no libGL.so.1)" in detail
    assert "tiny/libwith_mpi.so (optional: it needs libmpi.so.40" in detail
    assert findings_in(log_of(outcome)) == set() and "warning" not in detail


def test_faulty_binaries_fail_with_no_imports_named(podman, tmp_path):
    binaries = {
        **link_stubs("libsqlite3.so.0", "libabsent.so.1", "libGL.so.1"),
        "tiny/viewer.so": module("viewer", "glClear", "forgotten", flags=["-l:libGL.so.1"]),
        "tiny/sound.so": module("sound"),
        "tiny/lazy.so": module("lazy", NO_SUCH_FUNCTION),
        "tiny/libdatabase.so": library(function("query"), "-l:libsqlite3.so.0"),
        "tiny/liborphan.so": library(function("orphan"), "-l:libabsent.so.1"),
        "tiny/libaborts.so": library(constructor("abort();")),
        "tiny/libexits.so": library(constructor("exit(0);")),
        "tiny/libhidden.so": library(function("hidden")),
        "tiny/no_rpath.so": module("no_rpath", "hidden", flags=["-lhidden"]),
    }
    binary_project(tmp_path, "tiny", binaries)
    file = write_release_file(tmp_path, wheel={"test": {}})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out", code=1))
    assert outcome["cause"] == "test failed" and wheels_in(tmp_path) == []
    unloadable = ["libdatabase", "liborphan", "libaborts", "libexits", "no_rpath"]
    assert findings_in(log_of(outcome)) == {
        ("tiny/lazy.so", "error", "undefined-symbol"),
        ("tiny/viewer.so", "error", "undefined-symbol"),
        *((f"tiny/{name}.so", "error", "load-failure") for name in unloadable),
    }
    assert "tiny/viewer.so needs forgotten, which" in log_of(outcome)
    assert "libsqlite3.so.0, which only the test's own Python has" in log_of(outcome)


def test_libpython_and_a_library_that_the_import_bound_lazily_are_found_and_can_be_waived(podman, tmp_path):
    binaries = {
        **link_stubs("libpython3.12.so.1.0"),
        "tiny/libcore.so": library(function("core", NO_SUCH_FUNCTION)),
        "tiny/embeds.so": module("embeds", flags=["-l:libpython3.12.so.1.0"]),
    }
    binary_project(tmp_path, "tiny", binaries, LAZILY.format("libcore.so"))
    file = write_release_file(tmp_path, waive=["undefined-symbol", "libpython"])
    detail = smoke_test_of(only(podman.wheel(file, "--out", tmp_path / "out")))
    assert "0 of 2 binaries" in detail and "waived: libpython, undefined-symbol" in detail
    assert f"tiny/libcore.so (it needs {NO_SUCH_FUNCTION}" in detail


def test_an_optional_extension_that_failed_to_compile_is_refused(podman, tmp_path):
    extension = 'Extension("tiny", ["tiny.c"], optional=True)'
    setup = f'from setuptools import *\nsetup(name="tiny", version="1.0", py_modules=["pure"], ext_modules=[{extension}])'
    write_files(tmp_path, {"setup.py": setup, "tiny.c": "#error no", "pure.py": ""})
    file = write_release_file(tmp_path, wheel={"test": {"imports": ["pure"]}})
    assert "[no-binary]" in podman.tebuild("wheel", file, "--out", tmp_path / "out", code=1).stderr


def write_pair(folder, core_calls=(), **extension):
    """A core and an extension that links it and libz, imports it, and does not require it."""
    core = {
        "base/libbase.so": library(function("base", *core_calls), "-Wl,-soname,libbase.so"),
        "base/libprobe.so": library(CALLS_THE_DRIVER, "-L/usr/local/cuda/lib64/stubs", "-lcuda"),
        "base/libruntime.so": library(function("run"), "-L/usr/local/cuda/lib64", "-lcudart"),
    }
    binary_project(folder / "core", "base", core, LAZILY.format("libbase.so"))
    flags = ["-L{site}/base", "-lbase", "-l:libz.so.1", "-Wl,-rpath,$ORIGIN/../base"]
    binaries = {**link_stubs("libz.so.1"), "tiny/native.so": module("native", "base", flags=flags)}
    binary_project(folder / "ext", "tiny", binaries, "import base\nfrom . import native", **extension)
    release = {
        "project": {"name": "tiny"},
        "tuples": [{"python": "3.12", "arch": HOST, "cuda": "13.0"}],
        "wheels": {
            "core": {"directory": "core", "package": "base"},
            "ext": {"directory": "ext", "test": {"imports": ["tiny"]}},
        },
    }
    write_files(folder, {"tebuild.yaml": json.dumps(release)})
    return folder / "tebuild.yaml"


@pytest.mark.release
def test_what_only_the_test_brought_is_a_warning(podman, tmp_path):
    core, extension = podman.wheel(write_pair(tmp_path), "--out", tmp_path / "out").values()
    assert findings_in(log_of(core)) == {
        ("base/libprobe.so", "warning", "load-failure"),
        ("base/libruntime.so", "warning", "undeclared-library"),
        ("base/libruntime.so", "warning", "library-path"),
    }
    assert "base/libprobe.so (it needs a real GPU driver)" in smoke_test_of(core)
    assert findings_in(log_of(extension)) == {
        ("tiny/native.so", "warning", "undeclared-library"),
        ("tiny", "warning", "undeclared-import"),
    }
    assert "libbase.so, which only `needs` (base) brought" in log_of(extension)
    assert "warnings: undeclared-import, undeclared-library" in smoke_test_of(extension)


@pytest.mark.release
def test_a_core_that_lacks_a_function_is_an_error_unless_others_built_it(podman, tmp_path):
    file = write_pair(tmp_path / "project", [NO_SUCH_FUNCTION], requires=["base"])
    core = only(podman.wheel(file, "--wheel=core", "--no-smoke-test", "--out", tmp_path / "out"))
    _, extension = podman.wheel(file, "--wheel=ext", "--out", tmp_path / "out", code=1).values()
    assert f"base/libbase.so needs {NO_SUCH_FUNCTION}" in extension["message"]
    assert Path(core["file"]).name in extension["message"]

    prebuilt = f"--prebuilt=core={shutil.copy(core['file'], tmp_path)}"
    _, extension = podman.wheel(file, "--wheel=ext", prebuilt, "--out", tmp_path / "out").values()
    found = findings_in(log_of(extension))
    assert ("base/libbase.so", "warning", "undefined-symbol") in found and "base 1.0 loads" in log_of(
        extension
    )
    assert not {subject for subject, _, _ in found} & {"tiny", "tiny/native.so"}


@pytest.mark.release
def test_a_core_in_the_cache_folder_is_mounted_and_gives_the_wheel_that_a_copy_gives(podman, tmp_path):
    file = write_pair(tmp_path / "project", [], requires=["base"])
    cache = tmp_path / 'a "cache", so named'
    core = only(podman.wheel(file, "--wheel=core", "--no-smoke-test", "--out", tmp_path / "core"))
    cache.mkdir()
    built = []
    for wheel in (core["file"], shutil.copy(core["file"], cache)):
        options = [f"--prebuilt=core={wheel}", "--cache", cache, "--out", tmp_path / "out", "--rebuild"]
        _, extension = podman.wheel(file, "--wheel=ext", *options).values()
        assert checks_of(extension)["smoke-test"] == "passed"
        log = Path(extension["file"]).with_name("build.log").read_text()
        built.append((extension["manifest"]["sha256"], log.count(f"/wheels/{Path(wheel).name},readonly")))
    assert built == [(built[0][0], 0), (built[0][0], 2)]


@pytest.fixture(scope="module")
def image_with_the_package(podman, tmp_path_factory):
    """A copy of `tiny` 1.0 that cannot be imported is on its PYTHONPATH, with its metadata."""
    folder = tmp_path_factory.mktemp("image")
    dockerfile = f"FROM {BASE_IMAGE}\nCOPY old /old\nENV PYTHONPATH=/old\n"
    old = {
        "old/tiny/__init__.py": "raise ImportError('the copy in the image')",
        "old/tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
    }
    write_files(folder, {"Dockerfile": dockerfile, **old})
    podman.call("build", "--quiet", "--pull=never", "--tag", "localhost/tests-has-tiny:1", folder)
    return "localhost/tests-has-tiny:1"


def test_the_wheel_is_tested_and_not_the_images_copy(podman, tmp_path, image_with_the_package):
    binary_project(tmp_path, "tiny", {"tiny/native.so": module("native")}, "from . import native")
    file = write_release_file(tmp_path, row={"image": image_with_the_package})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert checks_of(outcome)["smoke-test"] == "passed" and "1 of 1 binaries" in smoke_test_of(outcome)


def test_torchvision_matches_the_rows_torch_and_comes_from_its_index(podman, tmp_path):
    init = "import torchvision\nassert torchvision.for_torch == '2.11.0'"
    binary_project(tmp_path / "project", "tiny", {"tiny/native.so": module("native")}, init, ["torchvision"])
    file = write_release_file(tmp_path / "project", row={"torch": "2.11.0", "cuda": "cpu"})
    with torch_index(tmp_path / "index", "2.11.0+cpu", None) as index:
        outcomes = podman.wheel(file, "--out", tmp_path / "out", env={"TEBUILD_TORCH_INDEX": index.url})
    assert checks_of(only(outcomes))["smoke-test"] == "passed"


def test_a_program_that_cannot_start_fails_the_build(podman, tmp_path):
    start = "int main(void) { return 0; }"
    binaries = {**link_stubs("libgone.so"), "tiny/lib/libk.so": library(function("k"))}
    binaries |= {"tiny/lost": (start, ["-Ltiny/lib", "-lk"]), "tiny/orphan": (start, ["-lgone"])}
    binaries["tiny/sound"] = (start, ["-Ltiny/lib", "-lk", "-Wl,-rpath,$ORIGIN/lib"])
    binary_project(tmp_path, "tiny", binaries, package_data={"tiny": ["*", "*/*"]})
    refusal = podman.tebuild("wheel", write_release_file(tmp_path), "--out", tmp_path / "out", code=1).stderr
    assert findings_in(refusal) == {
        ("tiny/lost", "error", "load-failure"),
        ("tiny/orphan", "error", "external-library"),
    }
