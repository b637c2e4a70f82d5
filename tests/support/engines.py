"""Engines of the tests' own, with their own storage. The user's engine is never touched."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from . import TEBUILD, clean_environment, tebuild

HOST = platform.machine()
FOREIGN = {"x86_64": "aarch64", "aarch64": "x86_64"}[HOST]
# Images and downloads are kept here from run to run. It is safe to remove between runs.
STATE = Path(os.environ.get("TEBUILD_TEST_STATE", f"/var/tmp/tebuild-tests-{os.getuid()}"))
BASE_IMAGE = f"localhost/tebuild-base:bookworm-{HOST}"


def require(condition, what):
    """Skips where a developer's machine is missing something; in CI that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@dataclass
class Engine:
    program: str
    env: dict

    def call(self, *args, **options):
        command = [self.program, *map(str, args)]
        return subprocess.run(
            command, env=clean_environment(self.env), check=True, stdout=subprocess.PIPE, text=True, **options
        ).stdout

    def tebuild(self, *args, env=None, **options):
        return tebuild(*args, env={**self.env, **(env or {})}, **options)

    def start(self, *args, env=None):
        return subprocess.Popen(
            [TEBUILD, *map(str, args)],
            env=clean_environment({**self.env, **(env or {})}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def wheel(self, *args, **options):
        """Runs `tebuild wheel --json`, and returns the outcomes by id."""
        result = self.tebuild("wheel", "--json", *args, **options)
        return {target["id"]: target for target in json.loads(result.stdout)["targets"]}

    def containers_of(self, process):
        names = self.call("ps", "--all", "--format={{.Names}}").split()
        return [name for name in names if name.split("-")[2:3] == [str(process.pid)]]


def common_env(program):
    return {
        "TEBUILD_ENGINE": program,
        "TEBUILD_PULL": "never",
        "TEBUILD_CACHE": STATE / "cache",
        "TEBUILD_BASE_IMAGE": "",
        "TEBUILD_TORCH_INDEX": "http://127.0.0.1:9/none",
        "CCACHE_REMOTE_STORAGE": "",
        "TEBUILD_KEEP_FAILED": "0",
    }


def podman(name="podman"):
    require(shutil.which("podman"), "podman")
    STATE.mkdir(parents=True, exist_ok=True)
    storage = STATE / f"{name}.conf"
    storage.write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{STATE}/{name}"\nrunroot = "{STATE}/{name}-run"\n'
    )
    engine = Engine("podman", {**common_env("podman"), "CONTAINERS_STORAGE_CONF": storage})
    if name == "podman":
        engine.tebuild("image", "bootstrap")
    return engine


def copy_image(name, source, destination):
    with tempfile.TemporaryDirectory() as folder:
        source.call("save", "--output", f"{folder}/image.tar", name)
        destination.call("load", "--input", f"{folder}/image.tar")


def busy_seconds():
    """The CPU time of the whole machine, since a container's processes are not our children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def wait_until(condition, what, seconds=300):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, f"gave up waiting until {what}"
        time.sleep(0.2)


class DockerDaemon:
    """A dockerd that sees none of the tests' temporary folders, as a remote one would not."""

    def __init__(self, hidden):
        require(shutil.which("dockerd") and os.getuid() == 0, "dockerd, and root")
        self.hidden = hidden
        self.socket = STATE / "docker.sock"
        self.url = f"unix://{self.socket}"
        self.engine = Engine(
            "docker",
            {**common_env("docker"), "DOCKER_HOST": self.url, "DOCKER_CONFIG": STATE / "docker-client"},
        )
        self.process = None

    def answers(self):
        assert self.process.poll() is None, (STATE / "dockerd.log").read_text()[-2000:]
        return (
            subprocess.run(
                ["docker", "version"], env=clean_environment(self.engine.env), capture_output=True
            ).returncode
            == 0
        )

    def start(self):
        (STATE / "daemon.json").write_text("{}")
        (STATE / "docker.pid").unlink(missing_ok=True)
        command = [
            "dockerd",
            f"--host={self.url}",
            f"--data-root={STATE}/docker",
            f"--exec-root={STATE}/docker-run",
            f"--pidfile={STATE}/docker.pid",
            f"--config-file={STATE}/daemon.json",
            "--containerd-namespace=tebuild-tests",
            "--bridge=none",
            "--iptables=false",
            "--ip-forward=false",
            "--ip-masq=false",
            "--shutdown-timeout=1",
        ]
        if self.hidden:
            command = [
                "unshare",
                "--mount",
                "sh",
                "-c",
                'mount -t tmpfs none "$0" && exec "$@"',
                self.hidden,
                *command,
            ]
        with open(STATE / "dockerd.log", "w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self.answers, "dockerd answers", 90)

    def stop(self):
        self.process.terminate()
        self.process.wait(90)


@contextlib.contextmanager
def docker_daemon(base_from, hidden=None):
    daemon = DockerDaemon(hidden)
    daemon.start()
    try:
        if not daemon.engine.call("images", "--quiet", BASE_IMAGE):
            copy_image(BASE_IMAGE, base_from, daemon.engine)
        yield daemon
    finally:
        daemon.stop()


class HostedRunner:
    """A caller as on GitHub's runners: a root Docker, and a uid that no image has a passwd entry for."""

    UID = GID = 1001

    def __init__(self, daemon, folder):
        self.folder = folder
        self.binary = Path(shutil.copy(TEBUILD, folder))
        self.env = {
            **daemon.engine.env,
            "HOME": folder,
            "DOCKER_CONFIG": folder / "docker",
            "TEBUILD_CACHE": folder / "cache",
        }
        self.identity = {"user": self.UID, "group": self.GID, "extra_groups": [daemon.socket.stat().st_gid]}

    def own(self, folder=None):
        subprocess.run(["chown", "-hR", f"{self.UID}:{self.GID}", folder or self.folder], check=True)

    def tebuild(self, *args, code=0, env=None):
        command = [self.binary, *map(str, args)]
        options = {"env": clean_environment({**self.env, **(env or {})}), "cwd": self.folder, **self.identity}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == code, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    wheel = Engine.wheel


@contextlib.contextmanager
def hosted_runner(daemon):
    """Its folder is not among pytest's, which only root may enter."""
    with tempfile.TemporaryDirectory() as folder:
        runner = HostedRunner(daemon, Path(folder))
        runner.own()
        yield runner
