"""Seeded random matrices, against a naive model of GitHub's rules."""

import itertools
import json
import random
import re

import pytest
from support import ROOT, tebuild
from support.release_files import rows, tuples, write

VALUES = {
    "python": ["3.9", "3.10", "3.13", "3.13t"],
    "cuda": ["cpu", "12.9", "12.9.1", "13.0"],
    "arch": ["x86_64", "aarch64"],
    "flavor": ["1.1", "1.10", "a", "a-b"],
    "host": [{"os": "a", "cpus": "2"}, {"os": "a", "cpus": "4"}, {"os": "b"}, {"os": "a"}],
    "debug": [True, False],
}


def is_part(wanted, value):
    if isinstance(wanted, dict):
        return all(key in value and is_part(part, value[key]) for key, part in wanted.items())
    return wanted == value


def github_rows(axes, excludes, includes):
    product = [dict(zip(axes, values)) for values in itertools.product(*axes.values())] if axes else []
    kept = [row for row in product if not any(is_part(entry, row) for entry in excludes)]
    appended = []
    for entry in includes:
        matched = [row for row in kept if is_part({k: v for k, v in entry.items() if k in axes}, row)]
        for row in matched:
            row.update({k: v for k, v in entry.items() if k not in axes})
        if not matched:
            appended.append(entry)
    return kept + appended


def without_repeats(found):
    return [row for i, row in enumerate(found) if row not in found[:i]]


def random_entries(rng, keys):
    return [
        {key: rng.choice(VALUES[key]) for key in rng.sample(keys, rng.randint(1, min(3, len(keys))))}
        for _ in range(rng.randint(0, 4) if keys else 0)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_the_expander_agrees_with_the_model(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(30):
        keys = rng.sample(list(VALUES), rng.randint(0, 4))
        axes = {key: rng.choices(VALUES[key], k=rng.randint(1, 3)) for key in keys}
        excludes, includes = random_entries(rng, keys), random_entries(rng, list(VALUES))
        appended = random_entries(rng, list(VALUES))
        text = {"matrix": {**axes, "exclude": excludes, "include": includes}, "tuples": appended}
        expected = without_repeats(github_rows(axes, excludes, includes) + appended)
        assert tuples(tmp_path, text, "--allow-empty") == expected, text


@pytest.mark.parametrize("seed", range(3))
def test_ids_are_unique_artifact_names_that_depend_on_the_rows_values_alone(tmp_path, seed):
    rng = random.Random(seed)
    pieces = ["a", "A", "1", "-", "_", ".", "/", ":", " ", "é", "\n", "py", "x" * 70]
    entries = [
        {
            key: "".join(rng.choices(pieces, k=rng.randint(0, 3)))
            for key in rng.sample(["a", "a1", "a-b", "b", "py", "cu"], rng.randint(1, 3))
        }
        for _ in range(2000)
    ]
    entries += [{"python": "3.12"}, {"py": "3.12"}, {"cuda": "13"}, {"cu": "13"}]
    ids = [row["id"] for row in rows(tmp_path, {"tuples": entries})]
    assert len({one.lower() for one in ids}) == len({frozenset(entry.items()) for entry in entries})
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,150}", one) for one in ids)
    turned = [dict(reversed(entry.items())) for entry in reversed(entries[:500])]
    assert {row["id"] for row in rows(tmp_path, {"tuples": turned})} <= set(ids)


def test_a_damaged_file_gets_findings_and_never_a_crash(tmp_path):
    rng = random.Random(0)
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "release-file.md").read_text(), re.DOTALL)
    scraps = [
        "",
        "~",
        "[]",
        "{}",
        "[[a]]",
        "{a: b}",
        "none",
        "published",
        "$all",
        "*",
        '""',
        '"{sm|x}"',
        "9" * 30,
    ]
    files = []
    for number in range(600):
        words = re.split(r"([\w.$]+|\[.*?\]|\{.*?\})", rng.choice(examples))
        for _ in range(rng.randint(1, 3)):
            words[rng.randrange(1, len(words), 2)] = rng.choice(rng.choice([scraps, words[1::2]]))
        files.append(write(tmp_path, "".join(words), f"{number}.yaml"))
    report = json.loads(tebuild("validate", "--format", "json", *files, code=1).stdout)
    assert all(found["line"] > 0 and found["fix"] for found in report["findings"])
    assert len({found["rule"] for found in report["findings"]}) > 12
