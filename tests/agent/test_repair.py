"""How the agent rewrites a wheel, with no container. tests/unit/repair/ has what it is told to do."""

import json
import random
import zipfile

import pytest
from support.agent_modules import agent_module
from support.linked_project import repair_wheel
from support.projects import write_files
from support.wheels import NATIVE, compiled, findings_of, members_of, tamper, write_wheel

archive, packages, provenance, task = (
    agent_module(f"repair.{name}") for name in ("archive", "packages", "provenance", "task")
)
SBOM = "p-1.0.dist-info/sboms/tebuild.cdx.json"
pytestmark = pytest.mark.usefixtures("container")


def test_an_edited_member_keeps_its_mode_and_the_others_their_packed_bytes(tmp_path):
    unstripped = compiled("int answer() { return 42; }", "-shared", "-fPIC", "-g")
    wheel = write_wheel(tmp_path, {"p/liba.so": unstripped, "p/text": "word " * 9000}, tags=NATIVE, level=1)
    with zipfile.ZipFile(wheel) as before:
        packed_size = before.getinfo("p/text").compress_size
    repair_wheel(wheel, strip=True)
    assert findings_of(wheel) == []
    with zipfile.ZipFile(wheel) as after:
        assert after.getinfo("p/text").compress_size == packed_size
        assert after.getinfo("p/liba.so").external_attr >> 16 == 0o100755
        assert b".debug_info" not in after.read("p/liba.so")
        assert after.namelist()[-1].endswith("/RECORD")


def test_a_tool_that_fails_names_the_member_and_leaves_the_wheel_alone(tmp_path):
    wheel = write_wheel(tmp_path, {"p/a.so": b"\x7fELF, or so it says"})
    before = wheel.read_bytes()
    with pytest.raises(task.Failure, match="stripping p/a.so"):
        repair_wheel(wheel, strip=True)
    assert wheel.read_bytes() == before


def test_a_signature_of_the_old_record_is_left_out(tmp_path):
    wheel = tamper(write_wheel(tmp_path), lambda _: [("p-1.0.dist-info/RECORD.jws", "{}")])
    repair_wheel(wheel)
    assert findings_of(wheel) == [] and not any(name.endswith(".jws") for name in members_of(wheel))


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


def test_the_sbom_has_bundled_libraries_and_static_ones_by_package(tmp_path, monkeypatch):
    root = tmp_path / "root"
    monkeypatch.setattr(packages, "ROOT", root)
    part = root / "store/libraries"
    files = ["lib/libpng.so.16", "lib/libpng.a"]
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

    wheel = archive.Wheel(write_wheel(tmp_path, {"p/libq.so": ""}), tmp_path / "tree")
    bundled = {"p.libs/libpng-1.so.16": part / files[0], "p.libs/libown-1.so": part / "libown.so"}
    assert provenance.add_records(wheel, "p_cu13", bundled, {part / files[1]}) == ["libown.so"]
    assert (wheel.tree / "p-1.0.dist-info/licenses/bundled/libpng/LICENSE").read_text() == "terms"
    sbom = json.loads((wheel.tree / SBOM).read_text())
    assert sbom["metadata"]["component"]["purl"] == "pkg:pypi/p-cu13@1.0"
    uses = {each["name"]: [use["value"] for use in each["properties"]] for each in sbom["components"]}
    assert uses == {"libown.so": ["p.libs/libown-1.so"], "libpng": ["p.libs/libpng-1.so.16", "libpng.a"]}
