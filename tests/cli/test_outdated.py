"""`tebuild outdated` against stand-in indexes. Their versions are far ahead of the built-in table."""

import difflib
import json
import textwrap

import pytest
import yaml
from support import tebuild
from support.release_files import column, write
from support.upstream import stand_in_indexes

WHEELS = """\
wheels:
  torch:
    local_version: "{cuda_tag}torch{torch_minor}"
    test: {imports: [demo]}
"""
BLOCK = f"""\
# The wheels of demo.
matrix:
  python:
    - 3.12  # the only one
  torch:
    - 2.15.0
    - 2.16.0
  # NVIDIA's
  cuda: 13.2
  arch: [x86_64, aarch64]

{WHEELS}# The end
"""


@pytest.fixture
def indexes(tmp_path):
    with stand_in_indexes(tmp_path) as served:
        served.release_torch("2.16.0", pypi="13.2", others=["cpu"])
        for cuda in ("13.2.1", "13.4.0"):
            served.add("simple", "cuda-toolkit", cuda)
        yield served


def outdated(file, indexes, *options, code=0, **env):
    return tebuild("outdated", file, *options, env=indexes.env | env, code=code)


def rows_in(file, *keys):
    return sorted(set(column(json.loads(tebuild("matrix", file).stdout)["include"], *keys)), key=str)


def update(file, indexes, *options, code=0, **env):
    """Checks what holds for every update, and returns the report."""
    before, rows = file.read_bytes(), rows_in(file, "id")
    shown = json.loads(outdated(file, indexes, "--format=json", *options, code=code, **env).stdout)
    assert file.read_bytes() == before
    outdated(file, indexes, "--write", *options, code=code, **env)
    assert sorted(rows + [wheel["id"] for wheel in shown["wheels"]["added"]]) == rows_in(file, "id")
    letters = iter(file.read_bytes())
    assert all(letter in letters for letter in before), "something was removed"
    tebuild("validate", file)
    written = file.read_bytes()
    outdated(file, indexes, "--write", *options, code=code, **env)
    assert file.read_bytes() == written
    return shown


def changed_lines(before, after):
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


def test_a_current_file_is_left_alone(tmp_path, indexes):
    file = write(tmp_path, BLOCK)
    assert update(file, indexes)["versions"]["torch"] == {"newest": "2.16.0", "newer": [], "added": []}
    assert file.read_text() == BLOCK


def test_a_torch_beyond_the_table_joins_the_list_and_the_table(tmp_path, indexes):
    indexes.release_torch("2.40.0", pypi="13.2")
    indexes.release_torch("2.40.1", pypi="13.2")
    indexes.release_torch("2.41.0rc1", pypi="13.2")
    file = write(tmp_path, BLOCK)
    update(file, indexes)
    assert changed_lines(BLOCK, file.read_text()) == [
        "+     - 2.40.1",
        "+ ",
        "+ compatibility:",
        "+   torch:",
        "+     2.40:",
        "+       releases: [2.40.0, 2.40.1]",
        "+       python: [3.12]",
        "+       cuda: [13.2]",
        "+       pypi: 13.2",
    ]


def test_a_torch_that_dropped_the_files_cuda_brings_its_own(tmp_path, indexes):
    indexes.add("simple", "cuda-toolkit", "19.0.0")
    indexes.release_torch("2.40.0", pypi="19.0", pythons=["3.12", "3.40"])
    indexes.release_torch("2.40.0", others=["13.4"], arches=["x86_64"])
    file = write(tmp_path, BLOCK)
    update(file, indexes)
    assert [row[1:] for row in rows_in(file, "torch", "python", "cuda", "arch") if row[0] == "2.40.0"] == [
        ("3.12", "13.4", "x86_64"),
        ("3.12", "19.0", "aarch64"),
        ("3.12", "19.0", "x86_64"),
        ("3.40", "19.0", "aarch64"),
        ("3.40", "19.0", "x86_64"),
    ]
    plan = tebuild(
        "wheel", file, "--dry-run", "--source=pypi:demo==1", "--only=torch=2.40", "--only=python=3.12"
    ).stdout
    assert plan.count("from pypi: torch==2.40.0") == 2 and plan.count("whl/cu134: torch==2.40.0") == 1

    indexes.release_torch("2.40.1", pypi="19.0", pythons=["3.12", "3.40"])
    indexes.release_torch("2.41.0", pypi="19.0", pythons=["3.12", "3.40"])
    update(file, indexes)
    assert rows_in(file, "torch") == ["2.15.0", "2.16.0", "2.40.0", "2.41.0"]


SPELLINGS = {
    "flow": "matrix: {python: [3.12], torch: [2.16.0], cuda: [13.2]}",
    "scalar": "matrix:\n  python: 3.12\n  torch: '2.16.0'  # ours\n  cuda: 13.2\n",
    "unindented": 'matrix:\n  torch:\n  - "2.16.0"\n  python:\n  - 3.12\n  cuda: 13.2\n...\n',
    "lines": "matrix:\n  torch: [\n    2.16.0,  # it's ]\n  ]\n  python: 3.12\n  cuda: 13.2\ncompatibility:\n",
    "list": "lists: {torches: [2.16.0]}\nmatrix: {python: 3.12, torch: $torches, cuda: 13.2}\n",
    "anchor": "x-torches: &torches\n  - 2.16.0\nmatrix: {python: 3.12, torch: *torches, cuda: 13.2}\n",
    "tuples": "tuples:\n- python: 3.12\n  torch: 2.16.0\n  cuda: 13.2\ncompatibility: {cuda: {18.0: {}}}\n",
    "one tuple": "tuples:\n  python: 3.12\n  torch: 2.16.0\n  cuda: 13.2\n",
    "json": json.dumps({"matrix": {"python": ["3.12"], "torch": ["2.16.0"], "cuda": "13.2"}}, indent=2),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_is_extended_in_its_own_style(tmp_path, indexes, spelling):
    indexes.release_torch("2.40.0", pypi="13.2")
    indexes.release_torch("2.41.0", pypi="13.4")
    file = write(tmp_path, SPELLINGS[spelling].encode())
    if spelling == "one tuple":  # Its indentation makes way for a dash.
        outdated(file, indexes, "--write")
    else:
        update(file, indexes)
    assert rows_in(file, "torch", "cuda") == [("2.16.0", "13.2"), ("2.40.0", "13.2"), ("2.41.0", "13.4")]
    read = json.loads(file.read_text()) if spelling == "json" else yaml.safe_load(file.read_text())
    assert "2.40.0" not in str(read["tuples"][-1])


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-32-be", "\n")]
)
def test_the_file_keeps_its_encoding_line_ends_mode_and_links(tmp_path, indexes, encoding, newline):
    indexes.release_torch("2.40.0", pypi="13.4")
    text = "x-é: {größe: 1}\n" + BLOCK
    plain = write(tmp_path, text, "plain.yaml")
    outdated(plain, indexes, "--write")
    saved = write(tmp_path, text.replace("\n", newline).encode(encoding), "saved.yaml")
    saved.chmod(0o640)
    (tmp_path / "link.yaml").symlink_to(saved)
    outdated(tmp_path / "link.yaml", indexes, "--write")
    assert saved.read_bytes() == plain.read_text().replace("\n", newline).encode(encoding)
    assert "2.40.0" in plain.read_text() and saved.stat().st_mode & 0o777 == 0o640


def test_new_tuples_keep_what_include_exclude_and_derive_gave_their_models(tmp_path, indexes):
    indexes.release_torch("2.40.0", pypi="13.4")
    text = """
    matrix:
      torch: [2.16.0]
      cuda: [13.2]
      arch: [x86_64, aarch64]
      flavour: ["a b", c]
      exclude: [{arch: aarch64, flavour: c}]
      include: [{torch: 2.16.0, host: {os: linux, labels: [x, y]}}]
    derive: {label: "t{torch_minor}"}
    """
    file = write(tmp_path, text)
    update(file, indexes)
    rows = [row for row in json.loads(tebuild("matrix", file).stdout)["include"] if row["torch"] == "2.40.0"]
    assert sorted(column(rows, "arch", "flavour")) == [("aarch64", "a b"), ("x86_64", "a b"), ("x86_64", "c")]
    assert all(
        (row["host"], row["label"]) == ({"os": "linux", "labels": ["x", "y"]}, "t2.40") for row in rows
    )


def test_published_follows_just_what_the_indexes_have(tmp_path, indexes):
    indexes.release_torch("2.40.0", pypi="13.2", pythons=["3.12", "3.13"])
    indexes.release_torch("2.40.0", others=["13.4"], arches=["x86_64"])
    file = write(tmp_path, "matrix: {torch: [2.16.0], python: published, cuda: published, arch: published}\n")
    update(file, indexes)
    assert "tuples" not in file.read_text()
    assert [row[1:] for row in rows_in(file, "torch", "python", "cuda", "arch") if row[0] == "2.40.0"] == [
        ("3.12", "13.2", "aarch64"),
        ("3.12", "13.2", "x86_64"),
        ("3.12", "13.4", "x86_64"),
        ("3.13", "13.2", "aarch64"),
        ("3.13", "13.2", "x86_64"),
    ]


def test_what_would_make_the_file_invalid_is_named_and_left_out(tmp_path, indexes):
    indexes.release_torch("2.40.0", pypi="13.2")
    file = write(tmp_path, "matrix: {python: 3.12, torch: 2.16.0, cuda: 13.2}\nwheels: {torch: {}}\n")
    (left_out,) = update(file, indexes)["left_out"]
    assert left_out["rule"] == "duplicate-asset" and "torch 2.40.0 is left out" in left_out["message"]
    assert rows_in(file, "torch") == ["2.16.0"]


def test_only_and_when_hold_versions_back(tmp_path, indexes):
    for version in ("2.40.0", "2.41.0", "2.42.0"):
        indexes.release_torch(version, pypi="13.2")
    file = write(tmp_path, BLOCK.replace("    test:", '    when: {torch: "<2.42"}\n    test:'))
    update(file, indexes, "--only=torch=>2.40")
    assert rows_in(file, "torch") == ["2.15.0", "2.16.0", "2.41.0"]


def test_jax_needs_its_plugin_and_rows_without_a_framework_follow_cuda_and_python(tmp_path, indexes):
    for version, has_plugin in (("0.12.1", True), ("0.40.0", True), ("0.41.0", False)):
        indexes.add("simple", "jax", version)
        if has_plugin:
            indexes.add("simple", "jax-cuda13-plugin", version, ["3.12"])
    indexes.add("simple", "numpy", "2.0", ["3.12", "3.13", "3.13t"])
    text = """
    tuples: [{python: 3.12, jax: 0.12.1, cuda: 13.0}, {python: 3.12, cuda: 13.4}]
    wheels:
      jax: {framework: jax, when: {jax: "*"}, local_version: "jax{jax_minor}"}
      plain: {package: plain, when: {jax: none}, local_version: "{cuda_tag}"}
    """
    file = write(tmp_path, text)
    update(file, indexes, "--only=cuda=<=13.5")
    assert rows_in(file, "jax", "python", "cuda") == [
        ("0.12.1", "3.12", "13.0"),
        ("0.40.0", "3.12", "13.0"),
        *[(None, python, cuda) for python in ("3.12", "3.13") for cuda in ("13.4", "13.5")],
    ]


def test_an_index_that_does_not_answer_is_reported_and_the_others_count(tmp_path, indexes):
    indexes.release_torch("2.40.0", pypi="13.2", others=["13.2"])
    nowhere = indexes.server.url + "nothing/"
    file = write(tmp_path, BLOCK)
    report = update(file, indexes, code=3, TEBUILD_TORCH_INDEX=nowhere + "{cuda_tag}")
    assert [nowhere in finding["message"] for finding in report["unanswered"]] == [True]
    assert "2.40.0" in rows_in(file, "torch") and "cuda_incomplete: true" in file.read_text()

    write(tmp_path, BLOCK)
    update(file, indexes, code=3, PIP_INDEX_URL=nowhere)
    plan = tebuild("wheel", file, "--dry-run", "--source=pypi:demo==1", "--only=torch=2.40").stdout
    assert "whl/cu132: torch==2.40.0" in plan


def test_a_page_that_is_no_index_is_not_read_as_nothing_new(tmp_path, indexes):
    (indexes.folder / "simple/torch/index.html").write_text("<a href='/login'>Sign in to the proxy</a>")
    secret = indexes.env["PIP_INDEX_URL"].replace("//", "//user:a-long-password@")
    result = outdated(write(tmp_path, BLOCK), indexes, code=3, PIP_INDEX_URL=secret)
    assert "lists no file of torch" in result.stderr and "a-long-password" not in result.stderr
    assert "none seen" in result.stdout and "not complete" in result.stdout


def test_a_wrong_file_or_filter_asks_no_index_and_neither_do_matrix_and_validate(tmp_path, indexes):
    assert "torhc" in outdated(write(tmp_path, BLOCK), indexes, "--only=torhc=2", code=2).stderr
    for command in ("matrix", "validate"):
        tebuild(command, tmp_path / "tebuild.yaml", env=indexes.env)
    broken = write(tmp_path, textwrap.dedent("matrix: {torch: [2.16.0"))
    assert "[syntax]" in outdated(broken, indexes, "--write", code=1).stderr
    assert indexes.server.paths == []
