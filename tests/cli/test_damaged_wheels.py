"""Bad input gets a clear finding from tag, inspect and verify alike, and nothing is written."""

import struct
import zipfile

import pytest
from support import tebuild
from support.wheels import ARCH, NATIVE, findings_of, gpu_library, library, only_finding, tamper, write_wheel

FILES = {"p/a.py": "".join(f"x{n} = {n * n}\n" for n in range(500))}
ENTRY, END = b"PK\1\2", b"PK\5\6"


def refused_by_all(wheel, rule, words):
    before = list(wheel.parent.iterdir())
    for command in ["tag", "--platform-tag", f"manylinux_2_39_{ARCH}"], ["inspect"], ["verify"]:
        result = tebuild(*command, wheel, code=1)
        assert f"[{rule}]" in result.stdout + result.stderr
        assert words in result.stdout + result.stderr
    assert list(wheel.parent.iterdir()) == before


def patched(data, signature, offset, layout, *values):
    """Overwrites fields at an offset from the first record with this signature."""
    data = bytearray(data)
    struct.pack_into(layout, data, data.index(signature) + offset, *values)
    return bytes(data)


def with_size(data, size):
    return patched(patched(data, ENTRY, 24, "<I", size), b"PK\3\4", 22, "<I", size)


def with_zip64_count(data, count):
    end = data.index(END)
    size, offset = struct.unpack_from("<II", data, end + 12)
    record = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, count, count, size, offset)
    return data[:end] + record + struct.pack("<4sIQI", b"PK\6\7", 0, end, 1) + data[end:]


@pytest.mark.parametrize(
    ("damage", "rule", "words"),
    [
        (lambda data: b"", "bad-zip", "not a zip archive"),
        (lambda data: b"<html>Not Found</html>", "bad-zip", "not a zip archive"),
        (lambda data: data[:-30], "bad-zip", "truncated"),
        (lambda data: data + b"more", "bad-zip", "appended"),
        (lambda data: b"#!/bin/sh\n" + data, "bad-zip", "not where the end record says"),
        (lambda data: patched(data, END, 8, "<HH", 3, 3), "bad-zip", "more members"),
        (lambda data: patched(data, ENTRY, 8, "<H", 1), "bad-zip", "p/a.py is encrypted"),
        (lambda data: patched(data, ENTRY, 20, "<I", len(data) // 2 + 900), "bad-zip", "p/a.py overlaps"),
        (lambda data: data.replace(b"p/a.py", b"p/b.py", 1), "bad-zip", "p/a.py: its zip header disagrees"),
        (lambda data: with_size(data, 10), "bad-zip", "p/a.py: it does not unpack to the 10 bytes"),
        (lambda data: with_size(data, 10**6), "bad-zip", "p/a.py: it does not unpack to the 1000000 bytes"),
        (
            lambda data: patched(data, b"p/a.py", 6, "<B", 7),
            "bad-zip",
            "p/a.py: its compressed bytes are damaged",
        ),
        (lambda data: with_zip64_count(data, 2**40), "limit", "the limit is 500000"),
    ],
)
def test_a_damaged_archive(tmp_path, damage, rule, words):
    wheel = write_wheel(tmp_path, FILES, tags=NATIVE)
    wheel.write_bytes(damage(wheel.read_bytes()))
    refused_by_all(wheel, rule, words)


def test_a_changed_byte_in_a_stored_member(tmp_path):
    wheel = write_wheel(tmp_path, FILES, method=zipfile.ZIP_STORED)
    wheel.write_bytes(wheel.read_bytes().replace(b"x7 = 49", b"x7 = 48"))
    assert only_finding(wheel).startswith("error bad-zip: p/a.py: its CRC is ")


def test_an_archive_that_would_unpack_to_too_much(tmp_path):
    wheel = write_wheel(tmp_path, FILES)
    with zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("p/huge", "")
        archive.filelist[-1].file_size = 2**64 - 1
    refused_by_all(wheel, "limit", "with p/huge it unpacks to more than the limit of 64 GiB")


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        ("p/a.py", "duplicate-member"),
        ("p/a.py/b", "duplicate-member"),
        ("../evil.py", "unsafe-path"),
        ("p/../../evil.py", "unsafe-path"),
        ("/etc/evil", "unsafe-path"),
        ("..\\evil.py", "unsafe-path"),
        ("C:/evil.py", "unsafe-path"),
        ("p/./a.py", "unsafe-path"),
        ("p//a.py", "unsafe-path"),
        ("q-1.0.dist-info/METADATA", "dist-info"),
    ],
)
def test_a_bad_member_path(tmp_path, path, rule):
    wheel = tamper(write_wheel(tmp_path, FILES, tags=NATIVE), lambda _: [(path, "")])
    refused_by_all(
        wheel, rule, {"duplicate-member": "p/a.py is ", "dist-info": "q-1.0"}.get(rule, "not a plain path")
    )


def test_a_zip_that_is_no_wheel(tmp_path):
    wheel = tamper(write_wheel(tmp_path), lambda members: members.clear() or [("a.txt", "")])
    refused_by_all(wheel, "dist-info", "no .dist-info folder")


def test_a_file_that_is_not_there(tmp_path):
    for command in "tag", "inspect", "verify":
        assert "No such file" in tebuild(command, tmp_path / "p-1.0-py3-none-any.whl", code=1).stderr


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (lambda elf: elf[:20], "bad-elf"),
        (lambda elf: elf[: len(elf) // 2], "bad-elf"),
        (lambda elf: patched(elf, b"\x7fELF", 40, "<Q", 2**64 - 8), "bad-elf"),
        (lambda elf: b"!<arch>\n" + elf, "bad-elf"),
        (lambda elf: patched(elf, b"\x50\xed\x55\xba", 8, "<Q", 2**64 - 8), "bad-fatbin"),
        (lambda elf: patched(elf, b"\x50\xed\x55\xba", 20, "<IQ", 0, 0), "bad-fatbin"),
        (lambda elf: patched(elf, b"\x50\xed\x55\xba", 0, "<I", 1), "bad-fatbin"),
    ],
)
def test_a_damaged_binary(tmp_path, damage, rule):
    wheel = write_wheel(tmp_path, {"p/libp.so": damage(gpu_library("sm_100"))}, tags=NATIVE)
    refused_by_all(wheel, rule, "p/libp.so is damaged: ")
    assert findings_of(wheel, "--sm", "100", severity="unverified")[0]["rule"] == "sm-missing"


def test_what_cannot_be_read_is_unverified_and_never_passed(tmp_path):
    without_sections = patched(library(), b"\x7fELF", 40, "<Q", 0)
    wheel = write_wheel(tmp_path, {"p/libp.so": without_sections}, tags=NATIVE)
    assert only_finding(wheel).startswith("unverified unreadable: p/libp.so has no table of sections")
    assert "passed" not in tebuild("verify", wheel).stderr.rpartition(".whl")[2]

    wheel = write_wheel(tmp_path, FILES)
    with zipfile.ZipFile(wheel, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("p/b.py", "")
    assert "p/b.py is packed with zip method 12" in findings_of(wheel, severity="unverified")[0]["message"]
