"""The imports of the smoke test, in a plain virtual environment."""

import sys

import pytest
from support.first_use import examine, importing, module
from support.wheels import ARCH, calls, library

ENTRY_POINTS = "p-1.0.dist-info/entry_points.txt"
ONLY_ONE_OF_ITS_KIND = 'if (getenv("KIND")) abort(); setenv("KIND", "1", 1)'
FLUSH = {
    "x86_64": "__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040)",
    "aarch64": "__builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24)",
}[ARCH]
COUNTS_ITS_IMPORTS = "import sys\nprint(__name__, file=open(sys.prefix + '/imports', 'a'), flush=True)"


def reports_of(result):
    return {each["subject"]: each for each in result["imports"]}


def errors_of(result):
    return {each["subject"]: each["error"] for each in result["imports"] if each["error"]}


def test_modules_of_every_shape_are_imported_with_one_import_of_the_framework_and_the_package(tmp_path):
    files = {
        "p/__init__.py": COUNTS_ITS_IMPORTS,
        "p/plain.so": module("plain"),
        "p/inner/__init__.so": module("inner"),
        "p/no-name/odd.so": module("odd"),
        "p/shadowed.so": module("shadowed"),
        "p/shadowed/__init__.py": "raise SystemExit",
        "top.so": module("top"),
        "p/operators.so": library(),
    }
    result = examine(tmp_path, files, beside={"frame": {"frame.py": COUNTS_ITS_IMPORTS}}, framework="frame")
    assert {name: each["module"] for name, each in reports_of(result).items()} == {
        "p/plain.so": "p.plain",
        "p/inner/__init__.so": "p.inner",
        "p/no-name/odd.so": "p.no-name.odd",
        "p/shadowed.so": "p.shadowed",
        "top.so": "top",
    }
    assert errors_of(result) == {} and result["effects"] == []
    assert (tmp_path / "venv/imports").read_text().split() == ["frame", "p"]


def test_each_way_to_fail_is_reported_and_stops_no_other_module(tmp_path):
    bodies = {"aborts": "abort()", "exits": "exit(0)", "lacks": importing("absent"), "sound": ""}
    files = {f"p/{name}.so": module(name, body) for name, body in bodies.items()}
    files |= {"p/__init__.py": "try:\n    from . import lacks\nexcept ImportError:\n    pass"}
    result = examine(tmp_path, files, ["p"])
    assert errors_of(result) == {
        "p/aborts.so": "the process ended with SIGABRT",
        "p/exits.so": "the process ended with exit status 0",
        "p/lacks.so": "ModuleNotFoundError: No module named 'absent'",
    }
    lacks = reports_of(result)["p/lacks.so"]
    assert (lacks["missing"], lacks["failed_in"], lacks["is_loaded_as_library"]) == (
        "absent",
        "p.lacks",
        False,
    )
    assert result["import_status"] == 0 and "p/sound.so" in reports_of(result)


def test_a_missing_module_is_found_although_c_code_prints_it_and_raises_another_error(tmp_path):
    api = 'extern "C" { extern void* PyExc_ImportError; void PyErr_Print(), PyErr_SetString(void*, const char*); }'
    refusal = 'PyErr_SetString(PyExc_ImportError, "no C API"); return nullptr'
    bodies = {"a_prints": f'PyImport_ImportModule("absent"); PyErr_Print(); {refusal}', "b_refuses": refusal}
    files = {f"{name}.so": module(name, body, api) for name, body in bodies.items()}
    reports = reports_of(examine(tmp_path, files))
    assert [(reports[name]["error"], reports[name]["missing"]) for name in files] == [
        ("ImportError: no C API", "absent"),
        ("ImportError: no C API", ""),
    ]


def test_an_import_that_hangs_is_ended(tmp_path):
    result = examine(tmp_path, {"hangs.so": module("hangs", "alarm(1); pause()")})
    assert reports_of(result)["hangs.so"]["crash"] == "SIGALRM"


@pytest.mark.parametrize("code", ["raise SystemExit(0)", "import os; os._exit(0)", "import os; os.abort()"])
def test_a_named_import_that_ends_the_process_fails_and_the_libraries_are_still_loaded(tmp_path, code):
    result = examine(tmp_path, {"p/__init__.py": code, "p/liba.so": library(calls("lost"))}, ["p"])
    assert result["import_status"] != 0 and "p" in errors_of(result)
    assert result["loads"][0]["unbound"] == ["lost"]


def test_a_package_that_crashes_is_not_tried_for_each_of_its_modules(tmp_path):
    files = {f"p/{name}.so": module(name) for name in ("a", "b", "c")}
    result = examine(tmp_path, {**files, "p/__init__.py": COUNTS_ITS_IMPORTS + "\nimport os; os.abort()"})
    assert [(each["failed_in"], each["crash"]) for each in result["imports"]] == [("p", "SIGABRT")] * 3
    assert len((tmp_path / "venv/imports").read_text().split()) == 2  # with the others, and alone


def test_a_module_may_need_its_package_or_a_later_module_first(tmp_path):
    files = {
        "p/__init__.py": "import os; os.environ['READY'] = '1'",
        "p/derived.so": module("derived", 'if (!getenv("BASE")) abort()'),
        "p/base.so": module("base", 'if (!getenv("READY")) abort(); setenv("BASE", "1", 1)'),
    }
    assert errors_of(examine(tmp_path, files)) == {}


def test_a_module_may_work_only_through_the_python_module_that_wraps_it(tmp_path):
    files = {
        f"p/{name}.so": module(name, 'if (!getenv("WRAPPED")) return nullptr') for name in ("_core", "_bare")
    }
    wrapper = "import os\nos.environ['WRAPPED'] = '1'\nfrom . import _core"
    result = examine(tmp_path, {**files, "p/__init__.py": "", "p/wrapper.py": wrapper})
    assert list(errors_of(result)) == ["p/_bare.so"]


def test_a_module_that_the_package_imported_under_another_name_is_not_run_twice(tmp_path):
    init = """import importlib.util
spec = importlib.util.spec_from_file_location("once", __path__[0] + "/lib/once.so")
spec.loader.exec_module(importlib.util.module_from_spec(spec))"""
    files = {"p/__init__.py": init, "p/lib/once.so": module("once", ONLY_ONE_OF_ITS_KIND)}
    (report,) = examine(tmp_path, files)["imports"]
    assert (report["error"], report["needs_own_process"]) == ("", False)


def test_the_alternative_that_the_package_did_not_choose_is_imported_alone(tmp_path):
    files = {f"p/{name}.so": module(name, ONLY_ONE_OF_ITS_KIND) for name in ("cpu", "gpu")}
    result = examine(tmp_path, {**files, "p/__init__.py": "from . import cpu"}, ["p"])
    assert errors_of(result) == {}
    assert [name for name, each in reports_of(result).items() if each["needs_own_process"]] == ["p/gpu.so"]


def test_a_module_that_is_only_loaded_as_a_library_is_told_apart(tmp_path):
    init = "import ctypes; ctypes.CDLL(__path__[0] + '/ops.so')"
    (report,) = examine(tmp_path, {"p/__init__.py": init, "p/ops.so": module("ops", "return nullptr")})[
        "imports"
    ]
    assert report["error"].startswith("SystemError") and report["is_loaded_as_library"]


def test_a_call_of_the_driver_counts_only_for_the_import_that_made_it(tmp_path):
    call = 'fclose(fopen(getenv("TEBUILD_DRIVER_MARK"), "w"));'
    bodies = {"asks": call, "needs": call + "abort()", "broken": "abort()"}
    files = {f"{name}.so": module(name, body, "#include <cstdio>") for name, body in bodies.items()}
    failed = [each for each in examine(tmp_path, files)["imports"] if each["error"]]
    assert {each["subject"]: each["called_driver"] for each in failed} == {
        "needs.so": True,
        "broken.so": False,
    }


def test_an_absent_library_hides_no_failure_of_an_import(tmp_path):
    files = {
        "p/__init__.py": "from . import viewer",
        "p/viewer.so": module("viewer", before=calls("goneCall"), needs=("libgone.so",)),
        "p/lacks.so": module("lacks", importing("absent"), needs=("libgone.so",)),
    }
    result = examine(tmp_path, files)
    assert (
        list(errors_of(result)) == ["p/lacks.so"] and reports_of(result)["p/lacks.so"]["missing"] == "absent"
    )
    assert reports_of(result)["p/viewer.so"]["stand_ins"] == ["libgone.so"]


def test_a_package_that_cannot_load_its_own_module_gets_no_help(tmp_path):
    files = {"p/__init__.py": "from . import native", "p/native.so": module("native", needs=("libfar.so",))}
    (report,) = examine(tmp_path, files, beside={"far": {"libfar.so": library(soname="libfar.so")}})[
        "imports"
    ]
    assert report["failed_in"] == "p" and "libfar.so: cannot open" in report["error"]


def test_entry_points_are_resolved(tmp_path):
    text = """[console_scripts]
sound = p.cli:App.main [extra]
gone = p.gone:main
renamed = p.cli:old
text = p.cli:__name__
# comment = p.comment:main
[host.plugins]
whole = p.cli
hosted = p.plugin:hook
data = share/p/data.txt
"""
    files = {"p/__init__.py": "", "p/cli.py": "class App:\n    main = print", "p/plugin.py": "import host"}
    result = examine(tmp_path, {**files, ENTRY_POINTS: text})
    assert [
        (each["kind"], each["error"].partition(":")[0], each["missing"]) for each in result["imports"]
    ] == [
        ("script", "", ""),
        ("script", "ModuleNotFoundError", "p.gone"),
        ("script", "AttributeError", ""),
        ("script", "TypeError", ""),
        ("plugin", "", ""),
        ("plugin", "ModuleNotFoundError", "host"),
    ]


def test_pth_files_are_checked_and_their_folders_name_the_modules(tmp_path):
    files = {
        "sound.pth": "# a comment\nimport os\nextra/packages\n",
        "raises.pth": "import absent\n",
        "editable.pth": "/no/such/project/src\n",
        "extra/packages/q/__init__.py": "",
        "extra/packages/q/native.so": module("native"),
    }
    result = examine(tmp_path, files)
    assert errors_of(result) == {
        "raises.pth": "ModuleNotFoundError: No module named 'absent'",
        "editable.pth": "it names /no/such/project/src, which does not exist",
    }
    assert reports_of(result)["extra/packages/q/native.so"]["module"] == "q.native"


@pytest.mark.parametrize(("requires", "missing"), [([], "tool"), (["tool"], "")])
def test_a_tool_beside_the_wheel_is_hidden_unless_the_wheel_requires_it(
    tmp_path, monkeypatch, requires, missing
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = {"p.py": "import importlib.util\nimportlib.util.find_spec('tool')\nimport tool"}
    result = examine(tmp_path, files, ["p"], {"tool": {"tool.py": ""}}, requires, tools={"tool"})
    assert reports_of(result)["p"]["missing"] == missing and result["providers"]["tool"] == ["tool"]


def test_everything_that_leaves_subnormals_flushed_is_named(tmp_path):
    at_load = f"__attribute__((constructor)) static void start() {{ {FLUSH}; }}"
    undoes = """import ctypes
libm, mode = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(256)
libm.fegetenv(mode)
from . import undone
libm.fesetenv(mode)"""
    files = {
        "p/__init__.py": "from . import eager",
        "p/eager.so": module("eager", before=at_load),
        "p/lazy.so": module("lazy", FLUSH),
        "p/liblazy.so": library(at_load),
        "p/sound.so": module("sound"),
        "p/careful/__init__.py": undoes,
        "p/careful/undone.so": module("undone", before=at_load),
    }
    causes = ["p/eager.so", "p/lazy.so", "p/liblazy.so"]
    effects = examine(tmp_path, files, ["p.careful"])["effects"]
    assert effects == [{"kind": "subnormals", "cause": cause} for cause in causes]


def test_the_pybind11_of_a_binary_that_links_the_framework_is_compared(tmp_path):
    ours, theirs = (f"__pybind11_internals_v{version}_gcc__" for version in (5, 11))
    init = f"import builtins, ctypes\nbuiltins.{theirs} = ctypes.CDLL(__path__[0] + '/libframe.so')"
    framework = {"frame/__init__.py": init, "frame/libframe.so": library(soname="libframe.so")}
    key = f'const char* key = "{ours}";'
    files = {"linked.so": library(key, needs=("libframe.so",)), "apart.so": library(key)}
    result = examine(tmp_path, files, beside={"frame": framework}, framework="frame")
    assert result["framework_pybind11"] == [theirs]
    assert {each["path"]: each["pybind11"] for each in result["loads"]} == {
        "linked.so": [ours],
        "apart.so": [],
    }


def test_neither_the_driver_nor_a_handled_import_excuses_a_module_that_fails_by_itself(tmp_path):
    asks = 'import os; open(os.environ["TEBUILD_DRIVER_MARK"], "w")\n'
    tries = "try:\n    import cupy\nexcept ImportError:\n    "
    starts = {
        "asks": asks + "from . import m",
        "needs": asks + "raise RuntimeError('no GPU')",
        "tries": tries + "from . import m",
        "wants": tries + "raise ImportError('install cupy')",
    }
    files = {"bad.py": "raise ImportError('numpy.core.multiarray failed to import')"}
    for name, start in starts.items():
        files |= {f"{name}/__init__.py": start, f"{name}/m.so": module("m", importing("bad"))}
    reports = reports_of(examine(tmp_path, files))
    assert {
        name: (reports[f"{name}/m.so"]["called_driver"], reports[f"{name}/m.so"]["missing"])
        for name in starts
    } == {
        "asks": (False, ""),
        "needs": (True, ""),
        "tries": (False, ""),
        "wants": (False, "cupy"),
    }
