"""A build runs as root, yet what it leaves in the cache must belong to the caller, even if it is killed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from .config import Config


@contextlib.contextmanager
def as_cache_owner(config: Config) -> Iterator[None]:
    """Changes the real ids too, since the loader ignores $ORIGIN in a program whose ids differ."""
    if not config.cache_owner or os.geteuid() != 0:
        yield
        return
    user, group = config.cache_owner
    os.setresgid(group, group, -1)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


def hand_over(config: Config, path: str) -> None:
    """Gives a file or folder to the cache's owner, so that ccache reaches it under any umask."""
    if config.cache_owner and os.geteuid() == 0:
        os.chown(path, *config.cache_owner)
