import pytest
from support import engines


@pytest.fixture(scope="session")
def podman():
    """The tests' own Podman, with a base image. `podman.env` aims any tebuild at it and at its caches."""
    return engines.podman()
