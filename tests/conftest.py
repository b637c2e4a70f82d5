import pytest
from support import engines
from support.package_index import run_devpi


@pytest.fixture(scope="session")
def podman():
    """The tests' own Podman, with a base image. `podman.env` aims any tebuild at it and at its caches."""
    return engines.podman()


@pytest.fixture(scope="module")
def hosted(podman):
    """A caller as on a hosted runner, with a Docker of its own."""
    with engines.docker_daemon(podman) as daemon, engines.hosted_runner(daemon) as caller:
        yield caller


@pytest.fixture(scope="session")
def devpi(tmp_path_factory):
    with run_devpi(tmp_path_factory.mktemp("devpi")) as server:
        yield server


@pytest.fixture
def pypi(devpi):
    """An empty package index on loopback. `pypi.env` aims tebuild and twine at it."""
    with devpi.new_index() as index:
        yield index
