"""How the agent rewrites a wheel, with no container. tests/unit/repair/ has what it is told to do."""

import json
import random
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.agent_modules import agent_module
from support.projects import write_files
from support.wheels import ARCH, NATIVE, compiled, findings_of, members_of, write_wheel

archive, bundle, packages, provenance, task = (
    agent_module(f"repair.{name}") for name in ("archive", "bundle", "packages", "provenance", "task")
)
SBOM = "p-1.0.dist-info/sboms/tebuild.cdx.json"


@pytest.fixture(autouse=True)
def link_log(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "LINK_LOG", tmp_path / "links.jsonl")
    return provenance.LINK_LOG


def repair(wheel, **request):
    scratch = wheel.parent / "scratch"
    scratch.mkdir()
    usual = {"arch": ARCH, "commands": {}, "bundle": False, "exclude": [], "search": [], "package": ""}
    return task.repair_wheel(usual | request, wheel, scratch)


def test_an_edited_member_keeps_its_mode_and_the_others_their_packed_bytes(tmp_path):
    unstripped = compiled("int answer() { return 42; }", "-shared", "-fPIC", "-g")
    wheel = write_wheel(tmp_path, {"p/liba.so": unstripped, "p/text": "word " * 9000}, tags=NATIVE, level=1)
    with zipfile.ZipFile(wheel) as before:
        packed_size = before.getinfo("p/text").compress_size
    repair(wheel, commands={"p/liba.so": [["strip", "--strip-unneeded"]]})
    assert findings_of(wheel) == []
    with zipfile.ZipFile(wheel) as after:
        assert after.getinfo("p/text").compress_size == packed_size
        assert after.getinfo("p/liba.so").external_attr >> 16 == 0o100755
        assert b".debug_info" not in after.read("p/liba.so")
        assert after.namelist()[-1].endswith("/RECORD")


def test_a_command_that_fails_names_the_member_and_leaves_the_wheel_alone(tmp_path):
    wheel = write_wheel(tmp_path, {"p/a.so": "text"})
    before = wheel.read_bytes()
    with pytest.raises(task.Failure, match="running false on p/a.so"):
        repair(wheel, commands={"p/a.so": [["true"], ["false"]]})
    assert wheel.read_bytes() == before


def test_a_member_of_many_blocks_is_the_same_for_any_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "BLOCK", 1 << 16)
    monkeypatch.setattr(archive, "LARGE_MEMBER", 1 << 17)
    contents = random.Random(1).randbytes(300_000) + b"text " * 100_000
    results = set()
    for cores in (1, 5):
        monkeypatch.setattr("os.sched_getaffinity", lambda _, cores=cores: range(cores))
        wheel = archive.Wheel(write_wheel(tmp_path), tmp_path / "tree")
        wheel.members[wheel.record].date_time = (2020, 1, 1, 0, 0, 0)
        wheel.put("p/large", contents)
        wheel.write(tmp_path / "out.whl")
        assert members_of(tmp_path / "out.whl")["p/large"] == contents
        written = archive.Wheel(tmp_path / "out.whl", tmp_path / "tree")
        results.add(b"".join(written.packed_blocks(written.members["p/large"])))
    assert len(results) == 1


def test_the_sbom_has_bundled_libraries_and_only_the_archives_of_members(tmp_path, monkeypatch, link_log):
    root = tmp_path / "root"
    monkeypatch.setattr(packages, "ROOT", root)
    part = root / "store/libraries"
    files = ["lib/libpng.so.16", "lib/libpng.a", "lib/libprobe.a"]
    record = {
        "name": "libpng",
        "version": "1.6",
        "build": "0",
        "subdir": "linux-64",
        "license": "Zlib",
        "files": files,
        "extracted_package_dir": str(tmp_path / "cached"),
    }
    write_files(part, {"conda-meta/libpng.json": json.dumps(record)})
    write_files(tmp_path, {"cached/info/licenses/LICENSE": "terms"})
    links = [["build/libq.so.1.2", [f"{part}/lib/libpng.a"]], ["conftest", [f"{part}/lib/libprobe.a"]]]
    link_log.write_text("".join(json.dumps(link) + "\n" for link in links))

    wheel = archive.Wheel(write_wheel(tmp_path, {"p/libq.so": ""}), tmp_path / "tree")
    bundled = {"p.libs/libpng-1.so.16": part / files[0], "p.libs/libown-1.so": part / "libown.so"}
    assert provenance.add_records(wheel, "p_cu13", bundled) == ["libown.so"]
    assert (wheel.tree / "p-1.0.dist-info/licenses/bundled/libpng/LICENSE").read_text() == "terms"
    sbom = json.loads((wheel.tree / SBOM).read_text())
    assert sbom["metadata"]["component"]["purl"] == "pkg:pypi/p-cu13@1.0"
    uses = {each["name"]: [use["value"] for use in each["properties"]] for each in sbom["components"]}
    assert uses == {"libown.so": ["p.libs/libown-1.so"], "libpng": ["p.libs/libpng-1.so.16", "libpng.a"]}


def test_only_what_auditwheel_changed_outside_the_metadata_is_taken(tmp_path):
    before = write_wheel(tmp_path / "before", {"p/same": "a", "p/a.so": "old"})
    after = write_wheel(tmp_path / "after", {"p/same": "a", "p/a.so": "new", "p.libs/b.so": "", SBOM: "{}"})
    wheel = archive.Wheel(before, tmp_path / "tree")
    bundle.take_changes(wheel, before, after)
    assert wheel.changed == {"p/a.so", "p.libs/b.so"}


def test_a_library_that_auditwheel_cannot_find_is_named_with_the_keys(monkeypatch):
    output = 'ValueError: Cannot repair wheel, because required library "libgone.so.1" could not be located'
    monkeypatch.setenv("PYTHONPATH", "")
    monkeypatch.setattr(subprocess, "run", lambda argv, **_: subprocess.CompletedProcess(argv, 1, output))
    with pytest.raises(task.Failure, match="needs libgone.so.1") as raised:
        bundle.run_auditwheel(Path("p.whl"), [], [], Path("out"))
    assert "`libraries`" in raised.value.report["fix"]
