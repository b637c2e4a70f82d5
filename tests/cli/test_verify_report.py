"""How findings are grouped, waived and documented."""

import json
import re

import pytest
from support import ROOT, tebuild
from support.built_release import build_all, edit_manifest, sha256, write_project
from support.wheels import ARCH, NATIVE, RULES, calls, findings_of, library, rules_of, write_wheel


@pytest.fixture
def faulty(tmp_path):
    """A new error, and a warning of a rule that also has errors."""
    binary = library(calls("forward"), "-Wl,-rpath,/usr/local/cuda/lib64")
    return write_wheel(tmp_path, {"p/_c.so": binary}, tags=NATIVE)


def release_file(folder, wheel="", top=""):
    path = folder / "tebuild.yaml"
    path.write_text(
        f"matrix: {{python: [3.12], arch: [{ARCH}]}}\nwheels: {{p: {{package: p, {wheel}}}}}\n{top}"
    )
    return path


def test_repeats_are_one_finding(tmp_path):
    binary = library(calls(*(f"missing{n}" for n in range(200))), "-Wl,-rpath,/build/a:/build/b")
    wheel = write_wheel(tmp_path, {f"p/lib{n}.so": binary for n in range(50)}, tags=NATIVE)
    rpath, symbols = findings_of(wheel)
    assert re.search(r'\(also "/build/b"; also in p/lib1.so, .* and \d+ more\)$', rpath["message"])
    assert symbols["rule"] == "undefined-symbol"
    assert len(tebuild("verify", wheel, code=1).stdout) < 1500


def test_a_waived_rule_is_named_and_does_not_count(faulty):
    assert rules_of(faulty) == ["warning rpath", "error undefined-symbol"]
    waivers = ("--waive", "undefined-symbol", "--waive", "rpath", "--strict")
    result = tebuild("verify", faulty, *waivers)
    assert "note: waived: p/_c.so needs forward" in result.stdout
    assert result.stderr.endswith("passed (waived: rpath, undefined-symbol)\n")
    report = json.loads(tebuild("verify", faulty, *waivers, "--json").stdout)
    assert report["findings"] == []
    assert [finding["rule"] for finding in report["waived"]] == ["rpath", "undefined-symbol"]


@pytest.mark.parametrize(
    "place",
    [
        {"top": "waive: [undefined-symbol]"},
        {"wheel": "waive: [undefined-symbol]"},
        {"wheel": "overrides: [{when: {python: 3.12}, waive: undefined-symbol}]"},
        {"wheel": "test: {optional: ['p/_c*']}"},
    ],
)
def test_the_release_file_waives(tmp_path, faulty, place):
    assert rules_of(faulty, "--file", release_file(tmp_path, **place)) == ["warning rpath"]


def test_an_error_that_the_release_had_cannot_be_waived(tmp_path):
    wheel = write_wheel(
        tmp_path, {"p/_c.so": library("", "-Wl,-rpath,/build", needs=("libq.so",))}, tags=NATIVE
    )
    assert rules_of(wheel, "--waive", "rpath") == ["error rpath"]
    assert "cannot be waived" in tebuild("verify", wheel, "--waive", "record-hash", code=2).stderr
    assert 'did you mean "debug-data"' in tebuild("verify", wheel, "--waive", "debug-dta", code=2).stderr
    file = release_file(tmp_path, "waive: [machine]")
    assert "cannot be waived" in tebuild("validate", file, code=1).stdout
    tebuild("wheel", release_file(tmp_path), "--dry-run", "--waive", "machine", code=2)


def test_index_honours_a_waiver(tmp_path):
    project = write_project(tmp_path / "project")
    manifest = build_all(project)["meta"]
    wheel = write_wheel(manifest.parent, name="demo", version="1.2.0", requires=["torch>=2.9.*"])
    edit_manifest(manifest, sha256=sha256(wheel), size=wheel.stat().st_size)
    command = ("index", "--out", tmp_path / "site")
    assert "[bad-requirement]" in tebuild(*command, cwd=project, code=1).stderr
    write_project(project, more="waive: [bad-requirement]\n")
    assert "waived: " in tebuild(*command, cwd=project).stderr


def test_every_rule_has_an_example_and_a_fix_in_the_manual():
    lines = (ROOT / "docs/checks.md").read_text().partition("\n## Rules\n")[2].splitlines()
    rows = {cells[0]: cells[1:] for line in lines if (cells := line.strip("| ").split(" | "))}
    for name, rule in RULES.items():
        severity, waivable, example, fix = rows[f"`{name}`"]
        assert severity.lower().startswith(rule["severity"]), name
        assert waivable == {"all": "Yes", "warnings": "Warnings", "nothing": "No"}[rule["waive"]], name
        assert example and fix, name


def test_the_table_has_each_rule_once_and_every_warning_can_be_waived():
    rules = json.loads((ROOT / "data/wheel-rules.json").read_text())["rules"]
    assert len(rules) == len(RULES)
    assert [rule for rule in rules if rule["severity"] == "warning" and rule["waive"] != "all"] == []
