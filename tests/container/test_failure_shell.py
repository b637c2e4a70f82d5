"""The shell that a failed build or test offers, and how long its container stays."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from support import TEBUILD, clean_environment
from support.engines import HOST, docker_daemon
from support.projects import MODULE, commit_all, git, tiny_project

BROKEN = {"answer.c": "int answer(void) { return nonsense; }\n"}
LEAVES_A_FILE = "open('left-behind', 'w').close()"


class Session:
    """Commands with a cache folder of their own, whose failures are kept."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        self.env = {"TEBUILD_CACHE": folder / "cache", "TEBUILD_KEEP_FAILED": "", "CI": ""}

    def wheel(self, *options, name="project", code=1, env=None, **project):
        """Returns the printed command for each failure."""
        file = tiny_project(self.folder / name, **project)
        arguments = ["wheel", file, "--out", self.folder / f"{name}-out", *options]
        return self.run(*arguments, code=code, env=env)

    def run(self, *arguments, code=1, env=None):
        self.last = self.engine.tebuild(*arguments, code=code, env=self.env | (env or {}))
        return [shlex.split(line)[1:] for line in re.findall(r"^  shell: (.*)", self.last.stderr, re.M)]

    def type_in(self, command, text, terminal=False):
        """Returns all that the shell showed. It gets none of the options of the build."""
        start = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"] if terminal else []
        env = clean_environment(self.engine.env)
        done = subprocess.run(
            [*start, TEBUILD, *command], input=text, env=env, text=True, capture_output=True
        )
        return done.stdout + done.stderr

    def name_of(self, command):
        return self.engine.call("ps", "--all", f"--filter=name={command[2]}", "--format={{.Names}}").strip()


@contextlib.contextmanager
def session_on(engine, folder):
    session = Session(engine, folder)
    try:
        yield session
    finally:
        engine.tebuild("cache", "prune", env=session.env)


@pytest.fixture
def session(podman, tmp_path):
    with session_on(podman, tmp_path) as started:
        yield started


def test_a_failed_compile_can_be_repeated_and_mended_in_its_tree(session):
    (command,) = session.wheel(files=BROKEN, prelude=LEAVES_A_FILE, wheel={"env": {"FLAVOUR": "mild"}})
    shown = session.type_in(command, "!!\necho $PWD $FLAVOUR *\nsed -i s/nonsense/42/ answer.c\n")
    assert "nonsense" in shown and "undeclared" in shown and re.search("/project mild .*left-behind", shown)
    assert session.engine.call("ps", "--quiet", f"--filter=name={command[2]}") == ""
    script = 'eval "$(history -p "!?-m build?")" >&2 && ls dist'
    assert session.engine.tebuild(*command, "-c", script).stdout.startswith("tiny-1.0-")


@pytest.mark.release
def test_a_failed_import_can_be_repeated_until_the_row_is_built(session):
    files = {
        "module.c": MODULE.replace(
            "return PyModuleDef_Init(&module);", 'return PyImport_ImportModule("gone");'
        )
    }
    (command,) = session.wheel(files=files)
    shown = session.type_in(command, "!!\nls /opt/tebuild/job/wheels\n")
    assert "python -c 'import tiny'" in shown and "No module named 'gone'" in shown and "tiny-1.0-" in shown
    assert session.wheel("--no-smoke-test", code=0) == [] and not session.name_of(command)
    assert "no container of a failure is kept" in session.engine.tebuild(*command, code=1).stderr


@pytest.mark.release
def test_a_failed_link_can_be_repeated(session):
    (command,) = session.wheel(wheel={"env": {"LDFLAGS": "-labsent"}})
    assert "Traceback" not in session.last.stderr
    shown = session.type_in(command, "!!\n")
    assert "(cd /project && gcc " in shown and "cannot find -labsent" in shown


@pytest.mark.release
def test_the_arrow_key_recalls_a_failed_test_command_on_a_terminal(session):
    test = {
        "command": ["python", "-c", "import os, tiny\nexit(os.environ['WHY'] + str(tiny.answer()))"],
        "env": {"WHY": "because"},
    }
    (command,) = session.wheel(wheel={"test": test})
    assert "because42" in session.type_in(command, "\x1b[A\nexit\n", terminal=True)


@pytest.mark.release
def test_a_backends_temporary_build_folder_stays(session):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n[project]\nname = "tiny"\nversion = "1"\n',
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.24)\nproject(tiny C)\nadd_library(tiny answer.c)\n",
    }
    (command,) = session.wheel(files=files | BROKEN)
    assert "undeclared" in session.type_in(command, "!!\n")


@pytest.mark.release
def test_only_the_newest_stay_and_each_printed_command_works(session):
    options = ["--keep-failed=2", "--keep-going"]
    (old,) = session.wheel(*options, name="old", files=BROKEN)
    rows = {"row": {"flavour": ["a", "b", "c"]}, "wheel": {"local_version": "{flavour}"}}
    commands = session.wheel(*options, files=BROKEN, **rows)
    assert len(commands) == 2 and all(map(session.name_of, commands)) and not session.name_of(old)
    session.engine.tebuild("cache", "prune", env=session.env)
    assert not any(map(session.name_of, commands))


@pytest.mark.release
def test_a_failure_of_the_test_command_has_a_shell_too(session):
    session.wheel("--no-smoke-test", code=0, wheel={"test": {"imports": ["absent"]}})
    folder = session.folder
    (command,) = session.run("test", folder / "project/tebuild.yaml", "--dir", folder / "project-out")
    assert "No module named 'absent'" in session.type_in(command, "!!\n")


@pytest.mark.release
def test_a_tree_that_would_crowd_the_disk_is_not_kept_and_a_week_ends_the_others(session):
    (old,) = session.wheel(name="old", files=BROKEN)
    fills = "import shutil; open('sparse', 'w').truncate(shutil.disk_usage('.').free * 2 // 3)"
    assert session.wheel(files=BROKEN, prelude=fills) == []
    assert "failed containers would take" in session.last.stderr and session.name_of(old)
    os.utime(session.folder / "cache/failed" / old[2] / "container.json", (0, 0))
    session.wheel("--no-smoke-test", code=0)
    assert not session.name_of(old)


@pytest.mark.release
@pytest.mark.parametrize(
    ("options", "env", "network"),
    [
        (["--run-arg=-e", "--run-arg=PLAIN_NAME"], {"PLAIN_NAME": "correct-horse"}, False),
        ([], {"all_proxy": "http://user:correct-horse@127.0.0.1:9"}, True),
        ([], {"CI": "true"}, False),
    ],
)
def test_none_stays_with_a_secret_or_in_ci(session, options, env, network):
    assert session.wheel(*options, files=BROKEN, wheel={"network": network}, env=env) == []
    assert "undeclared" in session.last.stderr and "correct-horse" not in session.last.stderr
    assert ("is not kept" in session.last.stderr) == ("CI" not in env)


@pytest.mark.release
def test_a_kept_container_has_none_of_the_callers_secrets(session):
    project = tiny_project(session.folder / "project", BROKEN).parent
    commit_all(project)
    git(project, "remote", "add", "origin", "https://me:correct-horse@git.invalid/tiny")
    git(project, "config", "http.extraheader", "AUTHORIZATION: correct-horse")
    login = "http://user:correct-horse@127.0.0.1:9"
    env = {"all_proxy": login, "CCACHE_REMOTE_STORAGE": login, "DEPLOY_TOKEN": "correct-horse"}
    (command,) = session.wheel(files=BROKEN, env=env)
    name = session.name_of(command)
    assert "correct-horse" not in session.engine.call("inspect", name)
    session.engine.call("export", "--output", session.folder / "all.tar", name)
    contents = (session.folder / "all.tar").read_bytes()
    assert b"return nonsense" in contents and b"correct-horse" not in contents
    assert "undeclared" in session.type_in(command, "!!\n")


@pytest.mark.release
def test_the_command_finds_a_remote_docker_by_itself(podman, tmp_path):
    with docker_daemon(podman, hidden=tmp_path) as daemon, session_on(daemon.engine, tmp_path) as session:
        remote = f"--remote={HOST}={daemon.url}"
        (command,) = session.wheel(remote, files=BROKEN, env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
        session.engine = podman
        assert "undeclared" in session.type_in(command, "!!\n")
        listed = json.loads(daemon.engine.tebuild("image", "list", "--json").stdout)["entries"]
        assert [each["size"] > 0 for each in listed if each["name"].endswith(command[2])] == [True]
