"""Rootless Podman, Podman as a service, a registry, and an image that brings its own Python and torch."""

import contextlib
import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import TEBUILD, clean_environment, engines
from support.engines import BASE_IMAGE, HOST, require, wait_until
from support.projects import checks_of, only, tiny_project, write_files

# In a mount namespace of its own, so that the machine's users keep the ids that they have.
AS_NOBODY = """
set -e
mount --bind "$0/subids" /etc/subuid
mount --bind "$0/subids" /etc/subgid
exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
"""


@contextlib.contextmanager
def running(*command, env=None):
    process = subprocess.Popen(
        command, env=clean_environment(env), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def test_rootless_podman(podman):
    require(os.getuid() == 0, "root, to become another user")
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        write_files(folder, {"subids": "nobody:300000:65536\n"})
        podman.call("save", "--output", folder / "base.tar", BASE_IMAGE)
        file = tiny_project(folder / "project")
        env = clean_environment(
            {
                **engines.common_env("podman"),
                "HOME": folder,
                "XDG_RUNTIME_DIR": folder,
                "TEBUILD_CACHE": folder / "cache",
            }
        )
        env.pop("CONTAINERS_STORAGE_CONF", None)

        def as_nobody(*command):
            argv = ["unshare", "--mount", "sh", "-c", AS_NOBODY, folder, *command]
            return subprocess.run(
                argv, env=env, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
            ).stdout

        try:
            as_nobody("podman", "load", "--input=base.tar")
            (outcome,) = json.loads(as_nobody(shutil.copy(TEBUILD, folder), "wheel", "--json", file))[
                "targets"
            ]
        finally:
            as_nobody("podman", "system", "migrate")  # ends the process that holds its namespace
        assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}
        left = [*(folder / "dist").rglob("*"), *(folder / "cache").rglob("*")]
        assert {path.stat().st_uid for path in left} == {nobody.pw_uid}


def test_podman_as_a_remote_service(podman, tmp_path):
    address = tmp_path / "podman.sock"
    limits = '[engine]\nruntime = "runc"\n[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
    write_files(tmp_path, {"containers.conf": limits})
    settings = {"CONTAINERS_CONF": tmp_path / "containers.conf"}
    with running(
        "podman", "system", "service", "--time=0", f"unix://{address}", env={**podman.env, **settings}
    ):
        wait_until(address.exists, "the service listens", 30)
        options = [
            tiny_project(tmp_path / "project"),
            "--out",
            tmp_path / "out",
            f"--remote={HOST}=unix://{address}",
        ]
        outcome = only(engines.podman("podman-empty").wheel(*options, env=settings))
    assert checks_of(outcome) == {"verify": "passed", "smoke-test": "passed"}


def test_a_base_image_is_pulled_and_locked_by_its_digest(podman, tmp_path):
    require(shutil.which("docker-registry"), "docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    registry = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "blobs")}},
        "http": {"addr": address},
    }
    write_files(
        tmp_path,
        {
            "registry.yml": json.dumps(registry),
            "registries.conf": f'[[registry]]\nlocation = "{address}"\ninsecure = true\n',
        },
    )
    podman = engines.Engine(
        "podman", {**podman.env, "CONTAINERS_REGISTRIES_CONF": tmp_path / "registries.conf"}
    )
    file, image = tiny_project(tmp_path / "project"), f"{address}/base:1"
    with running("docker-registry", "serve", tmp_path / "registry.yml"):
        podman.call("push", "--quiet", BASE_IMAGE, image)
        assert "pulling is off" in podman.tebuild("lock", file, "--base-image", image, code=3).stderr
        podman.tebuild("lock", file, "--base-image", image, "--pull=missing")
    podman.call("untag", image, image)
    assert f"{address}/base@sha256:" in file.with_suffix(".lock").read_text()


def test_an_images_own_python_and_torch_are_used_and_held_against_the_row(podman, tmp_path):
    torch = "from types import SimpleNamespace as N\n__version__ = '2.7.0'\nversion = N(cuda=None)\n_C = N(_GLIBCXX_USE_CXX11_ABI=True)"
    write_files(tmp_path, {"torch.py": torch, "Dockerfile": f"""
        FROM {BASE_IMAGE}
        RUN apt-get update -qq && apt-get install -qq --no-install-recommends g++ python3-dev
        COPY torch.py /usr/lib/python3/dist-packages/
        """})  # fmt: skip
    image = "localhost/tests-own-image:1"
    podman.call(
        "--runtime=runc",
        "build",
        "--quiet",
        "--ulimit=nofile=1024:1024",
        "--ulimit=nproc=1024:1024",
        "--network=host",
        "--pull=never",
        "--tag",
        image,
        tmp_path,
    )

    def build(version, code):
        file = tiny_project(
            tmp_path / "project",
            row={"image": image, "python": "3.11", "torch": version},
            wheel={"test": {"imports": ["torch", "tiny"]}},
        )
        return only(podman.wheel(file, "--out", tmp_path / "out", code=code))

    assert "the row says torch 2.6.0, but its image has 2.7.0" in build("2.6.0", 1)["message"]
    outcome = build("2.7.0", 0)
    assert checks_of(outcome)["smoke-test"] == "passed"
    assert not {"torch", "compiler"} & set(outcome["manifest"]["images"])
