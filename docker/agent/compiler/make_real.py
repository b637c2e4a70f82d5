"""Replaces stand-ins by what they stand for, when the build runs a program that it has linked."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from . import caller, stand_ins
from .config import Config
from .files import read_bytes, write_file
from .locks import lock
from .share import Share

ARCHIVE = b"!<arch>\n"
MEMBER_HEADER_SIZE = 60


def run_or_end(argv: list[str], env: Mapping[str, str], cwd: str = "") -> None:
    """The input and output of the program that is being made real are not for these commands."""
    if status := caller.run(argv, env, stdin=os.devnull, stdout=os.devnull, cwd=cwd):
        raise SystemExit(status)


def real_file(name: str, share: Share, config: Config) -> str:
    """Repeats the deferred call, with another folder for its output. Parallel programs may share a file."""
    call = stand_ins.read_deferred(name, config)
    folder = f"{stand_ins.folder(config)}/{name}"
    output = f"{folder}/{os.path.basename(call.output)}"
    with lock(folder + ".lock"):
        if not os.path.exists(output):
            os.makedirs(folder, exist_ok=True)
            for path, text in call.option_files.items():
                if not os.path.exists(path):
                    write_file(path, text)
            argv = [*share.wrapper, stand_ins.FOR_REAL, output, *call.argv]
            run_or_end(argv, call.env, call.folder)
    return output


def members(archive: bytes) -> Iterator[bytes]:
    """Yields the members, without the index and the names. `ar x` would lose one of two namesakes."""
    at = len(ARCHIVE)
    while at < len(archive):
        start, size = at + MEMBER_HEADER_SIZE, int(archive[at + 48 : at + 58])
        if not re.match(rb"(/|//|/SYM64/) ", archive[at:start]):
            yield archive[start : start + size]
        at = start + size + size % 2


def real_archive(archive: bytes, scratch: str, share: Share, config: Config) -> str:
    files = []
    for number, member in enumerate(members(archive)):
        if found := stand_ins.SIGNED_NAME.search(member):
            files.append(real_file(found[1].decode(), share, config))
        else:
            files.append(f"{scratch}/{number}.o")
            write_file(files[-1], member)
    run_or_end([config.programs["ar"], "qcs", f"{scratch}/real.a", *files], caller.environment)
    return f"{scratch}/real.a"


def replace_by_copy(path: str, source: str, command: Sequence[str] = ()) -> None:
    """`command` changes the copy first. The file keeps its time, so the build makes nothing again."""
    status = os.stat(path)
    copy = shutil.copyfile(source, f"{path}.tebuild-{os.getpid()}")
    if command:
        run_or_end([*command, copy], caller.environment)
    os.chmod(copy, status.st_mode)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace(copy, path)


def make_real(path: str, share: Share, config: Config) -> None:
    path = os.path.realpath(path)
    contents = read_bytes(path)
    if contents.startswith(stand_ins.THIN_ARCHIVE):
        for member in stand_ins.thin_members(path):
            make_real(member, share, config)
        replace_by_copy(path, path, [config.programs["ar"], "s"])  # the index lists what the members define
    elif not (found := stand_ins.SIGNED_NAME.search(contents)):
        return  # another program needed the file too
    elif contents.startswith(ARCHIVE):
        with tempfile.TemporaryDirectory(dir=stand_ins.folder(config)) as scratch:
            replace_by_copy(path, real_archive(contents, scratch, share, config))
    else:
        replace_by_copy(path, real_file(found[1].decode(), share, config))
