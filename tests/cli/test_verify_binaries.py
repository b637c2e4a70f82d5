"""What one binary demands of Python, the kernel, the CPU and the GPU, each beside a sound twin."""

import json
import struct

import pytest
from support import tebuild
from support.wheels import (
    ARCH,
    KERNEL,
    NATIVE,
    calls,
    compiled,
    defines,
    findings_of,
    gencode,
    gpu_library,
    library,
    only_finding,
    relocatable_library,
    rules_of,
    write_wheel,
)

LINUX = f"linux_{ARCH}"
MODULE = f"p/_c.cpython-312-{ARCH}-linux-gnu.so"
RELEASE_FILE = f"matrix: {{python: [3.12], cuda: [13.0], arch: [{ARCH}]}}\nwheels: {{p: {{package: p}}}}\n"


def wheel_of(folder, binary, path="p/libp.so", tags=NATIVE, **options):
    return write_wheel(folder, {path: binary}, tags=tags, **options)


def module(*imports, needs=()):
    return library(defines("PyInit__c") + calls(*imports), needs=needs)


@pytest.mark.parametrize(
    ("path", "imports", "tags", "expected"),
    [
        ("p/_c.abi3.so", ["PyLong_FromLong", "_Py_Dealloc"], "cp39-abi3", []),
        ("p/_c.abi3.so", ["_PyObject_GetDictPtr"], "cp39-abi3", ["error"]),
        ("p/_c.so", ["PyCode_New"], "cp39-abi3", ["error"]),
        ("p/_c.abi3.so", ["PyUnicode_AsUTF8AndSize"], "cp39-abi3", ["error"]),
        ("p/_c.abi3.so", ["PyUnicode_AsUTF8AndSize"], "cp310-abi3", []),
        ("p/_c.so", ["PyLong_FromLong", "_Py_Dealloc"], "py3-none", ["error"]),
        ("p/_c.abi3.so", ["PyLong_FromLong", "_Py_Dealloc"], "py3-none", ["error"]),
        ("p/_c.so", ["PyLong_FromLong", "_Py_Dealloc"], "cp314-none", ["error"]),
        ("p/_c.so", ["PyLong_FromLong", "_Py_Dealloc"], "cp312-none", []),
        ("p/_c.so", ["PyLong_FromLong", "_Py_Dealloc"], "cp313-cp313", []),
        ("p/_c.so", ["PyLong_FromLong", "_Py_Dealloc"], "cp313-cp313t", ["error"]),
        ("p/_c.so", ["_Py_DecRefShared", "_Py_Dealloc"], "cp313-cp313t", []),
        ("p/_c.so", ["_Py_DecRefShared", "_Py_Dealloc"], "cp313-cp313", ["error"]),
    ],
)
def test_the_python_abi_by_symbols(tmp_path, path, imports, tags, expected):
    wheel = wheel_of(tmp_path, module(*imports), path, f"{tags}-{LINUX}")
    assert rules_of(wheel) == [f"{severity} python-abi" for severity in expected]


def test_requires_python_keeps_an_abi3_wheel_from_pythons_without_a_symbol(tmp_path):
    binary = module("PyUnicode_AsUTF8AndSize")
    wheel = wheel_of(
        tmp_path, binary, "p/_c.abi3.so", f"cp39-abi3-{LINUX}", headers=["Requires-Python: >=3.10"]
    )
    assert rules_of(wheel) == ["warning python-abi"]


def test_libtorch_python_is_not_abi3(tmp_path):
    def rules(soname):
        binary = module(needs=(soname,))
        return rules_of(wheel_of(tmp_path, binary, "p/_c.abi3.so", f"cp39-abi3-{LINUX}", requires=["torch"]))

    assert (rules("libtorch_cpu.so"), rules("libtorch_python.so")) == ([], ["error python-abi"])


@pytest.mark.parametrize("path", ["p/_c.so", "p/_c.abi3.so", "p/libp.so"])
def test_tag_does_not_make_a_module_py3_none(tmp_path, path):
    as_core = ("--python-tag", "py3", "--abi-tag", "none", "--out", tmp_path / "out")
    refusal = tebuild("tag", wheel_of(tmp_path, module(), path), *as_core, code=1).stderr
    assert f"{path} is a CPython module" in refusal
    assert not (tmp_path / "out").exists()
    assert "py3-none" in tebuild("tag", wheel_of(tmp_path, library()), *as_core).stdout


def test_a_module_without_its_entry_point(tmp_path):
    assert findings_of(wheel_of(tmp_path, module(), MODULE)) == []
    assert rules_of(wheel_of(tmp_path, library(""), MODULE)) == ["error empty-module"]
    assert rules_of(wheel_of(tmp_path, library(defines("PyInit_d")), MODULE)) == ["warning empty-module"]
    operators = library(calls("aoti_torch_library_def"), "-fvisibility=hidden")
    assert findings_of(wheel_of(tmp_path, operators, MODULE)) == []


def test_a_module_that_links_libpython(tmp_path):
    assert rules_of(wheel_of(tmp_path, module(needs=("libpython3.12.so.1.0",)), MODULE)) == [
        "error libpython"
    ]


def test_a_plain_library_may_link_libpython_only_beside_a_program(tmp_path):
    def rules(path, binary):
        files = {"p/libp.so": library(needs=("libpython3.12.so.1.0",)), path: binary}
        return rules_of(write_wheel(tmp_path, files, tags=NATIVE))

    assert rules("p/tool.sh", compiled("int main() {}")) == []
    # Like libc.so.6, this one names an interpreter and is a library all the same.
    interpreter = 'extern const char ld[] __attribute__((section(".interp"))) = "/lib/ld.so";'
    assert rules("p/libq.so", library(interpreter, soname="libq.so")) == ["error libpython"]


@pytest.mark.parametrize(
    ("arch", "sound", "faulty", "expected"),
    [
        (ARCH, "-z,noexecstack", "-z,execstack", "error executable-stack"),
        ("aarch64", "-z,max-page-size=65536", "-z,max-page-size=4096", "error page-size"),
        ("x86_64", "-z,noexecstack", "-z,x86-64-v4", "error isa-level"),
        ("x86_64", "-z,max-page-size=4096", "-z,x86-64-v2", "warning isa-level"),
    ],
)
def test_what_the_segments_demand(tmp_path, arch, sound, faulty, expected):
    def rules(flag):
        return rules_of(
            wheel_of(tmp_path, library("", f"-Wl,{flag}", arch=arch), tags=f"py3-none-linux_{arch}")
        )

    assert (rules(sound), rules(faulty)) == ([], [expected])


def test_a_symbol_that_manylinux_2_17_does_not_have_on_aarch64(tmp_path):
    binary = library(calls("__cxa_thread_atexit_impl"), arch="aarch64")
    plain = wheel_of(tmp_path, binary, tags="py3-none-linux_aarch64")
    tagged = tebuild("tag", plain, "--platform-tag", "auto").stdout.strip()
    assert tagged.endswith("manylinux_2_24_aarch64.whl")
    assert findings_of(tagged) == []
    assert rules_of(wheel_of(tmp_path, binary, tags="py3-none-manylinux2014_aarch64")) == [
        "error forbidden-symbol"
    ]


@pytest.mark.parametrize(
    ("path", "contents", "expected"),
    [
        ("p/_c.so", "", ["error not-a-binary"]),
        ("p/libq.so.1", "<html>", ["error not-a-binary"]),
        ("p/k.cubin", "version https://git-lfs.github.com/spec/v1\n", ["error not-a-binary"]),
        ("p/libq.so", "libp.so", ["warning not-a-binary"]),
        ("p/libq.so", "INPUT(libq.so.1)", []),
        ("p/libq.so.6-gdb.py", "x = 1", []),
        ("test/test_p.py", "", ["warning top-level-name"]),
        ("p/test/test_p.py", "", []),
    ],
)
def test_files_that_do_not_belong(tmp_path, path, contents, expected):
    assert rules_of(write_wheel(tmp_path, {"p/libp.so": library(), path: contents}, tags=NATIVE)) == expected


def test_an_object_file_is_not_a_library(tmp_path):
    assert rules_of(wheel_of(tmp_path, compiled("int x;", "-c"))) == ["error not-a-binary"]


def test_bytes_after_the_end_of_the_zip(tmp_path):
    wheel = write_wheel(tmp_path)
    sound = wheel.read_bytes()
    for extra in (b"\0", b"junk" * 20_000, sound):
        wheel.write_bytes(sound + extra)
        assert rules_of(wheel) == ["error bad-zip"]
    wheel.write_bytes(sound[:-2] + struct.pack("<H", 7) + b"comment")
    assert findings_of(wheel) == []


def test_a_program_without_permission_to_run(tmp_path):
    program = compiled("int main() {}", "-s")
    assert rules_of(wheel_of(tmp_path, program, "p/bin/tool")) == ["warning not-executable"]
    assert findings_of(wheel_of(tmp_path, program, "p/bin/tool.sh")) == [], "which gets mode 755"


def test_debug_data(tmp_path):
    source = "".join(f"struct Type{n} {{ int a, b, c; }};" for n in range(900))
    debug = compiled(source, "-shared", "-fPIC", "-g", "-fno-eliminate-unused-debug-types")
    assert rules_of(wheel_of(tmp_path, debug)) == ["warning debug-data"]
    assert findings_of(wheel_of(tmp_path, compiled("int x;", "-shared", "-fPIC", "-g"))) == []


def test_a_static_libstdcxx_that_is_exported(tmp_path):
    source = "void f() { throw 1; }"
    assert rules_of(wheel_of(tmp_path, library(source, "-static-libstdc++"))) == ["warning exported-runtime"]
    hidden = library(source, "-static-libstdc++", "-Wl,--exclude-libs,ALL")
    assert findings_of(wheel_of(tmp_path, hidden)) == []


def test_metadata_that_installers_or_indexes_refuse(tmp_path):
    assert findings_of(write_wheel(tmp_path, requires=["torch (==2.9.*) ; os_name == 'posix'"])) == []
    for requirement in ("torch>=2.9.*", "torch>=2.9+cu130", "torch 2.9"):
        assert rules_of(write_wheel(tmp_path, requires=[requirement])) == ["error bad-requirement"]
    named = {"headers": ["License-File: LICENSE"]}
    assert rules_of(write_wheel(tmp_path, **named)) == ["warning license-file"]
    assert findings_of(write_wheel(tmp_path, {"p-1.0.dist-info/licenses/LICENSE": ""}, **named)) == []


def test_a_row_promises_a_binary_and_with_cuda_gpu_code(tmp_path):
    (tmp_path / "tebuild.yaml").write_text(RELEASE_FILE)
    in_file = ("--file", tmp_path / "tebuild.yaml")
    assert rules_of(write_wheel(tmp_path, {"p/__init__.py": ""}, tags=NATIVE), *in_file) == [
        "error no-binary"
    ]
    warning = only_finding(wheel_of(tmp_path, library()), *in_file)
    assert warning.startswith("warning no-gpu-code") and "`sm`" in warning
    assert findings_of(wheel_of(tmp_path, gpu_library("sm_100")), *in_file) == []


def test_code_for_one_gpu_counts_where_no_other_gpu_is_left_out(tmp_path):
    assert findings_of(wheel_of(tmp_path, gpu_library("sm_90a")), "--sm", "90") == []
    assert rules_of(wheel_of(tmp_path, gpu_library("sm_100a")), "--sm", "100") == ["error sm-missing"]


def test_gpu_coverage_is_counted_by_object(tmp_path):
    def objects(*targets_of_each):
        links = tuple(
            (f"{n}.o", compiled(KERNEL, "-c", "-Xcompiler=-fPIC", *gencode(*targets), compiler="nvcc"))
            for n, targets in enumerate(targets_of_each)
        )
        return compiled("", "-shared", "-s", "-Wl,--allow-multiple-definition", links=links)

    both = ("sm_90", "sm_100")
    assert findings_of(wheel_of(tmp_path, objects(both, both)), "--sm", "90;100") == []
    files = {"p/liba.so": objects(both, both, ("sm_90a",)), "p/libb.so": gpu_library("sm_90", "compute_90")}
    wheel = write_wheel(tmp_path, files, tags=NATIVE)
    assert findings_of(wheel, "--sm", "90") == []
    assert [(each["rule"], each["message"]) for each in findings_of(wheel, "--sm", "90;100")] == [
        ("sm-partial", "p/liba.so has no code for sm_100 in 1 of its 3 objects"),
        ("sm-partial", "p/libb.so has only PTX for sm_100"),
    ]
    [b200] = [
        gpu for gpu in json.loads(tebuild("inspect", wheel, "--json").stdout)["gpus"] if gpu["sm"] == 100
    ]
    counts = [b200[key] for key in ("runs", "objects", "objects_without_code", "objects_by_jit", "in_part")]
    assert counts == ["native", 4, 1, 1, ["p/liba.so"]]
    assert "only part of liba.so: 1 of 4 objects have no code for it" in tebuild("inspect", wheel).stdout


@pytest.mark.parametrize("needs", [(), ("libtorch_cpu.so",)])
def test_relocatable_code_without_a_device_link(tmp_path, needs):
    wheel = wheel_of(tmp_path, relocatable_library(["sm_90"], [], needs), requires=["torch"])
    assert rules_of(wheel) == ["error device-link"]
    findings = findings_of(wheel, "--sm", "90")
    assert [each["rule"] for each in findings] == ["device-link", "sm-missing"]
    assert all("device link" in each["message"] and "nvcc -dlink" in each["fix"] for each in findings)


def test_the_ptx_of_relocatable_code_counts_once_it_is_linked(tmp_path):
    """The link makes only native code, and the driver links the objects' PTX itself."""
    both = ["sm_90", "compute_90"]
    wheel = wheel_of(tmp_path, relocatable_library(both, both))
    assert findings_of(wheel, "--sm", "90+PTX") == []
    [b200] = [
        gpu for gpu in json.loads(tebuild("inspect", wheel, "--json").stdout)["gpus"] if gpu["sm"] == 100
    ]
    assert (b200["runs"], b200["objects_without_code"]) == ("jit", 0)
    only_in_the_link = wheel_of(tmp_path, relocatable_library(["sm_90"], both))
    assert only_finding(only_in_the_link, "--sm", "90+PTX").startswith("error sm-missing: compute_90")
