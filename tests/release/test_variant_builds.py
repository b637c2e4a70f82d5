"""Wheel variants from real builds, through `wheel`, `test`, `verify` and `index` to the installers."""

import json
import re

from support import tebuild
from support.engines import HOST
from support.gpu_release import PYTHON, build_release, write_release
from support.index_user import User, sections_of
from support.projects import checks_of, write_files
from support.split_project import FILES
from support.static_site import serve_folder

CORE = """
#include <stdexcept>
__global__ void fill(int* x) { *x = 1; }
extern "C" void launch(int* x) { fill<<<1, 1>>>(x); }
extern "C" void fail() { throw std::runtime_error("from the core"); }
extern "C" int uncaught() { return std::uncaught_exceptions(); }
"""


def test_a_core_that_is_split_by_gpu_family(podman, tmp_path):
    core = {"directory": "core", "package": "split_core", "variant": "sm{sm}"}
    core["overrides"] = [{"when": {"sm": "80"}, "variant": ""}]
    extension = {
        "directory": "ext",
        "package": "split_ext",
        "when": {"sm": "90"},
        "requires": ["split_core=={version}"],
    }
    extension["test"] = {"imports": ["split_ext"]}
    release = {
        "project": {"name": "split"},
        "matrix": {"python": ["3.12"], "cuda": ["13.0"], "arch": [HOST], "sm": ["90", "100", "80"]},
        "wheels": {"core": core, "ext": extension},
    }
    files = {"core/core.cu": CORE, "core/setup.py": FILES["core/setup.py"].replace('"-lnccl", ', "")}
    write_files(tmp_path, {**FILES, **files, "tebuild.yaml": json.dumps(release)})
    file, dist = tmp_path / "tebuild.yaml", tmp_path / "dist"
    outcomes = podman.wheel(file, "--out", dist)
    stem = f"split_core-1.0-py3-none-manylinux_2_28_{HOST}"
    *cores, built = (outcome["manifest"] for outcome in outcomes.values())
    assert [each["file"] for each in cores] == [f"{stem}-sm90.whl", f"{stem}-sm100.whl", f"{stem}.whl"]
    assert cores[1]["variant"] == {"sm_arch": ["100_real"], "cuda_version_lower_bound": ["13.0"]}
    assert checks_of(outcomes[built["id"]])["smoke-test"] == "passed"
    assert {outcome["result"] for outcome in podman.wheel(file, "--out", dist).values()} == {"unchanged"}
    podman.tebuild("test", file, "--dir", dist, "--gpu-test=never")
    tebuild("verify", *dist.glob("*/*.whl"), "--file", file, "--strict")

    with serve_folder(tmp_path / "site") as server:
        podman.tebuild("index", "--base-url", server.url, cwd=tmp_path)
        [section] = sections_of(tmp_path / "site")
        user = User(tmp_path / "user", server.url + "none")
        command = section.command("uv") + (" --python-version=3.12" if PYTHON != "3.12" else "")
        for sm in (80, 90, 100):
            result = user.run(command, sm)
            assert result.returncode == 0, result.stderr
            labels = [
                json.loads(path.read_text())["variants"]
                for path in user.packages.glob("split_core*/variant.json")
            ]
            assert re.findall(r"'(sm\d+)'", str(labels)) == ([] if sm == 80 else [f"sm{sm}"])


def test_a_variant_is_tested_without_a_container(tmp_path):
    command = ["python", "-c", "import demo; assert 'hopper' in open(demo.__path__[0] + '/note').read()"]
    write_release(
        tmp_path, [{"sm": "90", "label": "hopper"}], {"test": {"imports": ["demo"], "command": command}}
    )
    build_release(tmp_path)
    write_files(tmp_path, {"setup.py": ""})
    tebuild("test", "--here", "--gpu-test=never", cwd=tmp_path)
    [record] = tmp_path.glob("dist/*/test-*.json")
    assert json.loads(record.read_text())["passed"]
