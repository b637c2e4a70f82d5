"""Requirements and markers are read as `packaging`, and so pip, reads them."""

import json
import random

import pytest
from packaging.requirements import InvalidRequirement, Requirement
from support import tebuild
from support.release_files import findings, only_finding, write
from support.wheels import write_wheel

NAMES = ["a", "A.b-c_d", "numpy", "a1", "-a", "a-", "a b", "./a"]
EXTRAS = ["", "", "", "[x]", "[x, y.z]", "[]", "[x y]", "[x,]", "[x", " [ x ] "]
OPERATORS = ["==", "==", ">=", ">=", "<", "!=", "~=", "<=", ">", "===", "=", "=>"]
VERSIONS = [
    "1",
    "1.0",
    "2.9.1",
    "2.9.*",
    "1.0rc1",
    "1!2",
    "1.0+cpu",
    "1.0.post1.dev2",
    "v1.2",
    "1.0a1.*",
    "banana",
    "1 .0",
]
COMPARISONS = [
    'platform_machine == "x86_64"',
    "platform_machine != 'x86_64'",
    "'aarch64' == platform_machine",
    'platform_machine in "aarch64 arm64"',
    'platform_machine not  in"aarch64"',
    'sys_platform=="win32"',
    'os.name == "posix"',
    'platform_system != "Darwin"',
]
OTHER_COMPARISONS = [
    'python_version < "3.12"',
    'extra == "x"',
    "python_version < 3.12",
    'machine == "a"',
    'os_name = "a"',
    'os_name == "a',
    'os_name notin "a"',
    "os_name",
]


def random_marker(rng, comparisons, depth=0):
    if depth == 2 or rng.random() < 0.5:
        return rng.choice(comparisons)
    text = f" {rng.choice(['and', 'or'])} ".join(random_marker(rng, comparisons, depth + 1) for _ in range(2))
    return f"({text})" if rng.random() < 0.5 else text


def random_requirement(rng):
    def blank():
        return rng.choice(["", "", " "])

    clauses = [
        rng.choice(OPERATORS) + blank() + rng.choice(VERSIONS) for _ in range(rng.choice([0, 1, 1, 2]))
    ]
    limits = ("," + blank()).join(clauses) + rng.choice(["", "", "", "", ","])
    limits = rng.choice([limits] * 6 + [f"({limits})", f"({limits}", "@ file:///a;b.whl", "@"])
    marker = rng.choice(["", "", ";", " ; ", " ; "])
    if marker:
        marker += random_marker(rng, COMPARISONS * 2 + OTHER_COMPARISONS) + rng.choice(
            [""] * 8 + [")", " and"]
        )
    return rng.choice(NAMES[:4] * 3 + NAMES) + rng.choice(EXTRAS) + blank() + limits + marker


def pip_takes(text):
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True


def entries_with_findings(folder, key, entries, rule):
    lines = "".join(f"      - {json.dumps(entry)}\n" for entry in entries)
    text = f"matrix: {{python: 3.12, arch: aarch64}}\nwheels:\n  ext:\n    {key}:\n{lines}"
    return {entries[found["line"] - 5] for found in findings(folder, text) if found["rule"] == rule}


@pytest.mark.parametrize("seed", range(3))
def test_what_is_a_requirement(tmp_path, seed):
    rng = random.Random(seed)
    entries = sorted({random_requirement(rng) for _ in range(1500)})
    refused = {entry for entry in entries if not pip_takes(entry)}
    assert 200 < len(refused) < len(entries) - 200
    assert entries_with_findings(tmp_path, "requires", entries, "cannot-build") ^ refused == set()


def test_which_markers_leave_a_platform_out(tmp_path):
    rng = random.Random(0)
    entries = [f"p{number:03} ; {random_marker(rng, COMPARISONS)}" for number in range(300)]
    platform = {
        "platform_machine": "aarch64",
        "sys_platform": "linux",
        "os_name": "posix",
        "platform_system": "Linux",
    }
    skipped = {entry for entry in entries if not Requirement(entry).marker.evaluate(platform)}
    assert 50 < len(skipped) < 250
    assert entries_with_findings(tmp_path, "build_requires", entries, "marker-excludes-row") == skipped


@pytest.mark.parametrize("text", ["numpy>=banana", "numpy; python_version < 3.12"])
def test_every_key_and_a_wheels_metadata_have_the_one_reading(tmp_path, text):
    (tmp_path / "setup.py").touch()
    for recipe in ({"requires": [text]}, {"build_requires": [text]}, {"test": {"requires": [text]}}):
        recipe["test"] = {"imports": ["m"], **recipe.get("test", {})}
        file = {"matrix": {"python": "3.12"}, "wheels": {"ext": recipe}}
        assert "is not a valid requirement" in only_finding(tmp_path, file)["message"]
        assert (
            "is not a valid requirement"
            in tebuild("wheel", "--dry-run", write(tmp_path, file), code=1).stderr
        )
    verified = tebuild("verify", write_wheel(tmp_path, {"p/a.py": ""}, requires=[text]), code=1)
    assert "[bad-requirement]" in verified.stdout + verified.stderr
