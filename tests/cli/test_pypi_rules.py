"""`verify --pypi`: what PyPI would refuse of a wheel's or an sdist's metadata."""

import io
import tarfile

import pytest
from support import tebuild
from support.wheels import findings_of, write_wheel

REFUSED = {
    "Classifier: Programming Language :: Pyhton": 'did you mean "Programming Language :: Python"',
    "Classifier: Natural Language :: Ukranian": "Ukrainian",
    "Summary: " + "é" * 513: "513 characters",
    "Summary: one\n two": "several lines",
    "Project-URL: " + "x" * 33 + ", https://example.org": "up to 32 characters",
    "Project-URL: Source, example.org": "http or https",
    "Home-page: example.org": "https://",
    "Author-email: The Team": "email address",
    "Requires-Python: 3.10": ">=3.10",
    "Provides-Dist: x @ https://example.org/x.whl": "a URL",
    "Description-Content-Type: text/html": "text/markdown",
    "\nA `broken link <": "does not render",
}
ACCEPTED = [
    "Classifier: Environment :: GPU :: NVIDIA CUDA :: 13",
    "Summary: " + "é" * 512,
    "Project-URL: Bug Tracker, https://example.org/a,b",
    "Home-page: UNKNOWN",
    'Author-email: "Team, The" <team@example.org>, other@example.org',
    "Maintainer-email: team@example.org, Other <other@example.org>",
    "Requires-Python: >=3.10, <4",
    "Description-Content-Type: text/markdown; charset=UTF-8; variant=GFM",
    "\nA `broken link <",
]


def write_sdist(folder, name="a_b-1.0.tar.gz", headers=(), files=(), top="a_b-1.0"):
    metadata = "\n".join(["Metadata-Version: 2.4", "Name: A.B", "Version: 1.0", *headers, ""]).encode()
    with tarfile.open(folder / name, "w:gz") as archive:
        for path in ("PKG-INFO", "pyproject.toml", *files):
            member = tarfile.TarInfo(f"{top}/{path}")
            member.size = len(metadata)
            archive.addfile(member, io.BytesIO(metadata))
    return folder / name


def said_of(*args):
    return [(each["rule"], f"{each['message']} {each['fix']}") for each in findings_of("--pypi", *args)]


@pytest.mark.parametrize("header", REFUSED, ids=lambda header: header.strip()[:40])
def test_a_field_that_pypi_refuses(tmp_path, header):
    for file in (write_wheel(tmp_path, headers=[header]), write_sdist(tmp_path, headers=[header])):
        ((rule, text),) = said_of(file)
        assert rule == "pypi-metadata" and REFUSED[header] in text


def test_the_sound_forms_of_those_fields_pass(tmp_path):
    assert said_of(write_wheel(tmp_path, headers=ACCEPTED), write_sdist(tmp_path, headers=ACCEPTED)) == []


@pytest.mark.parametrize("name", ["A.B-1.0.tar.gz", "a-b-1.0.tar.gz", "a_b-1.0.0.tar.gz"])
def test_an_sdist_must_have_its_normalised_name(tmp_path, name):
    ((rule, text),) = said_of(write_sdist(tmp_path, name))
    assert rule == "pypi-name" and "a_b-1.0.tar.gz" in text


def test_an_sdist_must_contain_its_licence_and_be_readable(tmp_path):
    headers = ["License-File: legal/LICENSE"]
    assert said_of(write_sdist(tmp_path, headers=headers, files=["legal/LICENSE"])) == []
    ((rule, text),) = said_of(write_sdist(tmp_path, headers=headers))
    assert rule == "pypi-metadata" and "legal/LICENSE" in text
    (tmp_path / "a_b-1.0.tar.gz").write_text("not an archive")
    assert [rule for rule, _ in said_of(tmp_path / "a_b-1.0.tar.gz")] == ["pypi-archive"]


def test_of_two_pkg_infos_only_the_last_counts(tmp_path):
    """scikit-build-core adds its own to the one of an unpacked sdist."""
    assert (
        said_of(
            write_sdist(tmp_path, headers=["\nText\n\n.. _link: https://example.org"], files=["PKG-INFO"])
        )
        == []
    )


def test_without_twine_a_readme_is_unverified(tmp_path):
    result = tebuild("verify", "--pypi", write_wheel(tmp_path), env={"PATH": "/nowhere"})
    assert "partly unverified" in result.stderr


def test_one_classifier_can_be_waived(tmp_path):
    release = (
        "matrix: {python: [3.12]}\nproject: {name: p}\nwheels: {ext: {package: e}}\ncompanions: {p: {}}\n"
    )
    (tmp_path / "tebuild.yaml").write_text(release + "waive: [{rule: pypi-metadata, match: 'Topic :: New'}]")
    wheel = write_wheel(tmp_path, headers=["Classifier: Topic :: New", "Classifier: Topic :: Wrong"])
    ((_, text),) = said_of(wheel, "--file", tmp_path / "tebuild.yaml")
    assert "Topic :: Wrong" in text
