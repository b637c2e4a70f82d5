"""Keeps the JSON Schema in step with the parser, which lists what it allows when given something else."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml
from support import ROOT, TEBUILD, tebuild
from support.release_files import findings, write

SCHEMA = json.loads(tebuild("validate", "--schema").stdout)
DEFINITIONS = SCHEMA["$defs"]
STRANGER = "qqqqqqqq"

PLACES = {
    "root": lambda it: it,
    "project": lambda it: {"project": it},
    "pypi": lambda it: {"pypi": it},
    "index": lambda it: {"index": it},
    "workflow": lambda it: {"workflow": it},
    "job": lambda it: {"workflow": {"jobs": {"j": {"uses": "./w.yml", **it}}}},
    "profile": lambda it: {"profiles": {"p": it}},
    "case": lambda it: {"derive": {"d": {"value": 1, **it}}},
    "wheel": lambda it: {"wheels": {"w": it}},
    "override": lambda it: {"wheels": {"w": {"overrides": [it]}}},
    "test": lambda it: {"wheels": {"w": {"test": it}}},
    "bundle": lambda it: {"wheels": {"w": {"bundle": it}}},
    "download": lambda it: {"wheels": {"w": {"downloads": [{"url": "http://a", "sha256": "a" * 64, **it}]}}},
    "downloader": lambda it: {"wheels": {"w": {"downloader": it}}},
    "companion": lambda it: {"companions": {"c": it}},
    "compatibility": lambda it: {"compatibility": it},
    "torch_series": lambda it: {"compatibility": {"torch": {"2.11": it}}},
    "gap": lambda it: {"compatibility": {"torch": {"2.11": {"except": [it]}}}},
    "toolkit": lambda it: {"compatibility": {"cuda": {"13.0": it}}},
}


def allowed_instead(folder, sections):
    document = {"matrix": {"cuda": "13.0"}, **sections}
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(document)
    (fix,) = [found["fix"] for found in findings(folder, document) if STRANGER in found["message"]]
    return set(re.split(", | and ", fix.split(" are ")[-1]))


def test_every_closed_mapping_of_the_schema_is_compared():
    closed = {name for name, part in DEFINITIONS.items() if part.get("additionalProperties") is False}
    assert closed | {"root"} == set(PLACES)


@pytest.mark.parametrize("name", PLACES)
def test_the_keys_agree(tmp_path, name):
    described = DEFINITIONS.get(name, SCHEMA)["properties"]
    assert allowed_instead(tmp_path, PLACES[name]({STRANGER: 1})) == set(described)


@pytest.mark.parametrize(
    "sections, described",
    [
        ({"wheels": {"w": {"kind": STRANGER}}}, DEFINITIONS["wheel"]["properties"]["kind"]),
        ({"companions": {"c": {"kind": STRANGER}}}, DEFINITIONS["companion"]["properties"]["kind"]),
        ({"waive": STRANGER}, DEFINITIONS["file_rule"]),
    ],
)
def test_the_choices_agree(tmp_path, sections, described):
    assert allowed_instead(tmp_path, sections) == set(described["enum"])


VALUES = [
    None,
    True,
    "maybe",
    "Yes",
    0,
    7,
    999,
    "auto",
    "3.12",
    "13.2",
    "2_28",
    "100MiB",
    "a/b",
    "../up",
    "a=b",
]
VALUES += ["github", "npm", "JAX", "cross", "pip", "size", "linux", "rpath", "python"]
SHAPES = [lambda it: it, lambda it: [it], lambda it: [[it]], lambda it: {"A": it}, lambda it: {str(it): "x"}]
# A schema cannot judge these: the values of a row, the grammar of a requirement, or what a list means.
BEYOND_A_SCHEMA = {"kind", "needs", "when", "overrides", "test", "before_build", "after_build", "command"}
BEYOND_A_SCHEMA.add("runners")


def places_of_settings():
    for place in ("wheel", "test", "pypi", "index", "workflow"):
        for key, described in DEFINITIONS[place]["properties"].items():
            is_typed = described.get("$ref", "").endswith(("boolean", "size"))
            if (place in ("wheel", "test") or is_typed) and key not in BEYOND_A_SCHEMA | {"deploy_index"}:
                yield place, key


@pytest.mark.parametrize("place, key", list(places_of_settings()))
def test_the_schema_and_the_parser_take_the_same_values(tmp_path, place, key):
    values = [shape(value) for shape in SHAPES for value in VALUES]
    documents = [{"matrix": {"cuda": "13.0"}, **PLACES[place]({key: value})} for value in values]
    paths = [write(tmp_path, document, f"{number}.yaml") for number, document in enumerate(documents)]
    report = json.loads(tebuild("validate", "--format=json", *paths, code=1).stdout)
    reading = ("bad-value", "bad-key", "wrong-type", "unknown-key")
    unread = {
        found["file"]
        for found in report["findings"]
        if found["rule"] in reading and "is built against" not in found["message"]
    }
    refused = unread | {found["file"] for found in report["findings"] if found["rule"] == "cannot-build"}
    validator = jsonschema.Draft202012Validator(SCHEMA)
    fits = [validator.is_valid(document) for document in documents]
    # YAML's numbers reach the parser as text, which a schema cannot match against a pattern.
    judged = [
        each for each in zip(values, map(str, paths), fits) if not isinstance(each[0], int) or key == "slices"
    ]
    assert [value for value, path, fit in judged if (path in unread if fit else path not in refused)] == []


def test_a_companion_takes_only_the_default_of_a_key_for_binaries(tmp_path):
    for value in (True, False):
        document = {"matrix": {"python": "3.12"}, "wheels": {"w": {"test": {"imports": ["m"]}}}}
        document["companions"] = {"c": {"strip": value}}
        assert (
            jsonschema.Draft202012Validator(SCHEMA).is_valid(document)
            == (not findings(tmp_path, document))
            != value
        )


def manual_examples():
    for page in ("release-file.md", "validate.md"):
        yield from re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_shipped_files_and_the_manuals_examples_fit_the_schema_and_the_parser(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    texts = [file.read_text() for file in [*ROOT.glob("matrices/*.yaml"), *ROOT.glob("examples/*.yaml")]]
    for text in [*texts, *manual_examples()]:
        jsonschema.validate(yaml.load(text, yaml.BaseLoader), SCHEMA)
        assert findings(tmp_path, text) == [], text


def test_the_manual_names_every_key_and_rule():
    manual = (ROOT / "docs" / "release-file.md").read_text()
    keys = {key for name in PLACES for key in DEFINITIONS.get(name, SCHEMA)["properties"]}
    assert [key for key in keys if not re.search(rf"[`\s{{.]{re.escape(key)}[`:]", manual)] == []
    rules = (ROOT / "docs" / "validate.md").read_text()
    assert [rule for rule in DEFINITIONS["file_rule"]["enum"] if f"`{rule}`" not in rules] == []


def test_the_manuals_table_of_keys_is_the_generated_one():
    subprocess.run([ROOT / "scripts/update-reference", "--check", TEBUILD], check=True)
