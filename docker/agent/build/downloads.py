"""Gives a build the files of `downloads`: in its source, and at their own addresses through the proxy."""

from __future__ import annotations

import os
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .. import proxy, source
from ..protocol import TASK_FOLDER, Refusal
from ..tasks.build import BuildRequest, FetchedFile

ARCHIVE = re.compile(r"\.(zip|tar|tgz|txz|tbz2?|tar\.\w+)$", re.IGNORECASE)
EXTENSION = re.compile(r"\.[A-Za-z]\w*$")


def is_to_be_unpacked(file: Path, name: str, to: str) -> bool:
    """Names decide where they can, since wheels and models are zip files too."""
    if ARCHIVE.search(name):
        return not ARCHIVE.search(to)
    if EXTENSION.search(name) or EXTENSION.search(to):
        return False
    return tarfile.is_tarfile(file) or zipfile.is_zipfile(file)


def inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"its member {name} leads out of the folder")
    return path


def unpack_tar(file: Path, folder: Path) -> None:
    with tarfile.open(file) as archive:
        vars(archive)["extraction_filter"] = lambda member, _: member  # the default depends on the Python
        for member in archive:
            for name in [member.name, member.linkname] if member.islnk() else [member.name]:
                inside(folder, name)
            member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
            if not member.isdev():
                archive.extract(member, folder, set_attrs=not member.isdir())


def unpack_zip(file: Path, folder: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            path, mode = inside(folder, member.filename), member.external_attr >> 16
            if stat.S_ISLNK(mode):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(os.fsdecode(archive.read(member)))
            else:
                os.chmod(archive.extract(member, folder), 0o755 if mode & 0o100 or member.is_dir() else 0o644)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def move_over(new: Path, place: Path) -> None:
    """What `place` has under other names stays."""
    if is_folder(new) and is_folder(place):
        for entry in list(new.iterdir()):
            move_over(entry, place / entry.name)
        return
    if is_folder(place):
        shutil.rmtree(place)
    place.unlink(missing_ok=True)
    shutil.move(new, place)


def unpack(file: Path, place: Path) -> None:
    """A single folder at the top is dropped, as FetchContent does."""
    place.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
        folder = Path(scratch)
        if tarfile.is_tarfile(file):
            unpack_tar(file, folder)
        elif zipfile.is_zipfile(file):
            unpack_zip(file, folder)
        else:
            raise ValueError("it is neither a zip file nor a tar file, plain or with gzip, bzip2 or xz")
        tops = list(folder.iterdir())
        move_over(tops[0] if len(tops) == 1 and is_folder(tops[0]) else folder, place)


def put_in_source(download: FetchedFile) -> None:
    file, to = TASK_FOLDER / download["file"], download["to"]
    name = os.path.basename(unquote(urlsplit(download["url"]).path))
    place = (source.PROJECT / to).resolve()
    try:
        if not place.is_relative_to(source.top()):
            raise ValueError("a link leads from there out of the source")
        if is_to_be_unpacked(file, name, to):
            return unpack(file, place)
        if to.endswith("/") or place.is_dir():
            place /= name
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place)
    except (
        ValueError,
        EOFError,
        tarfile.TarError,
        zipfile.BadZipFile,
        FileExistsError,
        NotADirectoryError,
        IsADirectoryError,
    ) as error:
        raise Refusal(
            f"the download {name} cannot be put at {to}: {error}",
            "change its `to`; an archive stays packed if `to` is named like one",
        ) from None
    with file.open("rb") as contents:
        if contents.read(4).startswith((b"#!", b"\x7fELF")):
            place.chmod(0o755)


def provide(request: BuildRequest) -> None:
    downloads = request["downloads"]
    for download in downloads:
        if download["to"]:
            put_in_source(download)
    if any(not each["to"] and each["url"].startswith("https:") for each in downloads):
        proxy.require_https("downloads")
    # A build that has the network keeps it, unless it could then fetch one of the files unchecked.
    if any(not each["to"] or not request["has_network"] for each in downloads):
        proxy.start({each["url"]: TASK_FOLDER / each["file"] for each in downloads})
