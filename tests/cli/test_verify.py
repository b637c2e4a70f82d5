"""One wheel against its own name."""

import re

import pytest
from support import tebuild
from support.wheels import (
    ARCH,
    NATIVE,
    NEEDS_GLIBC_2_34,
    OTHER_ARCH,
    compiled,
    findings_of,
    gpu_library,
    library,
    only_finding,
    renamed,
    rules_of,
    static_library,
    tamper,
    torch_extension,
    write_wheel,
)

MANYLINUX = f"py3-none-manylinux_2_28_{ARCH}"
METADATA = "p-1.0.dist-info/METADATA"
RECORD = "p-1.0.dist-info/RECORD"


def wheel_of(folder, binary, path="p/libp.so", tags=NATIVE, **options):
    return write_wheel(folder, {path: binary}, tags=tags, **options)


def substitute(path, pattern, replacement):
    return lambda members: members.update({path: re.sub(pattern, replacement, members[path], count=1)})


def test_a_sound_wheel_passes(tmp_path):
    needs = (
        "libcudart.so.13",
        "libcuda.so.1",
        "libcudnn.so.9",
        "libnccl.so.2",
        "libtorch_cpu.so",
        "libgomp.so.1",
        "libown.so",
    )
    files = {
        f"p/_c.cpython-312-{ARCH}-linux-gnu.so": torch_extension(1),
        "p/liblinks.so": library("", "-Wl,-rpath,$ORIGIN/../p", needs=needs),
        "p/libown.so": gpu_library("sm_100"),
    }
    wheel = write_wheel(
        tmp_path,
        files,
        version="1.0+cu13cxx11abitrue",
        tags=f"cp312-cp312-manylinux_2_28_{ARCH}",
        requires=["torch==2.11.*"],
    )
    result = tebuild("verify", wheel, "--sm", "100", "--strict")
    assert result.stdout == ""
    assert result.stderr.endswith(": passed\n")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (substitute(METADATA, b"body", b"Body"), f"error record-hash: {METADATA} has sha256="),
        (substitute(RECORD, b",5\r", b",6\r"), "error record-size: p/a.py has 5 bytes, and RECORD says 6"),
        (substitute(RECORD, b"sha256", b"md5"), "error record-hash: RECORD has no strong hash of p/a.py"),
        (
            substitute(RECORD, b"sha256", b"sha512"),
            "unverified record-hash: RECORD hashes p/a.py with sha512",
        ),
        (substitute(RECORD, b",5\r", b"\r"), f"error record: {RECORD}: row 1 is not"),
        (lambda members: [("p/b.py", "")], "error record-unlisted: p/b.py"),
        (lambda members: members.pop("p/a.py"), "error record-missing: RECORD lists p/a.py"),
        (lambda members: members.pop(RECORD), f"error dist-info: {RECORD} is missing"),
    ],
)
def test_record(tmp_path, change, expected):
    assert only_finding(tamper(write_wheel(tmp_path, {"p/a.py": "x = 1"}), change)).startswith(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("q-1.0-py3-none-any.whl", "error name-mismatch: the file is named q"),
        ("p-1.1-py3-none-any.whl", "error version-mismatch: the file name has version 1.1"),
        ("p-1.0-py2-none-any.whl", "error tag-mismatch: the file name has the tags py2-none-any"),
        ("p-1.0-7-py3-none-any.whl", 'error tag-mismatch: the file name has the build tag "7"'),
        ("p-1.0+a+b-py3-none-any.whl", "error file-name: 1.0+a+b is not a valid version"),
        ("p-1.0+torch2.11+cpu-py3-none-any.whl", "warning local-version: 1.0+torch2.11+cpu is not a valid"),
        ("p.whl", 'error file-name: "p.whl" is not a wheel name'),
    ],
)
def test_a_renamed_wheel(tmp_path, name, expected):
    assert only_finding(renamed(write_wheel(tmp_path), name)).startswith(expected)


def test_names_and_versions_are_compared_as_installers_do(tmp_path):
    wheel = write_wheel(tmp_path, name="My.P", version="1.0.RC1+CU_x")
    assert findings_of(renamed(wheel, "my_p-1.0rc1+cu.x-py3-none-any.whl")) == []
    wheel = write_wheel(tmp_path, version="1.0+a")
    assert only_finding(renamed(wheel, "p-1.0+b-py3-none-any.whl")).startswith("error version-mismatch")
    assert only_finding(write_wheel(tmp_path, {"p-0.9.data/data/x": ""})).startswith(
        "error dist-info: the folder p-0.9.data"
    )


def test_a_local_version_only_in_the_file_name_is_a_warning_that_tag_fixes(tmp_path):
    wheel = renamed(write_wheel(tmp_path), "p-1.0+cu13torch2.11-py3-none-any.whl")
    assert only_finding(wheel).startswith("warning local-version: only the file name has +cu13torch2.11")
    tebuild("verify", wheel, "--strict", code=1)
    fixed = tebuild(
        "tag", wheel, "--local-version", "cu13torch2.11", "--out", tmp_path / "out"
    ).stdout.strip()
    assert findings_of(fixed) == []


def test_one_object_for_another_machine(tmp_path):
    expected = f"contains code for {OTHER_ARCH}, and the platform tag is linux_{ARCH}"
    files = {"p/libp.so": library(), "p/data.bin": library(arch=OTHER_ARCH)}
    assert only_finding(write_wheel(tmp_path, files, tags=NATIVE)) == f"error machine: p/data.bin {expected}"
    objects = [compiled("int x;", "-c", compiler=f"{arch}-linux-gnu-g++") for arch in (ARCH, OTHER_ARCH)]
    assert (
        only_finding(wheel_of(tmp_path, static_library(*objects), "p/libp.a"))
        == f"error machine: p/libp.a {expected}"
    )
    assert only_finding(wheel_of(tmp_path, library(), tags="py3-none-any")).startswith("error machine")
    assert only_finding(write_wheel(tmp_path, tags="py3-none-win_amd64")).startswith("unverified unreadable")


def test_symbol_versions_against_the_oldest_tag_and_a_ceiling(tmp_path):
    binary = library(NEEDS_GLIBC_2_34)
    needs = "error symbol-version: p/libp.so needs dlopen@GLIBC_2.34, and"
    both = wheel_of(tmp_path, binary, tags=f"py3-none-manylinux_2_35_{ARCH}.manylinux_2_33_{ARCH}")
    assert only_finding(both) == f"{needs} manylinux_2_33_{ARCH} allows at most GLIBC_2.33"
    assert findings_of(wheel_of(tmp_path, binary, tags=f"py3-none-manylinux_2_34_{ARCH}")) == []
    plain = wheel_of(tmp_path, binary)
    assert findings_of(plain) == findings_of(plain, "--manylinux", "2_34") == []
    assert only_finding(plain, "--manylinux", "2.28").startswith(f"{needs} the ceiling manylinux_2_28")


def test_libstdcxx_has_a_ceiling_too(tmp_path):
    binary = library(
        "namespace std { void __throw_bad_array_new_length(); }"
        "void f() { std::__throw_bad_array_new_length(); }"
    )
    assert only_finding(wheel_of(tmp_path, binary, tags=MANYLINUX)).endswith(
        f"@GLIBCXX_3.4.29, and manylinux_2_28_{ARCH} allows at most GLIBCXX_3.4.24"
    )


def test_a_library_that_manylinux_does_not_promise(tmp_path):
    binary = library(needs=("libssl.so.3",))
    found = "external-library: p/libp.so needs libssl.so.3"
    assert only_finding(wheel_of(tmp_path, binary, tags=MANYLINUX, requires=["torch"])).startswith(
        f"error {found}"
    )
    assert only_finding(wheel_of(tmp_path, binary, tags=MANYLINUX, requires=["p-core"])).startswith(
        f"unverified {found}"
    )
    assert findings_of(wheel_of(tmp_path, binary)) == []


@pytest.mark.parametrize(
    ("suffixes", "tags", "severity"),
    [
        ([f"cpython-311-{ARCH}-linux-gnu"], "cp312-cp312", "error"),
        ([f"cpython-313-{ARCH}-linux-gnu"], "cp313-cp313t", "error"),
        ([f"cpython-312-{OTHER_ARCH}-linux-gnu"], "cp312-cp312", "error"),
        ([f"cpython-312-{ARCH}-linux-gnu"], "py3-none", "error"),
        ([f"cpython-312-{ARCH}-linux-gnu"], "cp312-abi3", "error"),
        (["abi3"], "cp313-cp313t", "error"),
        ([f"cpython-311-{ARCH}-linux-gnu", f"cpython-312-{ARCH}-linux-gnu"], "py3-none", "warning"),
        ([f"cpython-311-{ARCH}-linux-gnu", f"cpython-312-{ARCH}-linux-gnu"], "cp312-cp312", None),
        ([f"cpython-313t-{ARCH}-linux-gnu"], "cp313-cp313t", None),
        ([f"cpython-312-{ARCH}-linux-gnu"], "cp312-none", None),
        ([f"cpython-314-{ARCH}-linux-gnu"], "cp314-none", "error"),
        ([f"cpython-314-{ARCH}-linux-gnu", f"cpython-314t-{ARCH}-linux-gnu"], "cp314-none", None),
        (["abi3"], "cp39-abi3", None),
    ],
)
def test_extension_suffix(tmp_path, suffixes, tags, severity):
    wheel = write_wheel(
        tmp_path, {f"p/_c.{suffix}.so": library() for suffix in suffixes}, tags=f"{tags}-linux_{ARCH}"
    )
    found = [(finding["severity"], finding["rule"]) for finding in findings_of(wheel)]
    assert found == ([(severity, "extension-suffix")] if severity else [])


@pytest.mark.parametrize(
    "naming", [{"name": "p_cu13"}, {"version": "1.0+cu130"}, {"version": "1.0+torch2.11cu13"}]
)
@pytest.mark.parametrize("runtime", ["libcudart.so.12", "libcudart-45e7f3ed.so.12"])
def test_named_cu13_and_needs_cuda_12(tmp_path, naming, runtime):
    assert only_finding(wheel_of(tmp_path, library(needs=(runtime,)), requires=["torch"], **naming)) == (
        f"error cuda-major: p/libp.so needs {runtime}, of CUDA 12, and the name says cu13"
    )


def test_with_a_static_runtime_the_gpu_code_shows_the_cuda(tmp_path):
    assert only_finding(wheel_of(tmp_path, gpu_library("sm_100"), name="p_cu12")) == (
        "error cuda-major: p/libp.so has GPU code from CUDA 13, and the name says cu12"
    )


@pytest.mark.parametrize(
    "flags", [("-compress-mode=size",), ("-compress-mode=speed", "-Xfatbin=-compress-all")]
)
def test_compressed_gpu_code_shows_the_cuda_too(tmp_path, flags):
    compressed = gpu_library("sm_100", flags=flags)
    assert findings_of(wheel_of(tmp_path, compressed, name="p_cu13")) == []
    assert rules_of(wheel_of(tmp_path, compressed, name="p_cu12")) == ["error cuda-major"]


def test_named_for_the_other_cxx11_abi(tmp_path):
    symbol = "_ZN3c106detail14torchCheckFailEPKcS2_j"
    assert only_finding(wheel_of(tmp_path, torch_extension(1), version="1.0+cxx11abiFALSE")).startswith(
        f"error cxx11-abi: p/libp.so imports {symbol}RKNSt7__cxx11"
    )
    assert only_finding(wheel_of(tmp_path, torch_extension(0), version="1.0+cxx11abiTRUE")).startswith(
        f"error cxx11-abi: p/libp.so imports {symbol}RKSs,"
    )
    assert findings_of(wheel_of(tmp_path, torch_extension(0), version="1.0+cxx11abiFALSE")) == []
    assert only_finding(wheel_of(tmp_path, library(), version="1.0+cxx11abiTRUE")).startswith(
        "unverified cxx11-abi"
    )


@pytest.mark.parametrize(
    ("local", "errors"),
    [
        ("cu13torch2.11.0+cu130cxx11abiTRUE", set()),
        ("cu13torch2.11.0+cu130cxx11abiFALSE", {"cxx11-abi"}),
        ("cu12torch2.8.0+cu129cxx11abiTRUE", {"cuda-major"}),
        ("cu13torch2.8.0+cu129cxx11abiTRUE", {"cuda-major"}),
    ],
)
def test_an_asset_name_with_two_plus_signs(tmp_path, local, errors):
    wheel = wheel_of(tmp_path, torch_extension(1, needs=("libcudart.so.13",)))
    asset = renamed(wheel, f"p-1.0+{local}-{NATIVE}.whl")
    assert {finding["rule"] for finding in findings_of(asset, severity="error")} == errors


def test_sm_100_was_asked_for_and_only_100a_is_inside(tmp_path):
    wheel = wheel_of(tmp_path, gpu_library("sm_100a"))
    assert only_finding(wheel, "--sm", "100") == (
        "error sm-missing: sm_100 is missing: p/libp.so has sm_100a; B300, GB300 cannot run it"
    )
    assert findings_of(wheel, "--sm", "100a") == findings_of(wheel, "--sm", "10.0a,sm_100a") == []


def test_ptx_is_not_native_code(tmp_path):
    findings = findings_of(wheel_of(tmp_path, gpu_library("sm_90", "compute_90")), "--sm", "90;100;120")
    assert [(finding["severity"], finding["message"].split()[0]) for finding in findings] == [
        ("error", "sm_100"),
        ("error", "sm_120"),
    ]
    assert all("compute_90 PTX would cover it" in finding["message"] for finding in findings)


def test_other_ways_to_have_or_miss_an_sm(tmp_path):
    assert findings_of(wheel_of(tmp_path, gpu_library("sm_100f")), "--sm", "100;100f") == []
    plain = wheel_of(tmp_path, gpu_library("sm_100"))
    assert only_finding(plain, "--sm", "100a").startswith("error sm-missing")
    assert only_finding(plain, "--sm", "103").endswith("sm_100 runs there, but is not what was asked for")
    assert only_finding(wheel_of(tmp_path, library()), "--sm", "100").endswith("there is no GPU code at all")
    two = write_wheel(
        tmp_path, {"p/liba.so": gpu_library("sm_100"), "p/libb.so": gpu_library("sm_100a")}, tags=NATIVE
    )
    assert findings_of(two, "--sm", "100") == []
    two = write_wheel(
        tmp_path,
        {"p/liba.so": gpu_library("sm_90", "compute_90"), "p/libb.so": gpu_library("sm_100")},
        tags=NATIVE,
    )
    assert only_finding(two, "--sm", "90") == "warning sm-partial: p/libb.so has no code for sm_90"


@pytest.mark.parametrize(
    "option", [["--sm", "hopper"], ["--sm", ""], ["--sm", "90+SASS"], ["--manylinux", "new"]]
)
def test_a_malformed_option_is_wrong_usage(tmp_path, option):
    assert "fix: " in tebuild("verify", write_wheel(tmp_path), *option, code=2).stderr


@pytest.mark.parametrize(
    ("path", "soname", "severity"),
    [
        ("p.libs/libcuda-abcd1234.so.570", None, "error"),
        ("p/libcuda.so.1", None, "error"),
        ("p/libnvidia-ml-abcd1234.so.1", None, "error"),
        ("p/libinnocent.so", "libcuda.so.1", "error"),
        ("p/lib/stubs/libcuda.so", "libcuda.so.1", "warning"),
    ],
)
def test_a_bundled_driver(tmp_path, path, soname, severity):
    assert only_finding(wheel_of(tmp_path, library(soname=soname), path)).startswith(
        f"{severity} bundled-driver: {path} "
    )


def test_libraries_that_are_only_named_like_the_driver(tmp_path):
    files = {"p/libcudart-abcd1234.so.13": library(), "p/libcuda_ops.so": library()}
    assert findings_of(write_wheel(tmp_path, files, tags=NATIVE)) == []


@pytest.mark.parametrize(
    ("folder", "severity"),
    [
        ("/project/build/lib", "error"),
        ("/opt/tebuild/cuda/lib64", "error"),
        ("/tmp/pip-build-env-x/lib", "error"),
        ("/usr/../home/u", "error"),
        ("/opt/p/build/lib", "error"),
        ("/usr/local/cuda/lib64", "warning"),
        ("lib", "warning"),
    ],
)
def test_a_folder_left_in_rpath(tmp_path, folder, severity):
    """A build folder is an error only where the binary would have to find a library there."""
    for needs, expected in ((), "warning"), (("libq.so",), severity):
        wheel = wheel_of(tmp_path, library("", f"-Wl,-rpath,$ORIGIN:{folder}", needs=needs))
        assert only_finding(wheel).startswith(f'{expected} rpath: p/libp.so has "{folder}" in its RPATH')


def test_every_disagreement_is_reported_in_each_format(tmp_path):
    wheel = wheel_of(
        tmp_path,
        library(NEEDS_GLIBC_2_34, needs=("libcudart.so.12",)),
        "p/lib\n::x.so",
        MANYLINUX,
        name="p_cu13",
        requires=["torch"],
    )
    assert {finding["rule"] for finding in findings_of(wheel, "--sm", "90")} == {
        "symbol-version",
        "cuda-major",
        "sm-missing",
    }
    text = tebuild("verify", wheel, code=1).stdout.splitlines()
    assert [line.startswith((f"{wheel}: error: ", "  fix: ")) for line in text] == [True] * 4
    annotations = tebuild("verify", wheel, "--format", "github", code=1).stdout.splitlines()
    assert [line.startswith(f"::error file={wheel},title=") for line in annotations] == [True] * 2
