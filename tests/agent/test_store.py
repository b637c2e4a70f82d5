"""A part is named after its contents, whatever was asked for."""

import os
import sys
import threading
from pathlib import Path

import pytest
from agent.install import from_pypi, store
from agent.protocol import Failure, run
from agent.tasks.install import InstallRequest, PartRequest
from support.agent_container import installed, record
from support.engines import FOREIGN, HOST
from support.projects import write_files
from support.wheels import write_wheel

INDEXES = {"real": "released", "mirror": "released", "staging": "staged"}


@pytest.fixture
def ensure(container, monkeypatch):
    """uv is replaced by indexes that each have version 1 of one package. Returns a part's folder."""
    installs = []

    def install(part, _request):
        installs.append(part["indexes"])
        write_files(
            part["path"], {**installed("p", "1"), "p-1.dist-info/RECORD": f"p.py,{INDEXES[part['indexes']]}"}
        )
        return part["pins"]

    def ensure(name, index="real", **fields):
        path = container / f"opt/tebuild/packages/torch-x86_64-{name}"
        path.parent.mkdir(exist_ok=True)
        part = record(PartRequest, source="pypi", path=str(path), indexes=index, **fields)
        folder = Path(store.ensure(part, record(InstallRequest, native_python=sys.executable), [])["path"])
        assert folder == path.resolve() != path
        return folder

    monkeypatch.setattr(from_pypi, "resolve", lambda *_: ["p==1"])
    monkeypatch.setattr(from_pypi, "install", install)
    ensure.installs = installs
    return ensure


def test_a_range_and_a_pin_of_the_same_packages_install_one_part(ensure):
    assert ensure("range", specs=["p"]) == ensure("pinned", pins=["p==1"]) == ensure("other", specs=["p>0"])
    assert ensure.installs == ["real"]
    assert len(store.inventory({})["parts"]) == 1


def test_an_index_with_other_files_gives_another_part_and_a_mirror_does_not(ensure):
    assert ensure("a") == ensure("b", "mirror") != ensure("c", "staging")
    assert len(store.inventory({})["parts"]) == 2


def test_parts_install_side_by_side_but_each_after_those_that_it_reads(monkeypatch):
    both_began, order = threading.Barrier(2), []

    def ensure(part, _request, _python):
        if part["name"] in ("nvcc", "torch"):
            both_began.wait(60)
        order.append(part["name"])
        return part["name"]

    def part(name, source="pypi", **fields):
        return record(PartRequest, name=name, source=source, path=f"/{name}", **fields)

    monkeypatch.setattr(store, "ensure", ensure)
    parts = [part("python", "conda"), part("torch"), part("more", over=["/torch"]), part("nvcc")]
    request = record(InstallRequest, parts=parts, native_python="/python/bin/python3")
    assert store.ensure_all(request) == ["python", "torch", "more", "nvcc"]
    assert order[0] == "python" and order.index("more") > order.index("torch")


def test_the_output_of_the_part_that_failed_ends_the_log(monkeypatch, capfd):
    has_failed = threading.Event()

    def ensure(part, _request, _python):
        if part["name"] == "nvcc":
            has_failed.wait(60)
            return run(["echo", "fine"], "installing nvcc")
        try:
            return run(["sh", "-c", "echo no such >&2; echo torch; false"], "installing torch")
        finally:
            has_failed.set()

    monkeypatch.setattr(store, "ensure", ensure)
    parts = [record(PartRequest, name=name, source="pypi", path=f"/{name}") for name in ("torch", "nvcc")]
    with pytest.raises(Failure, match="installing torch failed"):
        store.ensure_all(record(InstallRequest, parts=parts))
    log = capfd.readouterr().out
    assert "\nfine\n" in log and log.endswith("\nno such\ntorch\n")


@pytest.mark.parametrize("arch, at_first", [(HOST, False), (FOREIGN, True)])
def test_a_native_part_gets_its_bytecode_only_when_it_is_used_again(ensure, monkeypatch, arch, at_first):
    compiled = []
    monkeypatch.setattr(from_pypi, "compile_modules", lambda folder, *_: compiled.append(folder))
    folder = ensure("a", arch=arch)
    assert compiled == [folder] * at_first
    assert ensure("a", arch=arch) == ensure("a", arch=arch) and compiled == [folder]


def test_a_part_that_was_left_unfinished_is_installed_again(ensure):
    folder = ensure("a")
    (folder / "part.json").unlink()
    (folder / "leftover").touch()
    assert ensure("a") == folder and not (folder / "leftover").exists()


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (["array", "jit"], ["array==1.0", "jit==1.0"]),
        (["array", "front"], ["array==1.0", "front==1.0", "jit==1.0"]),
        (["array==2.0", "jit"], ["array==2.0", "jit==0.9b1"]),
        (["jit==0.9b1"], ["array==2.0", "jit==0.9b1"]),
        (["tracer"], ["array==2.0", "jit==0.9b1", "tracer==2.0"]),
    ],
)
def test_a_prerelease_is_taken_only_where_nothing_else_fits(tmp_path, wanted, chosen):
    for name, version, requires in [
        ("array", "1.0", []),
        ("array", "2.0", []),
        ("jit", "0.9b1", ["array"]),
        ("jit", "1.0", ["array<2"]),
        ("front", "1.0", ["jit"]),
        ("tracer", "1.0", []),
        ("tracer", "2.0", ["jit==0.9b1"]),
    ]:
        write_wheel(tmp_path, name=name, version=version, requires=requires)
    options = ["--no-index", "--no-cache", f"--find-links={tmp_path}", f"--python={sys.executable}"]
    assert from_pypi.choose_versions(record(PartRequest, specs=wanted), options, dict(os.environ)) == chosen
