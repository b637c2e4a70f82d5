"""A waiver that names symbols or files covers those, and nothing else."""

import json

import pytest
from support import tebuild
from support.wheels import ARCH, calls, findings_of, library, write_wheel

TAGS = f"cp312-cp312-linux_{ARCH}"


def release_file(folder, waive, at_top=False):
    release = {"project": {"name": "p"}, "matrix": {"python": ["3.12"]}, "wheels": {"ext": {}}}
    (release if at_top else release["wheels"]["ext"])["waive"] = waive
    (folder / "tebuild.yaml").write_text(json.dumps(release))
    return folder / "tebuild.yaml"


@pytest.mark.parametrize("at_top", [False, True])
@pytest.mark.parametrize(
    ("match", "left"),
    [
        (["guarded_*"], {"forgotten"}),
        (["guarded_one", "forgotten"], {"guarded_two"}),
        (["p/liba.so"], {"forgotten"}),
        (["p/libb.so", "guarded_???"], set()),
        (["guarded"], {"guarded_one", "guarded_two", "forgotten"}),
    ],
)
def test_only_the_matched_findings_are_waived(tmp_path, match, left, at_top):
    files = {
        "p/liba.so": library(calls("guarded_one", "guarded_two")),
        "p/libb.so": library(calls("forgotten")),
    }
    file = release_file(tmp_path, [{"rule": "undefined-symbol", "match": match}], at_top)
    errors = findings_of(write_wheel(tmp_path, files, tags=TAGS), "--file", file, severity="error")
    said = " ".join(each["message"] for each in errors)
    assert {name for name in ("guarded_one", "guarded_two", "forgotten") if name in said} == left


@pytest.mark.parametrize("at_top", [False, True])
@pytest.mark.parametrize(
    ("waiver", "named"),
    [
        ({"rule": "undefined-symbol", "match": []}, "symbols or files to `match`"),
        ({"rule": "undefined-symbol"}, "symbols or files to `match`"),
        ({"match": ["x"]}, "needs a `rule`"),
        ({"rule": "sm-missing", "match": ["x"]}, "cannot be waived"),
        ({"rule": "undefined-symbol", "match": ["x"], "matches": ["y"]}, "matches"),
    ],
)
def test_a_malformed_waiver_is_refused(tmp_path, waiver, named, at_top):
    assert named in tebuild("validate", release_file(tmp_path, [waiver], at_top), code=1).stdout
