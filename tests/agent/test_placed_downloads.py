"""Where the files of `downloads` end up in the source."""

import io
import os
import tarfile

import pytest
from agent.build import downloads
from agent.protocol import Refusal
from support.agent_container import files_in, write_zip
from support.projects import write_files

from agent import source


@pytest.fixture
def put(container, monkeypatch):
    write_files(container / "project", {"deps/own.h": "", "deps/a.h": "old"})
    monkeypatch.setattr(source, "top", lambda: container / "project")

    def run(name, to):
        downloads.put_in_source({"url": f"https://a.invalid/{name}", "file": "file", "to": to})
        return files_in(container / "project") - {"deps/own.h", "deps/a.h"}

    return run


def write_tar(*members):
    """Each member is a name, or a name and the target of a link."""
    with tarfile.open(downloads.TASK_FOLDER / "file", "w:xz") as archive:
        for name, _, target in (each.partition(" -> ") for each in members):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE if target else tarfile.REGTYPE, target
            member.size, member.mode = 0 if target else 3, 0o755
            archive.addfile(member, io.BytesIO(b"new"))


@pytest.mark.parametrize(
    ("name", "to", "files"),
    [
        ("v1.zip", "vendor/llama.cpp", {"vendor/llama.cpp/b.h"}),
        ("v1.zip?raw=1", "vendor/", {"vendor/b.h"}),
        ("zipball/v1.2", "vendor", {"vendor/b.h"}),
        ("v1.zip", ".", {"b.h"}),
        ("v1.zip", "vendor/kept.zip", {"vendor/kept.zip"}),
        ("model.pt", "data/", {"data/model.pt"}),
        ("a%20b.whl", "deps", {"deps/a b.whl"}),
        ("get?id=1", "model.pt", {"model.pt"}),
    ],
)
def test_names_tell_an_archive_from_a_file(put, name, to, files):
    write_zip(downloads.TASK_FOLDER / "file", {"top/b.h": ""})
    assert put(name, to) == files


def test_an_archive_goes_over_what_is_there(put, container):
    write_tar("./a.h", "./bin/tool", "./link -> a.h")
    assert put("a.tar.xz", "deps") == {"deps/bin/tool", "deps/link"}
    assert (container / "project/deps/link").read_text() == "new" and (
        container / "project/deps/own.h"
    ).exists()
    assert os.access(container / "project/deps/bin/tool", os.X_OK)


@pytest.mark.parametrize("members", [["../../out"], ["up -> ../..", "up/out"]])
def test_an_archive_stays_in_its_folder(put, container, members):
    write_tar(*members)
    with pytest.raises(Refusal, match="leads out of the folder"):
        put("a.tar.xz", "deps")
    assert not list(container.rglob("out"))


@pytest.mark.parametrize(("name", "to"), [("a.tar.zst", "deps"), ("b.h", "deps/a.h/b.h")])
def test_what_cannot_be_placed_is_refused(put, name, to):
    (downloads.TASK_FOLDER / "file").write_text("text")
    with pytest.raises(Refusal, match=f"the download {name} cannot be put at {to}"):
        put(name, to)
