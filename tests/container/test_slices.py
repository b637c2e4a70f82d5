"""One small build in slices. tests/cli has the wrapper's cases, and tests/release the other build systems."""

import json
import time

import pytest
from support.costs import records_of_rows
from support.engines import STATE
from support.new_version import compiled_for_a_new_version
from support.projects import tiny_project, write_files
from support.slices import Builds


def test_two_slices_share_the_files_evenly_and_the_last_build_compiles_none(podman, tmp_path):
    files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in "abcd"}
    prelude = "import os, tempfile\nos.environ['CPPFLAGS'] = '-I' + tempfile.mkdtemp()\n"
    file = tiny_project(tmp_path / "project", files, prelude=prelude, wheel={"test": {}})
    builds = Builds(podman, file, tmp_path, "--no-smoke-test")
    assert builds.slice("first", "1/2") == (3, 3)
    assert builds.slice("second", "2/2", "--added", tmp_path / "added") == (3, 3)
    digest, compiled = builds.whole("last", "first", "added")
    assert compiled == 0 and builds.whole("unsliced") == (digest, 6)


def test_a_slice_is_offered_more_files_than_it_compiles_at_once(podman, tmp_path):
    files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in "abcd"}
    prelude = (
        "import os\nprint('offered', os.environ['MAX_JOBS'], os.environ['CMAKE_BUILD_PARALLEL_LEVEL'])\n"
    )
    wheel = {"test": {}, "env": {"CMAKE_BUILD_PARALLEL_LEVEL": "2"}}
    file = tiny_project(tmp_path / "project", files, prelude=prelude, wheel=wheel)
    without_costs = ["--cache", tmp_path / "cache"]
    (row,) = podman.wheel(file, "--slice=1/2", "--jobs=1", *without_costs, "--out", tmp_path / "out")
    assert "offered 3 2" in (tmp_path / "out" / row / "slice-1.log").read_text()


def test_a_new_version_and_tag_compile_only_the_files_that_use_the_version(podman, tmp_path):
    assert compiled_for_a_new_version(podman, tmp_path, others=1) == ([5, 2], ["by_header.c", "by_macro.c"])


@pytest.mark.release
@pytest.mark.parametrize("prelude", ["", "import tiny_meta"])
def test_slices_share_one_listing_and_build_a_companion_only_if_they_stop_without_it(
    podman, tmp_path, prelude
):
    meta = "from setuptools import setup\nsetup(name='tiny_meta', version='1.0', py_modules=['tiny_meta'])\n"
    file = tiny_project(
        tmp_path / "project",
        {"meta/setup.py": meta, "meta/tiny_meta.py": ""},
        prelude,
        wheel={"test": {}, "needs": ["meta"]},
        companions={"meta": {"directory": "meta", "package": "tiny_meta"}},
    )
    options = [
        file,
        "--wheel=ext",
        "--no-smoke-test",
        "--cache",
        tmp_path / "cache",
        "--out",
        tmp_path / "out",
    ]
    *_, listed = podman.wheel(*options, "--slice=list").values()
    *_, sliced = podman.wheel(*options, "--slice=1/2").values()
    assert listed["message"] == "listed 2 files" and sliced["message"].endswith(
        "1, found 0 in the cache and left 1"
    )
    log = next(tmp_path.glob("out/ext*/slice-1.log")).read_text()
    assert "list the files" not in log and ("tiny_meta-1.0-py3-none-any.whl" in log) == bool(prelude)
    assert not list(tmp_path.glob("out/**/*.whl"))


def test_a_build_shows_its_timings_and_its_costs_give_an_estimate(podman, tmp_path):
    file = tiny_project(tmp_path / "project", {"a.c": "int a(void) { return 1; }\n"}, wheel={"test": {}})
    source = tmp_path / "project/a.c"
    options = [file, "--no-smoke-test", "--out", tmp_path / "out"]
    (row,) = podman.wheel(*options)
    source.write_text(f"int a(void) {{ return {time.time_ns() % 10**9}; }}\n")
    podman.wheel(*options, "--timings")
    page = (tmp_path / "out" / row / "timings.html").read_text()
    assert "toolchain are new</td><td>1</td><td>a.c</td>" in page and "<td>verify</td>" in page

    assert "from an empty cache, with" in podman.tebuild("wheel", "--dry-run", *options).stdout
    (costs,) = [
        each for each in records_of_rows(STATE / "cache") if each.stat().st_mtime >= source.stat().st_mtime
    ]
    record = json.loads(costs.read_text())
    hours = [{**record["files"][0], "name": str(number), "seconds": 3600} for number in range(24)]
    write_files(
        tmp_path / "cache/ccache/costs",
        {costs.name: json.dumps({**record, "fixed_seconds": 60, "files": hours})},
    )
    long = ["wheel", "--dry-run", "--json", "--jobs=4", "--cache", tmp_path / "cache", *options]
    result = podman.tebuild(*long)
    assert json.loads(result.stdout)["targets"][0]["estimate"]["elapsed_seconds"] == 6 * 3600 + 60
    assert "a job's limit is 5 h 40 min; set `slices: 2`" in result.stderr
    assert "warning" not in podman.tebuild(*long, "--timeout=7h").stderr
    assert "no number of slices" in podman.tebuild(*long, "--timeout=30").stderr
