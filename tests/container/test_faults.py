"""Faults injected into real builds: each is named, the log is whole, no wheel appears, a rerun works."""

import contextlib
import functools
import http.server
import json
import signal
import threading
import zipfile
from pathlib import Path

import pytest
from support.engines import HOST
from support.faults import STALL, assert_failed_cleanly, wait_for_log
from support.projects import only, tiny_project, wheels_in, write_files, write_release_file


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def assert_rerun_succeeds(engine, file, out, *options):
    outcome = only(engine.wheel(file, "--out", out, "--no-smoke-test", *options))
    assert outcome["result"] == "built"
    return outcome


def test_compile_error(podman, tmp_path, out):
    file = tiny_project(tmp_path / "project")
    assert_rerun_succeeds(podman, file, out)
    noise = "".join(f"#warning noise {number}\n" for number in range(3000))
    write_files(file.parent, {"answer.c": noise + "int answer(void) { return undeclared; }\n" + noise})
    result = podman.tebuild("wheel", file, "--out", out, code=1)
    (log,) = out.glob("*/build.log")
    assert "compiler error: the build failed: answer.c:3001:27: error:" in result.stderr
    assert f"log:   {log}" in result.stderr and f"--id {log.parent.name}" in result.stderr
    assert len(result.stderr.splitlines()) < 40
    assert log.read_text().count("warning: #warning noise") == 6000
    assert wheels_in(out) == []
    assert_rerun_succeeds(podman, tiny_project(file.parent), out)


def test_an_import_that_fails(podman, tmp_path, out):
    # verify leaves CPython's symbols to the test.
    source = "int PyMissing(void);\nint answer(void) { return PyMissing(); }\n"
    file = tiny_project(tmp_path / "project", {"answer.c": source})
    assert_failed_cleanly(
        only(podman.wheel(file, "--out", out, code=1)), "test failed", "undefined symbol: PyMissing"
    )


def test_the_smoke_test_has_no_compiler_source_or_build_variables(podman, tmp_path, out):
    check = "import os, shutil\nassert not (shutil.which('gcc') or os.path.exists('/project') or 'BUILDING' in os.environ or os.path.exists('/opt/tebuild/compilers'))"
    setup = 'from setuptools import setup\nsetup(name="tiny", version="1.0", py_modules=["tiny"])'
    file = tiny_project(
        tmp_path / "project", {"setup.py": setup, "tiny.py": check}, wheel={"env": {"BUILDING": "1"}}
    )
    assert only(podman.wheel(file, "--out", out))["manifest"]["checks"][1]["result"] == "passed"


def test_memory_limit(podman, tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Podman's monitor leaves a file `oom` in the current folder
    file = tiny_project(
        tmp_path / "project", prelude="import os; hog = b'x' * 300_000_000 * int(os.environ['MAX_JOBS'])"
    )
    outcome = only(podman.wheel(file, "--out", out, "--memory=200m", code=3))
    assert_failed_cleanly(outcome, "out of memory", "1 job(s)")
    retried = assert_rerun_succeeds(podman, file, out, "--memory=500m", "--jobs=2")
    assert retried["manifest"]["usage"]["jobs"] == "1"
    assert "out of memory with 2 compilers" in Path(retried["file"]).with_name("build.log").read_text()


def test_full_disk(podman, tmp_path, out):
    file = tiny_project(tmp_path / "project", {"big.c": "char big[8000000] = {1};\n"})
    outcome = only(podman.wheel(file, "--out", out, "--run-arg=--tmpfs=/project:size=2m,exec", code=3))
    assert_failed_cleanly(outcome, "disk full", "No space left on device")
    assert_rerun_succeeds(podman, file, out)


@pytest.mark.release
def test_timeout_then_resume_from_the_cache(podman, tmp_path, out):
    assert_rerun_succeeds(podman, tiny_project(tmp_path / "warm-up"), tmp_path / "warm-up-out")
    file = tiny_project(tmp_path / "project", prelude=STALL)
    options = ["--cache", tmp_path / "cache"]
    run = podman.start(
        "wheel", "--json", file, "--out", out, *options, "--timeout=20s", "--run-arg=--env=STALL=1"
    )
    (outcome,) = json.loads(run.communicate()[0])["targets"]
    assert run.returncode == 1 and podman.containers_of(run) == []
    assert_failed_cleanly(outcome, "timed out", "stalling")
    assert "2 file(s) are compiled, and 2 of them cached" in outcome["message"]
    assert assert_rerun_succeeds(podman, file, out, *options)["manifest"]["usage"]["cache_misses"] == "0"


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda sent: sent.name)
def test_signals(podman, tmp_path, out, sent):
    file = tiny_project(tmp_path / "project", prelude=STALL)
    run = podman.start("wheel", file, "--out", out, "--run-arg=--env=STALL=1")
    wait_for_log(out, "stalling")
    run.send_signal(sent)
    errors = run.communicate()[1]
    assert wheels_in(out) == []
    if sent == signal.SIGKILL:
        assert len(podman.containers_of(run)) == 1
    else:
        assert (run.returncode, podman.containers_of(run)) == (130, [])
        assert "interrupted" in errors
    assert_rerun_succeeds(podman, file, out)
    assert podman.containers_of(run) == []


def test_two_runs_share_a_cache_and_an_output_folder(podman, tmp_path, out):
    file = tiny_project(tmp_path / "project", wheel={"test": {}})
    runs = [
        podman.start("wheel", "--json", file, "--out", out, "--cache", tmp_path / "cache") for _ in range(2)
    ]
    outputs = [run.communicate() for run in runs]
    assert sorted(json.loads(output)["targets"][0]["result"] for output, _ in outputs) == [
        "built",
        "unchanged",
    ]
    assert any("another run is building" in errors for _, errors in outputs)
    assert len(wheels_in(out)) == 1


@pytest.mark.parametrize(
    ("options", "results"), [([], ["failed", "not built"]), (["--keep-going"], ["failed", "built"])]
)
def test_every_row_is_accounted_for_after_a_failure(podman, tmp_path, out, options, results):
    file = tiny_project(tmp_path / "project", prelude="import os; assert os.environ['KIND'] == 'good'")
    wheels = {kind: {"env": {"KIND": kind}, "package": f"tiny_{kind}"} for kind in ("bad", "good")}
    write_release_file(file.parent, wheels=wheels)
    outcomes = podman.wheel(file, "--out", out, "--parallel=1", *options, code=1)
    assert [outcome["result"] for outcome in outcomes.values()] == results


@contextlib.contextmanager
def package_index(folder, failing_requests=0):
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(503) if len(requests) <= failing_requests else super().do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", requests
        server.shutdown()


def write_torch_for_cuda_12_6(index):
    (index / "torch").mkdir(parents=True)
    module = "from types import SimpleNamespace as N\n__version__ = '2.11.0+cu126'\nversion = N(cuda='12.6')\n_C = N(_GLIBCXX_USE_CXX11_ABI=True)"
    with zipfile.ZipFile(index / "torch/torch-2.11.0+cu126-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch/__init__.py", module)
        wheel.writestr(
            "torch-2.11.0+cu126.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: torch\nVersion: 2.11.0+cu126\n",
        )
        wheel.writestr(
            "torch-2.11.0+cu126.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        wheel.writestr("torch-2.11.0+cu126.dist-info/RECORD", "")


def test_a_flaky_index_is_retried_and_its_torch_for_another_cuda_refused(podman, tmp_path, out):
    write_torch_for_cuda_12_6(tmp_path / "index")
    file = tiny_project(tmp_path / "project", row={"torch": "2.11.0", "cuda": "12.8", "arch": HOST})
    with package_index(tmp_path / "index", failing_requests=1) as (address, _):
        options = [f"--torch-index=http://user:hunter2secret@{address}"]
        result = podman.tebuild("wheel", file, "--out", out, *options, env={"UV_HTTP_RETRIES": "0"}, code=1)
    assert (
        "the row says cuda 12.8, but the index's torch 2.11.0+cu126 was built for CUDA 12.6" in result.stderr
    )
    log = next(out.glob("*/build.log")).read_text()
    assert "trying again (2 of 3)" in log and "==> build" not in log
    assert "hunter2secret" not in log + result.stderr + result.stdout


def test_an_index_that_stays_down(podman, tmp_path, out):
    file = tiny_project(tmp_path / "project", row={"torch": "2.11.0", "cuda": "12.8"})
    with package_index(tmp_path, failing_requests=1000) as (address, requests):
        outcomes = podman.wheel(
            file, "--out", out, f"--torch-index=http://{address}", env={"UV_HTTP_RETRIES": "0"}, code=3
        )
    assert_failed_cleanly(only(outcomes), "network error", "503")
    assert len(requests) == 3


def test_another_version_is_refused_before_compiling(podman, tmp_path, out):
    outcome = only(
        podman.wheel(tiny_project(tmp_path / "project"), "--out", out, "--expect-version=2.0", code=1)
    )
    assert "version 1.0, not 2.0" in outcome["message"]
    assert "build_ext" not in Path(outcome["log"]).read_text()
