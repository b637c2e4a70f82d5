import pytest
from support import tebuild
from support.release_files import write

FILE = """
    matrix:
      python: [3.11, 3.12]
      torch: [2.8.0]
      cuda: published
      arch: [x86_64, aarch64]
      exclude:
        - {python: 3.11, arch: aarch64}
      include:
        - {cuda: 12.9, sm: 100}
    tuples:
      - {python: 3.12, torch: 2.11.0, cuda: 13.0, arch: x86_64}
    require: [{cuda: 13, arch: aarch64}]
    profiles:
      pr: {only: {cuda: 13}}
"""


@pytest.mark.parametrize(
    "question, verdict, says",
    [
        ("python=3.12 cuda=12.9 arch=arm64", "present", ":9:24: this gives it `sm`"),
        ("torch=2.11", "present", ":11:5: this entry of `tuples` makes it"),
        ("python=3.11,cuda=12.9,arch=aarch64,sm=100", "absent", ":7:7: this `exclude` removes it"),
        ("python=3.12 cuda=12.8 arch=aarch64", "absent", ":4:9: torch does not publish it"),
        ("torch=2.11 cuda=13 arch=aarch64", "absent", ":11:47: no arch=aarch64 here: `arch` is x86_64"),
        ("python=3.13 torch=2.8", "absent", ":2:3: no python=3.13 here: `python` is 3.11 and 3.12"),
        ("cuda=12.6 --profile pr", "left out", ':14:14: the profile "pr" does not select it'),
        ("python=3.11 --set python=3.13", "absent", "--set or the profile replaces `python`"),
    ],
)
def test_explain_names_the_line_that_decides(tmp_path, question, verdict, says):
    text = tebuild("matrix", write(tmp_path, FILE), "--explain", *question.split()).stdout
    assert text.startswith(verdict + ": ") and says in text, text


def test_the_file_may_follow_the_question(tmp_path):
    text = tebuild("matrix", "--explain", "cuda=13", write(tmp_path, FILE, "other.yaml")).stdout
    assert text.endswith("  rows: py3.12-torch2.11.0-cu13.0-x86_64\n")
