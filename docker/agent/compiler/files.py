"""Reads and writes whole files, whatever bytes they hold."""

from __future__ import annotations

import os


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def read_text(path: str) -> str:
    """The file may hold any bytes: `write_file` writes the same ones again."""
    return os.fsdecode(read_bytes(path))


def write_file(path: str, contents: str | bytes) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(contents))


def replace_file(path: str, contents: str | bytes) -> None:
    """The file changes in one step, so a parallel compile never reads half of it."""
    temporary = f"{os.path.dirname(path)}/.{os.urandom(8).hex()}"
    write_file(temporary, contents)
    os.replace(temporary, path)


def append_to(path: str, contents: bytes) -> None:
    """One unbuffered write, so that the records of parallel compiles do not mix."""
    with open(path, "ab", buffering=0) as file:
        file.write(contents)
