import json

import pytest
from support import ROOT, SHARED, tebuild
from support.release_files import column, rows, tuples, write

CONTRACT = """
    matrix:
      python: [3.12]
      torch: [2.8.0]
      cuda: [12.9.1]
      arch: [x86_64, aarch64]
    tuples:
      - {python: 3.12, torch: 2.11.0, cuda: 13.0, arch: [x86_64, aarch64], sm: "90;100"}
    require:
      - {python: 3.12, torch: 2.11, cuda: 13, arch: aarch64, sm: 100}
"""
WITH_WHEELS = (
    CONTRACT
    + """
    wheels:
      torch: {needs: [core, meta]}
      core: {}
    companions:
      meta: {}
"""
)


def test_tuples_follow_the_matrix_and_tebuild_yaml_is_the_default(tmp_path):
    write(tmp_path, CONTRACT)
    found = json.loads(tebuild("matrix", cwd=tmp_path).stdout)["include"]
    assert column(found, "id", "runner") == [
        ("py3.12-torch2.8.0-cu12.9.1-x86_64", "ubuntu-24.04"),
        ("py3.12-torch2.8.0-cu12.9.1-aarch64", "ubuntu-24.04-arm"),
        ("py3.12-torch2.11.0-cu13.0-x86_64-sm90_100", "ubuntu-24.04"),
        ("py3.12-torch2.11.0-cu13.0-aarch64-sm90_100", "ubuntu-24.04-arm"),
    ]


def test_bare_versions_keep_their_spelling(tmp_path):
    found = tuples(tmp_path, "matrix: {python: [3.10], torch: [2.10], cuda: [13.0], cxx11_abi: [TRUE]}")
    assert found == [{"python": "3.10", "torch": "2.10", "cuda": "13.0", "cxx11_abi": True}]


def test_an_include_extends_the_row_that_it_matches(tmp_path):
    found = tuples(tmp_path, "matrix: {python: [3.11, 3.12], include: [{python: 3.12, sm: 100}]}")
    assert found == [{"python": "3.11"}, {"python": "3.12", "sm": "100"}]


def test_objects_match_in_part_and_arrays_by_prefix(tmp_path):
    text = """
        matrix:
          host: [{os: a, tags: [x, y]}, {os: a, tags: [y, x]}, {os: b, tags: [x]}]
          exclude: [{host: {tags: [y]}}]
          include: [{host: {os: b}, extra: {deep: [1, 2]}}, {host: {os: b}, extra: {other: true}}]
    """
    assert tuples(tmp_path, text) == [
        {"host": {"os": "a", "tags": ["x", "y"]}},
        {"host": {"os": "b", "tags": ["x"]}, "extra": {"other": True}},
    ]


def test_keys_ignore_case_as_in_github(tmp_path):
    text = "matrix: {Python: [3.11, 3.12], Flavor: [a, b], Exclude: [{PYTHON: 3.11}, {flavor: a}]}"
    assert tuples(tmp_path, text) == [{"python": "3.12", "Flavor": "b"}]


def test_exclude_matches_whole_values_and_equal_tuples_collapse(tmp_path):
    text = """
        matrix: {torch: [2.11.0], arch: [arm64, sbsa], exclude: [{torch: 2.11}]}
        tuples: [{arch: aarch64, torch: 2.11.0}]
    """
    assert tuples(tmp_path, text) == [{"torch": "2.11.0", "arch": "aarch64"}]


@pytest.mark.parametrize(
    "text, says",
    [
        ("matrix: {python: []}", "`python` is empty"),
        ("matrix: {python: [3.12], exclude: [{python: 3.12}]}", "`exclude` removes everything"),
        ("", "no rows"),
    ],
)
def test_no_rows_is_an_error_or_on_request_a_count_of_zero(tmp_path, text, says):
    file, output = write(tmp_path, text), tmp_path / "output"
    refused = tebuild("matrix", file, "--github-output", env={"GITHUB_OUTPUT": output}, code=1)
    assert says in refused.stderr and refused.stdout == "" and not output.exists()
    tebuild("matrix", file, "--github-output", "--allow-empty", env={"GITHUB_OUTPUT": output})
    assert output.read_text() == 'matrix={"include":[]}\ncount=0\n'


@pytest.mark.parametrize(
    "required, met",
    [
        ("torch: 2.11", True),
        ("torch: 2.1", False),
        ("sm: 90", True),
        ("sm: 100a", False),
        ("cuda: 13, arch: [x86_64, aarch64]", True),
        ("cuda: [13, 11]", False),
        ("python: 3.12t", False),
    ],
)
def test_require_is_checked_before_any_selection(tmp_path, required, met):
    file = write(tmp_path, CONTRACT + f"      - {{{required}}}\n")
    result = tebuild("matrix", file, "--only", "cuda=12", code=0 if met else 1)
    assert met or "tebuild.yaml:10:5: error: no tuple matches the required" in result.stderr


def test_only_is_or_within_a_key_and_and_across_keys(tmp_path):
    only = ["--only", "cuda=12", "--only", "cuda=cu130", "--only", "arch=ARM64", "--only", "python="]
    assert column(rows(tmp_path, CONTRACT, *only), "cuda", "arch") == [
        ("12.9.1", "aarch64"),
        ("13.0", "aarch64"),
    ]
    assert column(rows(tmp_path, CONTRACT, "--only", "torch=>=2.9,<3"), "torch") == ["2.11.0"] * 2


def test_set_replaces_values_everywhere_and_skips_require(tmp_path):
    found = rows(tmp_path, CONTRACT, "--set", "python=3.10,cp313t", "--set", "arch=x64", "--set", "torch=")
    assert column(found, "python", "torch") == [
        ("3.10", "2.8.0"),
        ("3.13t", "2.8.0"),
        ("3.10", "2.11.0"),
        ("3.13t", "2.11.0"),
    ]


def test_set_can_fill_an_axis_that_is_empty_in_the_file(tmp_path):
    text = "matrix: {python: []}\ntuples: [{cuda: 13.0}]"
    assert column(rows(tmp_path, text, "--set", "python=3.12"), "python") == ["3.12", None]
    tebuild("matrix", tmp_path / "tebuild.yaml", "--set", "cuda=12.8", code=1)


def test_an_empty_set_does_not_skip_require(tmp_path):
    tebuild("matrix", write(tmp_path, CONTRACT + "      - {cuda: 11}\n"), "--set", "cuda=", code=1)


def test_set_takes_an_include_away_with_the_rows_that_it_extended(tmp_path):
    text = """
        matrix:
          python: [3.11, 3.12]
          cuda: 13.0
          include: [{python: 3.12, sm: 100}, {python: 3.13, cuda: 12.8}]
    """
    assert column(rows(tmp_path, text, "--set", "python=3.10"), "python", "cuda", "sm") == [
        ("3.10", "13.0", None),
        ("3.10", "12.8", None),
    ]
    assert column(rows(tmp_path, text, "--set", "sm=90,120"), "sm") == [None, "90", "120", None]


@pytest.mark.parametrize(
    "arguments, code, says",
    [
        (["--only", "cuda"], 2, "expected KEY=VALUE"),
        (["--only", "pyhton=3.12"], 2, 'did you mean "python"'),
        (["--set", "arch=mips"], 2, "x86_64 or aarch64"),
        (["--wheel", "jax"], 2, "meta, core and torch"),
        (["--id", "core"], 2, "core-cu13-aarch64"),
        (["--profile", "pr"], 2, "no profile"),
        (["--shard", "3/2"], 2, "I from 1 to N"),
        (["--github-output"], 2, "GITHUB_OUTPUT"),
        (["--only", "cuda=11"], 1, "`cuda` is 12.9.1 and 13.0"),
        (["--wheel", "meta"], 1, "companions are not part of the matrix"),
    ],
)
def test_a_wrong_selection_says_what_there_is(tmp_path, arguments, code, says):
    result = tebuild("matrix", write(tmp_path, WITH_WHEELS), *arguments, code=code)
    assert says in result.stderr and result.stdout == ""


def test_cores_come_first_and_companions_are_no_rows(tmp_path):
    found = rows(tmp_path, WITH_WHEELS)
    cores = [f"core-cu{major}-{arch}" for major in (12, 13) for arch in ("x86_64", "aarch64")]
    assert column(found, "wheel") == ["core"] * 4 + ["torch"] * 4
    assert column(found[:4], "id", "python", "torch") == [(core, None, None) for core in cores]
    assert column(found[4:], "needs") == [[core] for core in cores]
    assert rows(tmp_path, WITH_WHEELS, "--wheel", "torch") == found[4:]
    assert rows(tmp_path, WITH_WHEELS, "--id", found[5]["id"]) == [found[5]]


def test_a_core_has_the_union_of_sm_and_the_lowest_cuda_that_knows_it_whatever_is_selected(tmp_path):
    text = """
        tuples:
          - {torch: 2.8.0, cuda: 12.9, sm: 90, cudnn: 9, flavor: a}
          - {torch: 2.7.1, cuda: 12.8, sm: "100;120", cudnn: 9, flavor: b}
          - {torch: 2.6.0, cuda: 12.6, sm: "80;90", cudnn: 9}
          - {torch: 2.6.0, cuda: cpu}
        wheels: {core: {}, torch: {}}
    """
    core = {"wheel": "core", "cuda": "12.8", "sm": "80;90;100;120", "cudnn": "9"}
    assert tuples(tmp_path, text)[0] == core
    selected = tuples(tmp_path, text, "--only", "torch=2.6")
    assert selected[0] == core
    assert column(selected[1:], "cuda", "needs") == [("12.6", ["core-cu12"]), ("cpu", None)]


def test_a_wheel_can_be_for_some_tuples(tmp_path):
    text = CONTRACT + "    wheels: {core: {when: {cuda: 13}}, torch: {when: {arch: aarch64}}}\n"
    assert column(rows(tmp_path, text), "wheel", "cuda", "needs") == [
        ("core", "13.0", None),
        ("core", "13.0", None),
        ("torch", "12.9.1", None),
        ("torch", "13.0", ["core-cu13-aarch64"]),
    ]


def test_lists_anchors_and_merges(tmp_path):
    text = """
        lists: {old: [3.10, 3.11], all: [$old, 3.12]}
        x-base: &base {python: $all, cuda: 12.8, arch: &arm [aarch64]}
        tuples:
          - *base
          - {<<: *base, python: 3.13, arch: [*arm, x86_64], note: "$HOME"}
    """
    assert column(rows(tmp_path, text), "python", "arch", "note") == [
        *[(python, "aarch64", None) for python in ("3.10", "3.11", "3.12")],
        ("3.13", "aarch64", "$HOME"),
        ("3.13", "x86_64", "$HOME"),
    ]


def test_derived_keys_take_the_first_case_and_yield_to_a_tuples_own(tmp_path):
    text = """
        tuples:
          - {python: 3.13t, torch: 2.10, cuda: [cpu, 12.6, 13.0]}
          - {python: 3.12, torch: 2.10, cuda: 13.0, sm: 120}
        derive:
          sm:
            - {when: {cuda: ">=12.8"}, value: "sm_100a;90"}
            - {when: {cuda: "!=cpu"}, value: 90}
          name: "{abi_tag} {torch_full} {sm|dotted} {{sm}} ${HOME} ${{ github.ref }}"
    """
    found = rows(tmp_path, text)
    assert column(found, "name") == [
        f"{start} {{sm}} ${{HOME}} ${{{{ github.ref }}}}"
        for start in (
            "cp313t 2.10.0+cpu ",
            "cp313t 2.10.0+cu126 9.0",
            "cp313t 2.10.0+cu130 9.0;10.0a",
            "cp312 2.10.0+cu130 12.0",
        )
    ]
    assert found[1]["id"] == "py3.13t-torch2.10-cu12.6-sm90"


def test_the_abi_placeholder_is_that_of_the_rows_torch(tmp_path):
    text = """
        matrix: {torch: 2.6.0, cuda: [12.4, 12.6], arch: x86_64}
        derive: {abi: "{CXX11_ABI}"}
        row: [abi, CXX11_ABI]
    """
    assert rows(tmp_path, text) == [{"abi": abi, "CXX11_ABI": abi} for abi in ("FALSE", "TRUE")]


def test_rows_without_torch_and_ngc_rows(tmp_path):
    text = """
        matrix: {python: 3.12, torch: [none, 2.9.0], include: [{torch: none, plain: true}]}
        tuples: [{image: "nvcr.io/nvidia/pytorch:26.01-py3"}]
        derive: {release: {when: {image: "*"}, value: "{ngc}"}}
    """
    assert tuples(tmp_path, text) == [
        {"python": "3.12", "plain": True},
        {"python": "3.12", "torch": "2.9.0"},
        {"image": "nvcr.io/nvidia/pytorch:26.01-py3", "release": "26.01"},
    ]


def test_an_id_ends_in_a_digest_that_never_changes_when_it_cannot_spell_a_value(tmp_path):
    text = 'tuples: [{image: "nvcr.io/nvidia/pytorch:26.01-py3", arch: aarch64}]'
    assert column(rows(tmp_path, text), "id") == ["aarch64-pytorch_26.01_py3-181d4baa820e"]


def test_runners_by_arch_by_case_and_by_key(tmp_path):
    by_arch = CONTRACT + "    runners: {arm64: [self-hosted, big]}\n"
    assert column(rows(tmp_path, by_arch), "runner")[:2] == ["ubuntu-24.04", ["self-hosted", "big"]]
    by_case = WITH_WHEELS + '    runners: [{when: {wheel: core, cuda: 13}, value: "big-{arch}"}, small]\n'
    assert column(rows(tmp_path, by_case), "runner")[1:5] == ["small", "big-x86_64", "big-aarch64", "small"]
    by_key = "matrix: {cuda: [12.8, 13.0], include: [{cuda: 13.0, runner: mine}]}\nrunners: other"
    assert column(rows(tmp_path, by_key), "runner") == ["other", "mine"]


def test_a_file_can_state_the_keys_of_its_rows(tmp_path):
    found = rows(tmp_path, WITH_WHEELS + "    row: [python, needs, cuda_tag]\n", "--only", "cuda=13")
    assert found[1:3] == [
        {"cuda_tag": "cu130"},
        {"python": "3.12", "needs": ["core-cu13-x86_64"], "cuda_tag": "cu130"},
    ]


def test_profiles_select_set_and_add(tmp_path):
    text = (
        WITH_WHEELS
        + """
    profiles:
      release: {}
      pr: {only: {cuda: 13, arch: x86_64}, wheels: torch}
      nightly: {set: {python: 3.14}, tuples: [{python: 3.12, torch: 2.12.0, cuda: 13.2}], wheels: torch}
    """
    )
    assert rows(tmp_path, text, "--profile", "release") == rows(tmp_path, text)
    assert column(rows(tmp_path, text, "--profile", "pr"), "wheel", "cuda", "arch") == [
        ("torch", "13.0", "x86_64")
    ]
    assert column(rows(tmp_path, text, "--profile", "nightly"), "python") == ["3.14"] * 5
    assert column(rows(tmp_path, text, "--profile", "nightly", "--set", "python=3.13"), "python")[0] == "3.13"


def test_published_stands_for_what_torch_has_for_the_row(tmp_path):
    text = """
        matrix:
          torch: [2.8.0, 2.12.1]
          arch: [x86_64, aarch64]
          cuda: published
          exclude: [{cuda: 12.6}]
    """
    assert column(rows(tmp_path, text), "cuda") == ["12.8", "12.9", "12.9", "13.0", "13.2", "13.0", "13.2"]
    pythons = "tuples: [{torch: [2.12.0, 2.12.1], python: published}]"
    assert column(rows(tmp_path, pythons, "--only", "python=3.13t"), "torch") == ["2.12.0"]


def test_published_warns_of_a_torch_that_it_leaves_without_rows(tmp_path):
    text = "matrix: {torch: [2.11.0, 9.1.0], cuda: published}\n"
    assert "leaves no row for torch=9.1.0" in tebuild("matrix", write(tmp_path, text)).stderr
    extended = text + "compatibility: {torch: {9.1: {cuda: [15.0]}}}"
    assert column(rows(tmp_path, extended, "--only", "torch=9"), "cuda") == ["15.0"]


def test_table_and_markdown(tmp_path):
    file = write(
        tmp_path, 'tuples: [{cuda: 13.0}, {python: 3.12, cuda: 13.0, note: "a|b"}]\nrow: [python, cuda, note]'
    )
    assert tebuild("matrix", file, "--format", "table").stdout.splitlines() == [
        "python  cuda  note",
        "        13.0",
        "3.12    13.0  a|b",
    ]
    assert (
        tebuild("matrix", file, "--format", "markdown").stdout.splitlines()[-1] == r"| 3.12 | 13.0 | a\|b |"
    )


def test_past_256_jobs_it_warns_refuses_github_output_and_shards(tmp_path):
    text = {"matrix": {"n": list(range(257))}}
    file, env = write(tmp_path, text), {"GITHUB_OUTPUT": tmp_path / "output"}
    assert "--shard 1/2" in tebuild("matrix", file).stderr
    assert "256" in tebuild("matrix", file, "--github-output", env=env, code=1).stderr
    assert not (tmp_path / "output").exists()
    assert tebuild("matrix", file, "--github-output", "--shard", "1/2", env=env).stderr == ""
    assert (tmp_path / "output").read_text().endswith("\ncount=129\n")
    assert [row for i in (1, 2, 3) for row in rows(tmp_path, text, "--shard", f"{i}/3")] == rows(
        tmp_path, text
    )


def test_github_output_refuses_more_than_a_megabyte(tmp_path):
    file = write(tmp_path, {"matrix": {"n": list(range(100)), "text": "x" * 6000}})
    result = tebuild("matrix", file, "--github-output", env={"GITHUB_OUTPUT": tmp_path / "output"}, code=1)
    assert "1 MB" in result.stderr


def test_values_stay_text_in_every_output(tmp_path):
    values = ['a"b\\', "x\ncount=9\r\n::error::y", "${{ secrets.TOKEN }}", "$(true) `true` {python} é"]
    file, output = write(tmp_path, {"matrix": {"note": values}}), write(tmp_path, "earlier=1\n", "output")
    tebuild("matrix", file, "--github-output", env={"GITHUB_OUTPUT": output})
    earlier, matrix, count = output.read_text().splitlines()
    assert (earlier, count) == ("earlier=1", "count=4")
    assert column(json.loads(matrix.removeprefix("matrix="))["include"], "note") == values
    assert len(tebuild("matrix", file, "--format", "table").stdout.splitlines()) == 5
    assert len(tebuild("matrix", file, "--format", "markdown").stdout.splitlines()) == 6


@pytest.mark.parametrize("name, count", [("pytorch-domains-aarch64", 5), ("pytorch-aarch64", 35)])
def test_pytorchs_matrices(name, count):
    found = json.loads(tebuild("matrix", ROOT / "matrices" / f"{name}.yaml").stdout)["include"]
    assert len(set(column(found, "build_name"))) == count
    original = SHARED / "cases" / f"{name}.json"
    if not original.exists():
        pytest.skip("PyTorch's own rows are not here to compare with")
    assert found == json.loads(original.read_text())["include"]


def test_the_domains_matrix_is_short():
    assert len((ROOT / "matrices" / "pytorch-domains-aarch64.yaml").read_text().splitlines()) <= 45
