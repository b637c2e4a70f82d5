"""The repair step, on small projects. test_example.py has it with CUDA and torch."""

import re
from pathlib import Path

import pytest
from support import ROOT, tebuild
from support.binary_projects import binary_project, library, link_stubs, module
from support.engines import HOST
from support.projects import checks_of, only, tiny_project, wheels_in, write_release_file
from support.shipping import (
    auditwheel_report,
    libpng_project,
    member_ending,
    members,
    readelf,
    refusal,
    requirements_of,
    sbom_uses,
)

CHECK_ANSWERS = """
import ctypes, os, subprocess
os.chdir(os.path.dirname(__file__))
for name, value in ("fast", 21), ("plain", 11), ("packed", 31):
    assert ctypes.CDLL(f"./{name}.so")[f"use_{name}"]() == value
assert subprocess.call("./tool") == 10
"""


@pytest.fixture(scope="module")
def bundled(podman, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundled")
    return only(podman.wheel(libpng_project(folder), "--out", folder / "out"))


def test_it_runs_without_its_build_libraries_and_auditwheel_agrees_with_its_tag(bundled):
    assert checks_of(bundled) == {"verify": "passed", "smoke-test": "passed"}
    tag = auditwheel_report(bundled["file"])["overall_tag"]
    assert Path(bundled["file"]).name == f"tiny-1.0-cp312-cp312-{tag}.whl"
    assert tag.endswith(HOST) and int(tag.split("_")[2]) <= 28


def test_the_repair_has_its_own_part_of_the_log(bundled):
    build, _, repair = Path(bundled["file"]).with_name("build.log").read_text().partition("==> repair")
    assert "bundled /" in repair.partition("==> ")[0] and "bundled /" not in build
    assert float(bundled["manifest"]["usage"]["repair_seconds"]) > 0


def test_only_what_the_system_does_not_have_is_bundled(bundled):
    copies = [name for name in members(bundled["file"]) if name.startswith("tiny.libs/")]
    assert [Path(name).name.partition("-")[0] for name in copies] == ["libgomp", "libpng16"]


def test_licences_and_the_sbom_say_what_is_in_it(bundled):
    assert b"PNG Reference Library License" in member_ending(bundled["file"], "/bundled/libpng/LICENSE")
    uses = sbom_uses(bundled["file"])
    assert uses["libpng"] == uses["libgomp"] == {"bundled"}
    assert [use for name, use in uses.items() if name.startswith("libstdcxx")] == [{"statically-linked"}]


def test_requires_replaces_the_projects_own(bundled):
    assert requirements_of(bundled["file"]) == ["six>=1.16"]


def test_only_the_projects_own_debug_data_is_left(bundled, tmp_path):
    module = member_ending(bundled["file"], "-linux-gnu.so")
    units = readelf(module, tmp_path, "--debug-dump=info", "--dwarf-depth=1")
    assert units.count("DW_TAG_compile_unit") == 2 and "answer.cpp" in units
    (openmp,) = [contents for name, contents in members(bundled["file"]).items() if "/libgomp-" in name]
    assert ".debug_" not in readelf(openmp, tmp_path, "--sections")


@pytest.mark.release
def test_strip_also_reaches_gpu_code(podman, tmp_path):
    prelude = (
        'import os; os.system("nvcc -lineinfo -cubin -arch=sm_90 k.cu && grep -c debug_line k.cubin >count")'
    )
    files = {"k.cu": "__global__ void k(int* x) { *x = 1; }\n"}
    wheel = {"strip": True, "after_build": ["grep", "-qx", "0", "count"], "test": {}}
    file = tiny_project(tmp_path, files, prelude=prelude, row={"cuda": "13.0"}, wheel=wheel)
    assert only(podman.wheel(file, "--no-smoke-test", "--out", tmp_path / "out"))["result"] == "built"


def test_a_wheel_above_max_size_is_explained_and_kept_until_the_next_build(podman, tmp_path):
    out = tmp_path / "out"
    keys = {"strip": True, "env": {"CFLAGS": "-g"}, "test": {}}
    file = tiny_project(tmp_path / "source", wheel={**keys, "max_size": "1kB"})
    refused = refusal(podman, file, out)
    assert "`max_size`" in refused and "-linux-gnu.so" in refused
    (rejected,) = out.glob("*/rejected/*.whl")
    tebuild("verify", rejected)
    sections = readelf(member_ending(rejected, ".so"), tmp_path, "--sections")
    assert ".debug_" not in sections and ".symtab" not in sections

    enough = re.search(r"raise `max_size` to (\w+)", refused)[1]
    podman.wheel(tiny_project(tmp_path / "source", wheel={**keys, "max_size": enough}), "--out", out)
    assert wheels_in(out) == [rejected.name] and not rejected.parent.exists()


def test_each_binary_keeps_the_library_that_it_linked_and_the_metadata_its_meaning(podman, tmp_path):
    def returning(value, soname):
        return library(f"int value(void) {{ return {value}; }}", f"-Wl,-soname,{soname}")

    binaries = {
        "tiny/avx2/libk.so": returning(20, "libk.so"),
        "tiny/generic/libk.so": returning(10, "libk.so"),
        "vendor/libzstd.so.1": returning(30, "libzstd.so.1"),
        "tiny/fast.so": module("fast", "value", flags=["-Ltiny/avx2", "-lk"]),
        "tiny/plain.so": module("plain", "value", flags=["-Ltiny/generic", "-lk", "-fuse-ld=gold"]),
        "tiny/packed.so": module("packed", "value", flags=["vendor/libzstd.so.1"]),
        "tiny/tool": ("int value(void);\nint main(void) { return value(); }", ["-Ltiny/generic", "-lk"]),
    }
    binary_project(
        tmp_path,
        "tiny",
        binaries,
        files={"tiny/check.py": CHECK_ANSWERS},
        compilers={"tiny/packed.so": "other-cc"},
    )
    extras = '{"a": ["x"], "b": ["x"], "all": ["tiny[a]"]}'
    setup = (
        (tmp_path / "setup.py")
        .read_text()
        .replace("setup(name=name,", f"setup(extras_require={extras}, name=name,")
    )
    (tmp_path / "setup.py").write_text(setup.replace('["*"]', '["*", "*/*"]'))
    keys = {"bundle": True, "strip": True, "package": "tiny_x", "test": {"imports": ["tiny.check"]}}
    keys["before_build"] = ["cp", "/usr/bin/gcc", "/usr/bin/other-cc"]
    keys["requires"] = ["x>=2; extra == 'a'", "y; extra == 'new'"]
    outcome = only(podman.wheel(write_release_file(tmp_path, wheel=keys), "--out", tmp_path / "out"))
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
    assert requirements_of(outcome["file"]) == [
        'x; extra == "b"',
        'tiny_x[a]; extra == "all"',
        *keys["requires"],
    ]
    assert b"Provides-Extra: new\n" in member_ending(outcome["file"], "/METADATA")


def test_a_library_that_cannot_be_found_names_the_keys(podman, tmp_path):
    prelude = """
        import os
        os.system("gcc -shared -fPIC -Wl,-soname,libgone.so.1 -o /tmp/libgone.so answer.c")
        os.system("gcc -shared -fPIC -Wl,--no-as-needed /tmp/libgone.so -o /tmp/libnear.so answer.c")
        os.system("sed -i s/libgone.so.1/libgone.so.2/ /tmp/libnear.so")
        os.environ["LDFLAGS"] = "-Wl,--no-as-needed -L/tmp -lnear"
    """
    file = tiny_project(tmp_path, prelude=prelude, wheel={"bundle": True})
    refused = refusal(podman, file, tmp_path / "out")
    assert "libgone.so.2" in refused and "`libraries`" in refused
    assert len(list(tmp_path.glob("out/*/rejected/*.whl"))) == 1


def test_a_link_to_libpython_is_removed(podman, tmp_path):
    linked = module("native", flags=["-l:libpython3.12.so.1.0"])
    binaries = {**link_stubs("libpython3.12.so.1.0"), "tiny/native.so": linked}
    binary_project(tmp_path, "tiny", binaries, "from . import native")
    outcome = only(
        podman.wheel(write_release_file(tmp_path, wheel={"bundle": True}), "--out", tmp_path / "out")
    )
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
    dynamic = readelf(member_ending(outcome["file"], "native.so"), tmp_path, "--dynamic")
    assert "libc.so.6" in dynamic and "libpython" not in dynamic


def test_tebuilds_own_elf_names_are_in_the_glibc_of_its_portable_build(podman, tmp_path):
    """`scripts/package` takes too long for CI, and this is what breaks it most easily."""
    sources = "".join(file.read_text() for file in ROOT.glob("src/**/*.cpp"))
    used = set(re.findall(r"\b[A-Z]+_\w+\b", re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", sources)))
    names = used & set(re.findall(r"^#\s*define\s+(\w+)", Path("/usr/include/elf.h").read_text(), re.M))
    assert "PT_LOAD" in names
    checks = "".join(f"#ifndef {name}\n#error {name}\n#endif\n" for name in sorted(names))
    files = {"answer.c": f"#include <elf.h>\n{checks}int answer(void) {{ return 42; }}\n"}
    file = tiny_project(tmp_path / "project", files, wheel={"manylinux": "2_28"})
    podman.wheel(file, "--out", tmp_path / "out", "--no-smoke-test")
