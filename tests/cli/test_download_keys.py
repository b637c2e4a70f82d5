"""What `validate` and the plan make of `downloads`, `downloader` and `debug_symbols`."""

import pytest
from support import tebuild
from support.release_files import findings, write

FILE = {"url": "https://a.invalid/a.zip", "sha256": "a" * 64}


def release(**keys):
    return {
        "matrix": {"python": "3.12", "arch": ["x86_64", "aarch64"]},
        "wheels": {"w": {"test": {"imports": ["m"]}, **keys}},
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"downloads": [FILE["url"]]}, "needs a `url` and its `sha256`"),
        ({"downloads": [FILE | {"url": "file:///etc/hostname"}]}, "is not an http or https address"),
        ({"downloads": [FILE | {"sha256": "abc"}]}, "is not a SHA-256"),
        ({"downloads": [FILE | {"to": "../beside"}]}, "is not a path inside the source"),
        ({"downloads": [FILE | {"to": "/opt"}]}, "is not a path inside the source"),
        ({"downloads": [FILE | {"to": "{nonsense}"}]}, "nonsense"),
        ({"downloads": [FILE], "network": True}, "nothing would check its hash"),
        ({"downloader": {"unset": ["A=1"]}}, "is not the name of a variable"),
        ({"debug_symbols": True}, "this row is not stripped"),
    ],
)
def test_mistakes(tmp_path, keys, words):
    (found,) = findings(tmp_path, release(**keys))
    assert found["severity"] == "error" and words in found["message"]


def test_an_override_replaces_the_download_of_its_place_and_the_plan_hides_passwords(tmp_path):
    arm = {"url": "https://me:swordfish@a.invalid/{arch}.zip", "sha256": "SHA256=" + "B" * 64, "to": "tool"}
    keys = {
        "downloads": [FILE, FILE | {"to": "tool"}],
        "overrides": [{"when": {"arch": "aarch64"}, "downloads": arm}],
    }
    (tmp_path / "setup.py").touch()
    plan = tebuild("wheel", write(tmp_path, release(**keys)), "--dry-run", "--only=arch=aarch64").stdout
    lines = [line.split("https://")[1] for line in plan.splitlines() if "a.invalid" in line]
    assert lines == ["a.invalid/a.zip", "***@a.invalid/aarch64.zip to tool"]
