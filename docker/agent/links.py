"""Merges read-only folders into one tree of symbolic links."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path


def link_into(destination: Path, entries: Iterable[Path]) -> None:
    """The first entry of a name wins, but two folders of one name become one with the contents of both."""
    destination.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        link = destination / entry.name
        if not link.is_symlink() and not link.exists():
            link.symlink_to(entry)
        elif link.is_dir() and entry.is_dir():
            if link.is_symlink():
                earlier = link.readlink()
                link.unlink()
                link_into(link, earlier.iterdir())
            link_into(link, entry.iterdir())


def as_pip_takes_it(wheel: Path, folder: Path) -> Path:
    """pip refuses a wheel variant for its name alone, so it gets a link in `folder` without the label."""
    parts = wheel.stem.split("-")
    if len(parts) == (6 if parts[2][0].isdigit() else 5):
        return wheel
    link = folder / ("-".join(parts[:-1]) + ".whl")
    folder.mkdir(exist_ok=True)
    link.symlink_to(wheel)
    return link
