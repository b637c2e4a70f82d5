import os
import re
import resource
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from support import TEBUILD, tebuild
from support.wheels import (
    ARCH,
    NATIVE,
    NEEDS_GLIBC_2_34,
    OTHER_ARCH,
    Repeated,
    findings_of,
    installers_accept,
    library,
    members_of,
    renamed,
    tamper,
    write_wheel,
)

FILES = {
    "p/__init__.py": "x = 1\n",
    "p/empty": "",
    'p/a,"b" é.txt': "awkward",
    "p-1.0.data/scripts/run.sh": "#!/bin/sh\n",
}


def tag(wheel, *args, env=None):
    return Path(tebuild("tag", wheel, *args, env=env).stdout.removesuffix("\n"))


def refusal(wheel, *args, code=1):
    before = sorted(wheel.parent.rglob("*"))
    result = tebuild("tag", wheel, *args, code=code)
    assert result.stdout == ""
    assert sorted(wheel.parent.rglob("*")) == before
    return result.stderr


def packed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {
            Path(i.filename).name: (i.compress_type, i.compress_size, i.CRC, i.external_attr, i.date_time)
            for i in archive.infolist()
            if ".dist-info" not in i.filename
        }


def test_every_part_of_the_name_changes_and_all_stays_in_agreement(tmp_path):
    wheel = write_wheel(tmp_path, {**FILES, "p/libp.so": library()}, tags=NATIVE)
    before = wheel.read_bytes()
    new = tag(
        wheel,
        *(
            "--name",
            "P.Core",
            "--local-version",
            "Nightly-01",
            "--build-tag",
            "2x",
            "--out",
            tmp_path / "a" / "b",
        ),
        *("--python-tag", "py3.py2", "--abi-tag", "none", "--platform-tag", f"manylinux_2_28_{ARCH}"),
    )
    assert new == tmp_path / "a" / "b" / f"p_core-1.0+nightly.1-2x-py2.py3-none-manylinux_2_28_{ARCH}.whl"
    assert wheel.read_bytes() == before
    members = members_of(new)
    assert "p_core-1.0+nightly.1.data/scripts/run.sh" in members
    assert members["p_core-1.0+nightly.1.dist-info/METADATA"] == (
        b"Metadata-Version: 2.1\nName: P.Core\nVersion: 1.0+nightly.1\n\nVersion: of the body\n"
    )
    assert (
        members["p_core-1.0+nightly.1.dist-info/WHEEL"]
        .decode()
        .endswith(f"Tag: py2-none-manylinux_2_28_{ARCH}\nTag: py3-none-manylinux_2_28_{ARCH}\nBuild: 2x\n\n")
    )
    assert findings_of(new) == []
    for installed in installers_accept(new, tmp_path):
        assert (installed / "p" / 'a,"b" é.txt').read_text() == "awkward"

    back = tag(new, "--local-version", "", "--build-tag", "", "--name", "p")
    assert back.name == f"p-1.0-py2.py3-none-manylinux_2_28_{ARCH}.whl"
    assert findings_of(back) == []


def test_a_new_name_reaches_the_projects_requirements_on_itself_and_nothing_else(tmp_path):
    def headers(own, version):
        return [
            "Summary: Größe p[a]",
            "License: first\n        Requires-Dist: p",
            "Requires-Dist: p-other",
            "Provides-Extra: a",
            "requires-dist:  pp ;  extra == 'a'",
            "Provides-Extra: all",
            f"Requires-Dist: {own}[a]; extra == 'all'",
            f"Requires-Dist: {own} (=={version}); extra == 'all'",
            "Dynamic: summary",
        ]

    files = {
        "p/__init__.py": "",
        "models.data/data/a": "",
        "p-1.0+a.dist-info/entry_points.txt": "[p]\np = p:p",
    }
    wheel = write_wheel(tmp_path, files, version="1.0+a", headers=headers("P", "1.0+a"))
    new = tag(wheel, "--name", "p_x", "--local-version", "b")
    expected = {name.replace("p-1.0+a", "p_x-1.0+b"): text for name, text in files.items()}
    expected = members_of(
        write_wheel(tmp_path / "x", expected, "p_x", "1.0+b", headers=headers("p_x", "1.0+b"))
    )
    record = "p_x-1.0+b.dist-info/RECORD"
    expected[record] = expected[record].replace(b"\r", b"")
    assert list(members_of(new).items()) == list(expected.items())
    assert members_of(tag(wheel, "--build-tag", "1")).items() >= {
        (name, text) for name, text in members_of(wheel).items() if not name.endswith(("WHEEL", "RECORD"))
    }


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_untouched_members_keep_their_packed_bytes_modes_and_times(tmp_path, method):
    wheel = write_wheel(tmp_path, FILES)
    contents = members_of(wheel)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("p/", "")
        for number, (name, data) in enumerate(contents.items()):
            info = zipfile.ZipInfo(name, (2020, 2, 29, 1, 2, 2 * number))
            info.external_attr = (0o100600 + number) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED if ".dist-info" in name else method, 1)
    new = tag(wheel, "--local-version", "x")
    assert packed(new) == packed(wheel)
    assert members_of(new)["p/__init__.py"] == b"x = 1\n"


def test_the_same_input_gives_the_same_bytes(tmp_path):
    wheel = write_wheel(tmp_path, FILES)

    def output(**env):
        return tag(wheel, "--build-tag", "1", env=env).read_bytes()

    assert output(TZ="UTC") == output(TZ="NZST-12") != output(SOURCE_DATE_EPOCH=1700000000)
    for epoch, expected in (1700000000, (2023, 11, 14, 22, 13, 20)), (0, (1980, 1, 1, 0, 0, 0)):
        new = tag(wheel, "--build-tag", "1", env={"SOURCE_DATE_EPOCH": epoch, "TZ": "EST5EDT"})
        assert {info.date_time for info in zipfile.ZipFile(new).infolist()} == {expected}
    assert (
        "SOURCE_DATE_EPOCH"
        in tebuild("tag", wheel, "--build-tag", "2", env={"SOURCE_DATE_EPOCH": "x"}, code=2).stderr
    )


def test_a_time_that_the_local_clock_skips_is_kept(tmp_path):
    skipped = 1710037800  # 02:30 on 10 March 2024, which New York did not have
    new = tag(
        write_wheel(tmp_path, FILES),
        "--build-tag",
        "1",
        env={"SOURCE_DATE_EPOCH": skipped, "TZ": "EST5EDT,M3.2.0,M11.1.0"},
    )
    assert zipfile.ZipFile(new).infolist()[0].date_time == (2024, 3, 10, 2, 30, 0)


def test_more_members_than_plain_zip_can_count(tmp_path):
    new = tag(
        write_wheel(tmp_path, {f"p/{n}": "" for n in range(65536)}, method=zipfile.ZIP_STORED),
        "--build-tag",
        "1",
    )
    assert len(zipfile.ZipFile(new).namelist()) == 65539
    assert findings_of(new) == []


def test_auto_picks_the_oldest_manylinux_that_the_binaries_allow(tmp_path):
    def auto(binary, *args):
        wheel = write_wheel(tmp_path, {"p/libp.so": binary}, tags=NATIVE)
        return tag(wheel, "--platform-tag", "auto", *args).stem.split("-")[-1]

    assert auto(library(arch="x86_64")) == "manylinux_2_5_x86_64"
    assert auto(library(arch="aarch64")) == "manylinux_2_17_aarch64"
    assert auto(library(), "--oldest-manylinux", "2_28") == f"manylinux_2_28_{ARCH}"
    assert auto(library(NEEDS_GLIBC_2_34), "--oldest-manylinux", "2.28") == f"manylinux_2_34_{ARCH}"
    assert auto(library(needs=("libmvec.so.1",))) == f"manylinux_2_24_{ARCH}"
    assert "no Linux binaries" in refusal(write_wheel(tmp_path, FILES), "--platform-tag", "auto")


def test_a_tag_above_the_symbols_is_refused_with_member_and_symbol(tmp_path):
    wheel = write_wheel(tmp_path, {"p/libp.so": library(NEEDS_GLIBC_2_34)}, tags=NATIVE)
    change = ["--platform-tag", f"manylinux_2_28_{ARCH}"]
    assert "p/libp.so needs dlopen@GLIBC_2.34" in refusal(wheel, *change)
    forced = tebuild("tag", wheel, *change, "--force")
    assert "dlopen@GLIBC_2.34" in forced.stderr
    assert [finding["rule"] for finding in findings_of(forced.stdout.strip())] == ["symbol-version"]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (["--platform-tag", f"linux_{OTHER_ARCH}"], "machine"),
        (["--platform-tag", "any"], "machine"),
        (["--platform-tag", "auto"], "external-library"),
        (["--platform-tag", f"musllinux_1_2_{ARCH}"], "symbol-version"),
        (["--python-tag", "py3", "--abi-tag", "none"], "extension-suffix"),
        (["--abi-tag", "abi3"], "extension-suffix"),
        (["--name", "p_cu13"], "cuda-major"),
        (["--local-version", "cu130"], "cuda-major"),
    ],
)
def test_a_promise_that_the_binaries_contradict_is_refused(tmp_path, change, rule):
    binary = library(NEEDS_GLIBC_2_34, needs=("libcudart.so.12", "libother.so.1"))
    wheel = write_wheel(tmp_path, {f"p/_c.cpython-312-{ARCH}-linux-gnu.so": binary}, tags=NATIVE)
    assert f"[{rule}]" in refusal(wheel, *change)


def test_binaries_are_read_only_for_a_new_promise(tmp_path):
    wheel = write_wheel(tmp_path, {"p/libp.so": library()[:500]}, tags=f"cp312-cp312-manylinux_2_28_{ARCH}")
    tag(wheel, "--python-tag", "py3", "--abi-tag", "none", "--name", "q", "--local-version", "x")
    tag(wheel, "--platform-tag", f"manylinux_2_34_{ARCH}.linux_{ARCH}")
    assert "[bad-elf]" in refusal(wheel, "--platform-tag", f"manylinux2014_{ARCH}")


def test_the_input_is_never_replaced(tmp_path):
    wheel = write_wheel(tmp_path, FILES)
    before = wheel.read_bytes()
    assert tag(wheel) == wheel
    assert members_of(tag(wheel, "--out", tmp_path / "copy"))["p/empty"] == b""
    wheel = renamed(wheel, "p-1.0+x-py3-none-any.whl")
    assert "--out" in refusal(wheel, "--local-version", "x", code=2)
    assert wheel.read_bytes() == before


def test_an_asset_with_two_plus_signs_gets_its_installable_name(tmp_path):
    asset = renamed(write_wheel(tmp_path, FILES), "p-1.0+cu13torch2.11.0+cu130cxx11abiTRUE-py3-none-any.whl")
    assert tag(asset).name == "p-1.0-py3-none-any.whl"


def test_tampering_is_not_laundered(tmp_path):
    def change_metadata(members):
        members["p-1.0.dist-info/METADATA"] += b"!"

    assert "[record-hash]" in refusal(
        tamper(write_wheel(tmp_path, FILES), change_metadata), "--build-tag", "1"
    )
    wheel = tamper(
        write_wheel(tmp_path, FILES), lambda members: members.update({"p/__init__.py": b"x = 2\n"})
    )
    assert [finding["rule"] for finding in findings_of(tag(wheel, "--build-tag", "1"))] == ["record-hash"]


def test_a_signature_of_the_old_record_is_left_out(tmp_path):
    wheel = tamper(write_wheel(tmp_path, FILES), lambda _: [("p-1.0.dist-info/RECORD.jws", "{}")])
    assert findings_of(wheel) == []
    assert not any(name.endswith(".jws") for name in members_of(tag(wheel, "--build-tag", "1")))


@pytest.mark.parametrize(
    "change",
    [
        ["--name", "../p"],
        ["--name", "p\nRequires-Dist: q"],
        ["--local-version", "cu13+cu130"],
        ["--local-version", "a..b"],
        ["--build-tag", "x1"],
        ["--python-tag", "cp313t"],
        ["--abi-tag", "a-b"],
        ["--platform-tag", "linux/x86_64"],
    ],
)
def test_a_malformed_value_is_wrong_usage(tmp_path, change):
    assert re.search(r"is not a valid .*\n  fix: ", refusal(write_wheel(tmp_path, FILES), *change, code=2))


def test_a_write_that_fails_half_way_leaves_nothing(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19))

    wheel = write_wheel(tmp_path, {"p/data": os.urandom(2**20)})
    argv = [TEBUILD, "tag", wheel, "--build-tag", "1"]
    result = subprocess.run(argv, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert result.returncode == 3, result.stderr
    assert "cannot write" in result.stderr
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize("command", [["tag", "--build-tag", "1"], ["verify"]])
def test_an_interrupt_leaves_nothing(tmp_path, command):
    wheel = write_wheel(tmp_path, {"p/data": Repeated(bytes(2**20), 256)}, method=zipfile.ZIP_STORED)
    process = subprocess.Popen([TEBUILD, *command, wheel])
    # It runs in short steps, so that the signal arrives while the wheel is open.
    while True:
        process.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        if wheel in [link.resolve() for link in Path(f"/proc/{process.pid}/fd").iterdir()]:
            break
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0005)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 130
    assert list(tmp_path.iterdir()) == [wheel]
    wheel.unlink()
