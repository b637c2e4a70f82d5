"""verify's model of the loader, compared with glibc's own wherever the machine can load the wheel."""

import subprocess
import sys
import zipfile

import pytest
from support.wheels import (
    ARCH,
    NATIVE,
    calls,
    compiled,
    defines,
    findings_of,
    library,
    linked_library,
    only_finding,
    rules_of,
    torch_extension,
    write_wheel,
)

MANYLINUX = f"py3-none-manylinux_2_28_{ARCH}"
NCCL = "nvidia/nccl/lib/libnccl.so.2"


def wheel(folder, files, name="p", tags=NATIVE, **options):
    return write_wheel(folder, files, name=name, tags=tags, **options)


def loads(path, *wheels):
    """Whether the real loader opens `path`, with all symbols bound, once the wheels are unpacked together."""
    site = wheels[0].parent / f"site-{len(list(wheels[0].parent.iterdir()))}"
    for each in wheels:
        zipfile.ZipFile(each).extractall(site)
    program = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW)"
    return (
        subprocess.run([sys.executable, "-S", "-c", program, site / path], capture_output=True).returncode
        == 0
    )


def versioned(soname, version, *names):
    return compiled(
        defines(*names),
        *("-shared", "-fPIC", "-s", f"-Wl,-soname,{soname}", "-Xlinker", "--version-script"),
        links=(("versions.map", f"{version} {{ global: *; }};".encode()),),
    )


@pytest.mark.parametrize("symbol", ["forward", "cuda_forward"])
def test_an_undefined_symbol_in_the_only_library(tmp_path, symbol):
    broken = wheel(tmp_path, {"p/_c.so": library(calls(symbol))})
    assert not loads("p/_c.so", broken)
    assert only_finding(broken) == (
        f"error undefined-symbol: p/_c.so needs {symbol}, which no library defines"
    )
    weak = f'extern "C" __attribute__((weak)) void {symbol}(); void f() {{ if ({symbol}) {symbol}(); }}'
    sound = wheel(tmp_path, {"p/_c.so": library(weak + calls("cos", "PyLong_FromLong"))})
    assert loads("p/_c.so", sound)
    assert findings_of(sound) == []


def test_a_symbol_that_no_relocation_names_is_not_looked_up(tmp_path):
    unused = wheel(tmp_path, {"p/_c.so": library('asm(".globl unused");')})
    assert b"unused" in zipfile.ZipFile(unused).read("p/_c.so")
    assert loads("p/_c.so", unused)
    assert findings_of(unused) == []


def test_a_wheel_that_was_not_given_may_define_a_symbol(tmp_path):
    files = {"p/_c.so": library(calls("forward"))}
    assert rules_of(wheel(tmp_path, files, requires=["p-core"])) == ["unverified undefined-symbol"]
    linked = {"p/_c.so": library(calls("forward"), needs=("libq.so",))}
    assert findings_of(wheel(tmp_path, linked, tags=MANYLINUX, requires=["libq-cu13"])) == []


def test_cudas_libraries_do_not_hide_an_undefined_symbol(tmp_path):
    binary = library(calls("cudaMalloc", "forward"), needs=("libcudart.so.13",))
    assert "needs forward," in only_finding(wheel(tmp_path, {"p/_c.so": binary}, requires=["torch"]))


def test_a_symbol_of_a_library_that_is_not_linked(tmp_path):
    provider = library(defines("f"), soname="libq.so")
    user = library(calls("f"), soname="libu.so")
    apart = wheel(tmp_path, {"p/libu.so": user, "p/libq.so": provider})
    assert not loads("p/libu.so", apart)
    assert rules_of(apart) == ["warning undefined-symbol"]
    both = linked_library("", ("libu.so", user), ("libq.so", provider), flags=("-Wl,-rpath,$ORIGIN",))
    together = wheel(tmp_path, {"p/_c.so": both, "p/libu.so": user, "p/libq.so": provider})
    assert loads("p/_c.so", together)
    assert findings_of(together) == []


@pytest.mark.parametrize(
    ("flag", "is_found"),
    [
        ("-Wl,--disable-new-dtags,-rpath,$ORIGIN/../p.libs", True),
        ("-Wl,--disable-new-dtags,-rpath,${ORIGIN}/../p.libs", True),
        ("-Wl,--enable-new-dtags,-rpath,$ORIGIN/../p.libs", False),
        ("-Wl,--disable-new-dtags,-rpath,$ORIGIN/p.libs", False),
    ],
)
def test_an_rpath_is_inherited_and_a_runpath_is_not(tmp_path, flag, is_found):
    inner = library(soname="libinner.so")
    outer = library(soname="libouter.so", needs=("libinner.so",))
    files = {"p/_c.so": library("", flag, needs=("libouter.so",))}
    made = wheel(tmp_path, {**files, "p.libs/libouter.so": outer, "p.libs/libinner.so": inner})
    assert loads("p/_c.so", made) == is_found
    assert rules_of(made) == ([] if is_found else ["warning library-path"])


def test_search_paths_start_where_pip_puts_a_file(tmp_path):
    files = {
        "p/_c.so": library("", "-Wl,-rpath,$ORIGIN/../../..:$ORIGIN", needs=("libq.so", "libr.so")),
        "p-1.0.data/data/lib/libq.so": library(),
        "p-1.0.data/platlib/p/libr.so": library(),
    }
    assert findings_of(wheel(tmp_path, files)) == []


def test_an_rpath_that_misses_the_given_nccl(tmp_path):
    nccl = wheel(tmp_path, {NCCL: library(defines("ncclA"), soname="libnccl.so.2")}, "nvidia_nccl_cu13")

    def user(folder, symbol="ncclA"):
        binary = library(calls(symbol), f"-Wl,-rpath,$ORIGIN/{folder}", needs=("libnccl.so.2",))
        return wheel(tmp_path, {"p/_c.so": binary}, requires=["nvidia-nccl-cu13"])

    assert loads("p/_c.so", user("../nvidia/nccl/lib"), nccl)
    assert findings_of(user("../nvidia/nccl/lib"), nccl) == findings_of(user("lib")) == []
    assert not loads("p/_c.so", user("lib"), nccl)
    [finding] = findings_of(user("lib"), nccl)
    assert (finding["severity"], finding["rule"]) == ("warning", "library-path")
    assert finding["fix"].endswith("-rpath,$ORIGIN/../nvidia/nccl/lib")
    assert only_finding(user("../nvidia/nccl/lib", "ncclB"), nccl).startswith(
        "error undefined-symbol: p/_c.so needs ncclB, which libnccl.so.2 of nvidia_nccl_cu13 1.0 does not define"
    )


def test_torchs_libraries_need_no_rpath(tmp_path):
    torch = wheel(tmp_path, {"torch/lib/libc10.so": library(soname="libc10.so")}, "torch")
    nccl = wheel(tmp_path, {NCCL: library(soname="libnccl.so.2")}, "nvidia_nccl_cu13")
    user = wheel(tmp_path, {"p/_c.so": library(needs=("libc10.so", "libnccl.so.2"))}, requires=["torch"])
    assert findings_of(user, torch, nccl) == []


@pytest.mark.parametrize(
    ("version", "names", "is_sound"),
    [("V2", ("cublasOld", "cublasNew"), True), ("V2", ("cublasOld",), False), ("V1", ("cublasNew",), False)],
)
def test_a_symbol_and_its_version_in_the_given_cublas(tmp_path, version, names, is_sound):
    soname = "libcublasLt.so.13"
    built_with = (soname, versioned(soname, "V2", "cublasOld", "cublasNew"))
    binary = linked_library(calls("cublasNew"), built_with, flags=("-Wl,-rpath,$ORIGIN/../nvidia/cu13/lib",))
    wheels = (
        wheel(tmp_path, {"p/libp.so": binary}, requires=["nvidia-cublas"]),
        wheel(tmp_path, {f"nvidia/cu13/lib/{soname}": versioned(soname, version, *names)}, "nvidia_cublas"),
    )
    assert loads("p/libp.so", *wheels) == is_sound
    assert [finding["message"] for finding in findings_of(*wheels, severity="error")] == (
        []
        if is_sound
        else [f"p/libp.so needs cublasNew@V2, which {soname} of nvidia_cublas 1.0 does not define"]
    )


def test_an_extension_that_links_its_core_and_the_systems_zlib(tmp_path):
    core = wheel(tmp_path, {"p/libcore.so": library(defines("p_add"))}, "p_core", MANYLINUX)

    def extension(*names):
        binary = library(calls(*names), "-Wl,-rpath,$ORIGIN", needs=("libcore.so", "libz.so.1"))
        return wheel(tmp_path, {"p/_c.so": binary}, "p_ext", requires=["p-core"])

    assert loads("p/_c.so", extension("p_add", "crc32", "zlibVersion"), core)
    assert findings_of(extension("p_add", "crc32", "zlibVersion"), core) == []
    assert rules_of(extension("multiply", "crc32"), core) == ["error missing-symbol"]


@pytest.mark.parametrize(
    ("requires", "is_declared"),
    [
        ([], False),
        (["numpy", "nvidia-cublas"], False),
        (["nvidia-nvjitlink-cu12"], False),
        (["cuda-toolkit[cudart]"], False),
        (["nvidia-nvjitlink"], True),
        (["cuda-toolkit[nvjitlink]==13.*; extra == 'cuda'"], True),
        (["nvidia-cusparse"], True),
        (["torch"], True),
    ],
)
def test_a_cuda_library_needs_a_requirement_that_brings_it(tmp_path, requires, is_declared):
    made = wheel(
        tmp_path, {"p/_c.so": library(needs=("libnvJitLink.so.13", "libcuda.so.1"))}, requires=requires
    )
    assert rules_of(made) == ([] if is_declared else ["warning undeclared-library"])


def test_a_cores_requirements_count_for_its_extension(tmp_path):
    extension = wheel(tmp_path, {"p/_c.so": library(needs=("libcudart.so.13",))}, requires=["p-core"])
    assert findings_of(extension) == []
    assert findings_of(extension, wheel(tmp_path, {}, "p_core", requires=["nvidia-cuda-runtime"])) == []
    assert rules_of(extension, wheel(tmp_path, {}, "p_core")) == ["warning undeclared-library"]


@pytest.mark.parametrize(
    ("needed", "is_sound"),
    [("/project/build/libq.so", False), ("build/libq.so", False), ("$ORIGIN/libq.so", True)],
)
def test_a_library_that_is_needed_by_its_path(tmp_path, needed, is_sound):
    provider = library(soname=needed)
    made = wheel(tmp_path, {"p/_c.so": linked_library("", ("libq.so", provider)), "p/libq.so": provider})
    assert loads("p/_c.so", made) == is_sound
    assert rules_of(made) == ([] if is_sound else ["error needed-path"])


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("torch", ["warning framework-version"]),
        ("torch>=2.11", ["warning framework-version"]),
        ("torch>=2.10,<2.12", ["warning framework-version"]),
        ("torch==2.8.0", ["error framework-version"]),
        ("torch>=2.12", ["error framework-version"]),
        ("torch==2.11.*", []),
        ("torch~=2.11.0", []),
        ("torch>=2.11,<2.12", []),
        ("torch==2.11.1+cu130", []),
    ],
)
def test_the_requirement_on_the_torch_that_it_was_built_with(tmp_path, requirement, expected):
    made = wheel(tmp_path, {"p/_c.so": torch_extension(1)}, version="1.0+torch2.11", requires=[requirement])
    assert rules_of(made) == expected


def test_which_torch_it_was_built_with(tmp_path):
    files = {"p/_c.so": torch_extension(1)}
    assert rules_of(wheel(tmp_path, files, requires=["torch"])) == ["warning framework-version"]
    pinned = wheel(tmp_path, files, requires=["torch==2.8.0"])
    assert findings_of(pinned) == []
    (tmp_path / "tebuild.yaml").write_text("matrix: {python: [3.12], torch: [2.11.0]}")
    assert rules_of(pinned, "--file", tmp_path / "tebuild.yaml") == ["error framework-version"]
    stable = {"p/_c.so": library(calls("aoti_torch_empty"))}
    assert findings_of(wheel(tmp_path, stable, version="1.0+torch2.11", requires=["torch"])) == []


def test_two_wheels_with_other_bytes_at_one_path(tmp_path):
    first = write_wheel(tmp_path, {"p/__init__.py": "a = 1"}, "p_a")
    assert findings_of(first, write_wheel(tmp_path, {"p/__init__.py": "a = 1"}, "p_b")) == []
    other = write_wheel(tmp_path, {"p_b-1.0.data/purelib/p/__init__.py": "a = 2"}, "p_b")
    assert only_finding(first, other).startswith(
        f"error file-conflict: p/__init__.py is also in {first.name}"
    )
    cpu = wheel(tmp_path, {"p/_c.so": library()}, "p_cpu")
    assert findings_of(cpu, wheel(tmp_path, {"p/_c.so": library("")}, "p_cu13")) == []


def test_a_range_that_the_given_wheel_does_not_meet(tmp_path):
    other = write_wheel(tmp_path, name="q", version="1.5")
    assert findings_of(write_wheel(tmp_path, requires=["q>=1.5,<2"]), other) == []
    assert rules_of(write_wheel(tmp_path, requires=["q>=2"]), other) == ["error unmet-requirement"]
    assert findings_of(write_wheel(tmp_path, requires=["q>=2; python_version < '3'"]), other) == []
