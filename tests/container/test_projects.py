"""Other shapes of project, and what decides whether one is built again."""

import json
import os
import zipfile
from pathlib import Path

import pytest
from support.engines import BASE_IMAGE, FOREIGN, HOST, wait_until
from support.object_store import object_store
from support.projects import (
    checks_of,
    commit_all,
    git,
    only,
    snapshot,
    tiny_project,
    wheels_in,
    write_files,
    write_release_file,
)


def test_a_checkout_with_a_submodule_is_built_and_never_written(podman, tmp_path):
    write_files(tmp_path / "library", {"answer.h": "#define ANSWER 42\n", ".gitignore": "ignored.c\n"})
    commit_all(tmp_path / "library")
    files = {"answer.c": '#include "vendor/answer.h"\nint answer(void) { return ANSWER; }\n'}
    prelude = 'import subprocess; subprocess.check_call(["git", "submodule", "status"]); open("written", "w")'
    file = tiny_project(tmp_path / "my project", files, prelude)
    commit_all(file.parent)
    git(file.parent, "submodule", "add", tmp_path / "library", "vendor")
    write_files(file.parent, {"vendor/ignored.c": "#error git ignores this"})
    before = snapshot(file.parent)
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
    assert len(outcome["manifest"]["source"]["revision"]) == 40
    assert snapshot(file.parent) == before


def test_only_a_change_rebuilds_and_nothing_stale_stays(podman, tmp_path):
    file = tiny_project(tmp_path, wheel={"test": {}})

    def result(**options):
        return only(podman.wheel(file, "--out", tmp_path / "dist", **options))["result"]

    assert result() == "built"
    podman.tebuild("index", cwd=tmp_path)
    assert result() == "unchanged"
    write_files(tmp_path, {"answer.c": "int answer(void) { return 43; }\n"})
    assert result() == "built"
    next(tmp_path.glob("dist/*/*.whl")).write_bytes(b"damaged")
    assert result() == "built"
    assert result(env={"SOURCE_DATE_EPOCH": "1700000000"}) == "built"
    write_release_file(tmp_path, wheel={"test": {}, "local_version": "new"})
    assert result() == "built"
    assert wheels_in(tmp_path / "dist") == [f"tiny-1.0+new-cp312-cp312-linux_{HOST}.whl"]


@pytest.mark.release
def test_an_object_without_python_is_compiled_once_for_three_pythons(podman, tmp_path):
    file = tiny_project(tmp_path / "project", row={"python": ["3.11", "3.12", "3.13"]})
    outcomes = podman.wheel(file, "--out", tmp_path / "out", "--cache", tmp_path / "cache", "--parallel=1")
    usage = [outcome["manifest"]["usage"] for outcome in outcomes.values()]
    assert sorted((each["cache_misses"], each["cache_hits"]) for each in usage) == [
        ("1", "1"),
        ("1", "1"),
        ("2", "0"),
    ]
    assert [checks_of(outcome)["smoke-test"] for outcome in outcomes.values()] == ["passed"] * 3


@pytest.mark.release
def test_precompiled_headers_serve_only_files_that_include_them_and_the_cache_still_hits(podman, tmp_path):
    files = {
        "uses.cpp": '#include <map>\n#include "limit.h"\nstd::map<int, int> table{{LIMIT, 1}};\n',
        "limit.h": "#define LIMIT 1\n",
        "plain.cpp": "#ifdef _GLIBCXX_MAP\n#error the header was forced on this file\n#endif\n",
    }
    prelude = 'import atexit; atexit.register(lambda: print("precompiled:", len(glob.glob("/tmp/compiler/precompiled/*.gch"))))'
    file = tiny_project(tmp_path / "project", files, prelude, wheel={"precompile": ["map"], "test": {}})

    def build():
        outcome = only(
            podman.wheel(file, "--out", tmp_path / "out", "--cache", tmp_path / "cache", "--rebuild")
        )
        log = Path(outcome["file"]).with_name("build.log").read_text()
        return outcome["manifest"]["usage"]["cache_misses"], "precompiled: 1" in log

    assert [build(), build()] == [("4", True), ("0", False)]
    write_files(file.parent, {"limit.h": "#define LIMIT 2\n"})
    assert build() == ("1", True)


@pytest.mark.release
def test_companions_are_built_once_and_installed_with_the_wheel(podman, tmp_path):
    meta = {
        "meta/setup.py": 'from setuptools import setup\nsetup(name="tiny_meta", version="1.0", py_modules=["tiny_meta"])',
        "meta/tiny_meta.py": "",
    }
    file = tiny_project(
        tmp_path / "project",
        meta,
        wheel={"needs": ["meta"], "test": {"imports": ["tiny", "tiny_meta"]}},
        companions={"meta": {"kind": "wheel", "directory": "meta"}, "sdist": {"kind": "sdist"}},
    )
    outcomes = podman.wheel(file, "--out", tmp_path / "out")
    assert sorted(Path(outcome["file"]).name for outcome in outcomes.values()) == [
        f"tiny-1.0-cp312-cp312-linux_{HOST}.whl",
        "tiny-1.0.tar.gz",
        "tiny_meta-1.0-py3-none-any.whl",
    ]


@pytest.mark.release
def test_what_the_backend_asks_for_is_installed(podman, tmp_path):
    setup = """
    from setuptools import setup
    from setuptools.command.build_py import build_py
    class WithSix(build_py):
        def run(self):
            import six
            super().run()
    setup(name="tiny", version="1.0", py_modules=["tiny"], setup_requires=["six"], cmdclass={"build_py": WithSix})
    """
    file = tiny_project(tmp_path / "project", {"setup.py": setup, "tiny.py": ""}, wheel={"test": {}})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert "six==" in outcome["manifest"]["images"]["requirements"]


@pytest.mark.release
def test_a_row_that_a_failure_held_back_keeps_no_wheel_of_the_old_source(podman, tmp_path):
    file = tiny_project(tmp_path, row={"python": ["3.12", "3.13"]}, wheel={"test": {}})
    options = [file, "--out", tmp_path, "--parallel=1"]
    podman.wheel(*options)
    assert {outcome["result"] for outcome in podman.wheel(*options).values()} == {"unchanged"}
    write_files(tmp_path, {"answer.c": "#error broken\n"})
    results = sorted(outcome["result"] for outcome in podman.wheel(*options, code=1).values())
    assert results == ["failed", "not built"] and wheels_in(tmp_path) == []


@pytest.mark.release
def test_an_edit_during_a_run_reaches_no_later_row(podman, tmp_path):
    file = tiny_project(tmp_path / "project", row={"python": ["3.12", "3.13"]}, wheel={"test": {}})
    process = podman.start("wheel", file, "--out", tmp_path / "out", "--parallel=1")
    wait_until(
        lambda: any(tmp_path.glob("out/*/build.log")) and podman.containers_of(process), "a build runs"
    )
    write_files(file.parent, {"answer.c": "#error edited\n"})
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


@pytest.mark.parametrize(
    ("prelude", "cause", "text"),
    [
        (
            "import subprocess; open('t.x', 'w').write('int main(){}'); subprocess.check_call(['gcc', '-xc', 't.x', '-o', 't']); subprocess.check_call('./t')",
            "cannot cross-build",
            "--method emulated",
        ),
        (
            "import os, shutil; os.makedirs('build/bdist.linux-' + os.uname().machine + '/wheel'); shutil.copy('/bin/true', glob.glob('build/bdist*/wheel')[0])",
            "check failed",
            HOST,
        ),
    ],
    ids=["runs-what-it-compiled", "ships-a-host-binary"],
)
def test_cross_builds_that_cannot_work_say_why(podman, tmp_path, prelude, cause, text):
    file = tiny_project(tmp_path / "project", prelude=prelude, row={"arch": FOREIGN})
    errors = podman.tebuild("wheel", file, "--out", tmp_path / "out", code=1).stderr
    assert cause in errors and text in errors
    assert wheels_in(tmp_path) == []


@pytest.mark.release
def test_a_rows_own_image_gets_only_what_is_missing(podman, tmp_path):
    file = tiny_project(tmp_path / "project", row={"image": BASE_IMAGE})
    outcome = only(podman.wheel(file, "--out", tmp_path / "out"))
    assert checks_of(outcome)["smoke-test"] == "passed"
    assert "gxx_impl" in outcome["manifest"]["images"]["compiler"]
    assert "by its digest" in podman.tebuild("wheel", file, "--locked", code=1).stderr


def test_an_image_of_the_wrong_arch_is_refused(podman, tmp_path):
    file = tiny_project(tmp_path / "project", row={"arch": FOREIGN})
    outcome = only(
        podman.wheel(file, "--out", tmp_path / "out", "--method=emulated", "--base-image", BASE_IMAGE, code=1)
    )
    assert f"is for {HOST}, and this needs one for {FOREIGN}" in outcome["message"]


def test_the_shell_has_the_builds_surroundings_and_users_text_stays_text(podman, tmp_path):
    text = "$(touch /tmp/x) 'a' \"b\"\nc"
    file = tiny_project(tmp_path, row={"arch": FOREIGN}, wheel={"env": {"TEXT": text}})
    script = 'uname -m; python -c "import platform; print(platform.machine())"; gcc -dumpmachine; ls setup.py; echo "$TEXT"'
    assert (
        podman.tebuild("shell", file, "-c", script).stdout
        == f"{FOREIGN}\n{FOREIGN}\n{FOREIGN}-linux-gnu\nsetup.py\n{text}\n"
    )


def test_a_run_argument_can_replace_the_network(podman, tmp_path):
    def network(*options):
        return podman.tebuild(
            "shell", tiny_project(tmp_path), *options, "-c", "readlink /proc/self/ns/net"
        ).stdout

    assert network() != network("--run-arg=--network=host") == os.readlink("/proc/self/ns/net") + "\n"


def test_github_gets_groups_an_annotation_and_a_summary(podman, tmp_path):
    file = tiny_project(tmp_path / "project", {"answer.c": "#error broken\n"}, "print('::warning::forged')")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    lines = podman.tebuild("wheel", file, "--out", tmp_path / "out", env=env, code=1).stderr.splitlines()
    commands = [line.split("::")[1].split()[0] for line in lines if line.startswith("::")]
    assert commands.count("group") == commands.count("endgroup") == 2
    assert commands[commands.index("warning") - 1] == "stop-commands"
    assert lines[-1].startswith("::error") and "#error broken" in lines[-1]
    assert "failed: compiler error" in (tmp_path / "summary").read_text()


@pytest.mark.release
def test_a_lock_file_holds_a_package_back(podman, tmp_path):
    file = tiny_project(tmp_path / "project", wheel={"build_requires": ["six"], "test": {}})
    options = [file, "--out", tmp_path / "out", "--locked"]
    assert "tebuild lock" in podman.tebuild("wheel", *options, code=1).stderr
    podman.tebuild("lock", file)
    lock = json.loads(file.with_suffix(".lock").read_text())
    assert any(pin.startswith("g++-12=") for pins in lock["packages"].values() for pin in pins)
    for key, pins in lock["packages"].items():
        # Other pins would only make the same layers and parts again, under new names.
        lock["packages"][key] = [
            "six==1.15.0" if pin.startswith("six==") else pin
            for pin in pins
            if key.startswith(("requirements", "python"))
        ]
    file.with_suffix(".lock").write_text(json.dumps(lock))
    outcome = only(podman.wheel(*options))
    assert "six==1.15.0" in outcome["manifest"]["images"]["requirements"]
    assert zipfile.is_zipfile(outcome["file"])


@pytest.mark.release
def test_runners_share_objects_through_remote_storage_which_the_build_cannot_reach(podman, tmp_path):
    with object_store() as store:
        prelude = f"import socket; assert socket.socket().connect_ex({store.server_address})"
        prelude += "; assert 'hunter2' not in open('/opt/tebuild/job/task.json').read()"
        file = tiny_project(tmp_path / "project", prelude=prelude, wheel={"test": {}})
        options = [
            file,
            "--out",
            tmp_path / "out",
            "--rebuild",
            f"--remote-cache={store.url}|bearer-token=hunter2",
        ]
        outcomes = [only(podman.wheel(*options, "--cache", tmp_path / runner)) for runner in "ab"]
        write_files(file.parent, {"setup.py": "raise SystemExit(1)"})
        failure = podman.tebuild("wheel", "--verbose", *options, code=1).stderr
    assert "rerun: " in failure and "hunter2" not in failure
    assert [outcome["manifest"]["usage"]["cache_misses"] for outcome in outcomes] == ["2", "0"]
