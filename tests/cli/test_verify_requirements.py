"""A requirement excuses only a library or a symbol that it could bring, where the wheel installs."""

import pytest
from support.wheels import (
    ARCH,
    NATIVE,
    calls,
    defines,
    findings_of,
    library,
    only_finding,
    rules_of,
    torch_extension,
    write_wheel,
)

MANYLINUX = f"cp312-cp312-manylinux_2_34_{ARCH}"


@pytest.mark.parametrize(
    ("soname", "requirement", "rpath", "severity"),
    [
        ("libssl.so.3", "numpy", "$ORIGIN", "error"),
        ("libssl.so.3", "pyopenssl", "$ORIGIN", "error"),
        ("libssl.so.3", "cupy-cuda13x", "$ORIGIN", "error"),
        ("libssl.so.3", "p-docs; extra == 'docs'", "$ORIGIN", "error"),
        ("liblz4.so.1", "lz4", "$ORIGIN", "error"),
        ("libsolver.so", "numpy", "$ORIGIN/../other/lib", "error"),
        ("libsolver.so", "nvidia-cuda-nvcc", "$ORIGIN", "error"),
        ("libsolver.so", "solver; sys_platform == 'win32'", "$ORIGIN", "error"),
        ("libssl.so.3", "p-core", "$ORIGIN", "unverified"),
        ("libsolver.so", "other", "$ORIGIN/../other/lib", "unverified"),
        ("libsolver.so", "other", "$ORIGIN/../../..", "unverified"),
        ("libmkl_rt.so.2", "mkl", "$ORIGIN", "unverified"),
        ("libcustatevec.so.1", "cuquantum-cu13", "$ORIGIN", "unverified"),
        ("libsolver.so", "solver", "$ORIGIN", None),
        ("libiomp5.so", "intel-openmp", "$ORIGIN", None),
    ],
)
def test_which_requirement_could_bring_a_library(tmp_path, soname, requirement, rpath, severity):
    files = {"p/libp.so": library("", f"-Wl,-rpath,{rpath}", needs=(soname,))}
    wheel = write_wheel(tmp_path, files, tags=MANYLINUX, requires=[requirement])
    assert rules_of(wheel) == ([f"{severity} external-library"] if severity else [])


@pytest.mark.parametrize(
    ("requirement", "severity"), [("numpy", "error"), ("p-core", "unverified"), ("solver", "unverified")]
)
def test_which_requirement_could_bring_a_symbol(tmp_path, requirement, severity):
    files = {"p/_c.so": library(calls("solver_run"))}
    assert rules_of(write_wheel(tmp_path, files, tags=NATIVE, requires=[requirement])) == [
        f"{severity} undefined-symbol"
    ]


def test_a_module_need_not_link_what_torch_has_loaded_for_all(tmp_path):
    def rules(*requires, needs=()):
        files = {"p/_c.so": library(defines("PyInit__c") + calls("__cudaRegisterFunction"), needs=needs)}
        return rules_of(write_wheel(tmp_path, files, tags=NATIVE, requires=requires))

    assert rules("nvidia-cuda-runtime") == ["error undefined-symbol"]
    assert rules("torch") == rules("nvidia-cuda-runtime", needs=("libcudart.so.13",)) == []


def test_a_plugin_that_no_module_links_may_need_more(tmp_path):
    def rules(*imports, needs=(), options=()):
        module = library(defines("PyInit__c") + calls(*imports), "-Wl,-rpath,$ORIGIN", needs=needs)
        files = {"p/_c.so": module, "p/libtls.so": library(needs=("libssl.so.3",))}
        return rules_of(write_wheel(tmp_path, files, tags=MANYLINUX, requires=["numpy"]), *options)

    assert rules("dlopen") == ["warning external-library"]
    assert rules() == rules("dlopen", needs=("libtls.so",)) == ["error external-library"]
    (tmp_path / "tebuild.yaml").write_text("matrix: {python: [3.12]}\nwheels: {p: {package: p}}")
    assert rules("dlopen", options=("--file", tmp_path / "tebuild.yaml")) == ["error external-library"]


@pytest.mark.parametrize(
    ("python", "markers", "is_declared"),
    [
        ("cp312-cp312", ["platform_machine == 'x86_64'"], False),
        ("cp312-cp312", ["sys_platform == 'win32'"], False),
        ("cp312-cp312", ["python_version < '3.12'"], False),
        ("cp310-abi3", ["python_version >= '3.12'"], False),
        ("cp310-abi3", ["python_version >= '3.12'", "python_version < '3.12'"], True),
        ("cp312-cp312", ["platform_machine == 'x86_64'", "platform_machine == 'aarch64'"], True),
        ("py3-none", ["platform_system == 'Linux' and python_version >= '3.9'"], True),
    ],
)
def test_a_requirement_counts_only_where_its_marker_holds(tmp_path, python, markers, is_declared):
    files = {"p/libp.so": library(needs=("libcudart.so.13",), arch="aarch64")}
    options = {"tags": f"{python}-manylinux_2_28_aarch64"}
    requires = [f"nvidia-cuda-runtime; {marker}" for marker in markers]
    expected = [] if is_declared else ["warning undeclared-library"]
    assert rules_of(write_wheel(tmp_path, files, requires=requires, **options)) == expected
    through = write_wheel(tmp_path, name="q", requires=requires)
    assert rules_of(write_wheel(tmp_path, files, requires=["q"], **options), through) == expected


def opens(*names):
    return "#include <dlfcn.h>\n" + "".join(
        f'void* f{n}() {{ return dlopen("{name}", 2); }}' for n, name in enumerate(names)
    )


@pytest.mark.parametrize(
    ("names", "needs", "is_found"),
    [
        (["libnvrtc.so"], (), False),
        (["libnvrtc.so"], ("libnvrtc.so.13",), False),
        (["/usr/local/cuda/lib64/libcublas.so"], (), False),
        (["libnvrtc.so.12"], (), False),
        (["libnvrtc.so.13"], (), True),
        (["libnvrtc.so", "libnvrtc.so.13"], (), True),
        (["libnvrtc.so", "libnvrtc.so.%d"], (), True),
        (["libcuda.so.1", "libother.so"], (), True),
    ],
)
def test_a_name_that_nvidias_wheel_does_not_have(tmp_path, names, needs, is_found):
    files = {"p/libp.so": library(opens(*names), needs=needs)}
    wheel = write_wheel(tmp_path, files, name="p_cu13", tags=NATIVE, requires=["nvidia-cuda-nvrtc"])
    assert rules_of(wheel) == ([] if is_found else ["warning dlopen-name"])


@pytest.mark.parametrize("before", [0, *range(2**18 - 60, 2**18 - 10, 7)])
def test_a_name_that_python_opens_wherever_the_file_is_cut_into_pieces(tmp_path, before):
    def wheel(name):
        return write_wheel(tmp_path, {"p/a.py": f"from ctypes import CDLL\n{'#' * before}\nCDLL('{name}')"})

    assert only_finding(wheel("libnvrtc.so")).startswith(
        "warning dlopen-name: p/a.py opens libnvrtc.so, a name"
    )
    assert findings_of(wheel("libnvrtc.so.13")) == []


@pytest.mark.parametrize(
    ("paths", "is_advised"),
    [
        (["p/ops_torch210.so", "p/ops_torch211.so"], False),
        (["p/torch-2.10/ops.so", "p/torch-2.11/ops.so"], False),
        (["p/ops_torch210.so", "p/ops_torch211.so", "p/more.so"], True),
        (["p/ops_sm80.so", "p/ops_sm90.so"], True),
    ],
)
def test_a_wheel_with_a_build_for_each_torch_is_not_told_to_pin_one(tmp_path, paths, is_advised):
    wheel = write_wheel(tmp_path, dict.fromkeys(paths, torch_extension(1)), tags=NATIVE, requires=["torch"])
    assert rules_of(wheel) == (["warning framework-version"] if is_advised else [])
