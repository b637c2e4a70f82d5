"""The copy of the source: src/source/source_archive.cpp packs it, and this completes its git repositories."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from .protocol import ROOT, TOP, Failure

PROJECT = TOP / "project"


def top() -> Path:
    """The folder with all that was copied. /project may be a link into it."""
    return Path(*PROJECT.resolve().parts[: len(TOP.parts) + 1])


def paths_in(listing: bytes) -> set[bytes]:
    return set(listing.split(b"\0")) - {b""}


def git(folder: Path, *arguments: str, paths: set[bytes] | None = None) -> bytes:
    command = ["git", "-C", str(folder), *arguments]
    listing = b"".join(path + b"\0" for path in sorted(paths or ()))
    # The recipe's variables are for the build: GIT_DIR, say, would lead elsewhere.
    env = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, input=listing, capture_output=True, env=env)
    if result.returncode != 0:
        reason = result.stderr.decode(errors="replace").strip()
        raise Failure(f"`git {arguments[0]}` failed in the copy of the source at {folder}: {reason}")
    return result.stdout


def make_index(folder: Path) -> None:
    """Makes git's index, so that git sees the changes that it sees on the host, and no others."""
    listing = folder / ".git/tebuild-changed"
    changed = paths_in(listing.read_bytes())
    listing.unlink()
    has_commit = git(folder, "rev-list", "-1", "--ignore-missing", "HEAD")
    git(folder, "read-tree", "HEAD" if has_commit else "--empty")
    added = changed - paths_in(git(folder, "ls-files", "-z"))
    present = {path for path in added if os.path.lexists(folder / os.fsdecode(path))}
    git(folder, "update-index", "--add", "--replace", "-z", "--stdin", paths=present)
    git(folder, "update-index", "-q", "--ignore-submodules", "--refresh")
    # Any other file that differs was left out, or went through a filter of the host's, such as Git LFS.
    different = paths_in(git(folder, "diff-files", "--name-only", "-z", "--ignore-submodules=dirty"))
    git(folder, "update-index", "--skip-worktree", "-z", "--stdin", paths=different - changed)


def complete_repositories() -> None:
    if shutil.which("git"):
        for folder in sorted(paths_in((ROOT / "repositories").read_bytes()), reverse=True):
            make_index(Path(os.fsdecode(folder)))
