import itertools
import json
import random
import textwrap

import pytest
from support import tebuild
from support.adoption import CURRENT_TORCH, DEFAULT_SM, TORCH_PROJECT, init, rows_of, wheel_of
from support.projects import write_files


def write_workflow(folder, matrix, runs_on="ubuntu-22.04"):
    head = f"on: push\njobs:\n  build:\n    runs-on: {runs_on}\n    strategy:\n      matrix:"
    write_files(folder, {**TORCH_PROJECT, "ci.yml": head + textwrap.indent(textwrap.dedent(matrix), " " * 8)})


def test_a_workflows_rows_keep_their_names_and_spellings(tmp_path):
    write_workflow(tmp_path, """
        os: [ubuntu-22.04, ubuntu-22.04-arm]
        python-version: [3.10, "3.12"]
        torch-version: ["2.9.1"]
        cuda_version: [cu128, cu130]
        exclude:
          - {Python-Version: 3.10, cuda_version: cu130}
        include:
          - {python-version: "3.12", note: "a: $(b) 'c'"}
          - {os: ubuntu-22.04, python-version: "3.13", torch-version: "2.11.0", cuda_version: cu130}
        """, "${{ matrix.os }}")  # fmt: skip
    result, _ = init(tmp_path, "--from-workflow=ci.yml")
    product = itertools.product(
        ["ubuntu-22.04", "ubuntu-22.04-arm"], ["3.10", "3.12"], ["2.9.1"], ["cu128", "cu130"]
    )
    expected = [row for row in product if (row[1], row[3]) != ("3.10", "cu130")] + [
        ("ubuntu-22.04", "3.13", "2.11.0", "cu130")
    ]
    rows = rows_of(tmp_path)
    found = [(row["os"], row["python-version"], row["torch-version"], row["cuda_version"]) for row in rows]
    assert sorted(found) == sorted(expected)
    for row in rows:
        assert (row["python"], row["runner"]) == (row["python-version"], row["os"])
        assert row["arch"] == ("aarch64" if row["os"].endswith("arm") else "x86_64")
        assert row.get("note") == ("a: $(b) 'c'" if row["python"] == "3.12" else None)
        assert row["sm"] == DEFAULT_SM and "ubuntu" not in row["id"]
    assert "not-carried-over" not in result.stderr and "matches-nothing" not in result.stderr


def test_what_cannot_be_carried_over_is_named_with_its_line(tmp_path):
    write_workflow(tmp_path, """
        python: ["3.12"]
        torch: ${{ fromJSON(inputs.torch) }}
        arch: [ampere, hopper]
        exclude: [{torch: "2.8.0"}]
        """)  # fmt: skip
    result, _ = init(tmp_path, "--from-workflow=ci.yml")
    lines = [line.split(":")[1] for line in result.stderr.splitlines() if line.endswith("[not-carried-over]")]
    assert sorted(set(lines), key=int) == ["8", "9", "10"]
    assert [(row["workflow_arch"], row["runner"]) for row in rows_of(tmp_path)] == [
        ("ampere", "ubuntu-22.04"),
        ("hopper", "ubuntu-22.04"),
    ]


def test_the_likeliest_job_is_taken_unless_one_is_named(tmp_path):
    jobs = {
        "lint": {"strategy": {"matrix": {"tool": ["a"]}}},
        "wheels": {"strategy": {"matrix": {"py": ["3.11"]}}},
    }
    write_files(tmp_path, {"ci.yml": json.dumps({"jobs": jobs})})
    result, file = init(tmp_path, "--from-workflow=ci.yml")
    assert list(file["matrix"]) == ["python"] and "--job" in result.stderr
    assert init(tmp_path, "--from-workflow=ci.yml", "--job=lint", "--force")[1] == {"matrix": {"tool": ["a"]}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: x", "no `jobs`"),
        ("jobs: {a: {steps: []}}", "no job has"),
        ("jobs: {a: {strategy: {matrix: '${{ fromJSON(x) }}'}}}", "computed when the workflow runs"),
        ("jobs: [", "ci.yml:"),
    ],
)
def test_a_workflow_without_a_usable_matrix(tmp_path, text, cause):
    write_files(tmp_path, {**TORCH_PROJECT, "ci.yml": text})
    assert cause in tebuild("init", "--from-workflow=ci.yml", cwd=tmp_path, code=1).stderr
    assert not (tmp_path / "tebuild.yaml").exists()


def from_job(folder, job, files=TORCH_PROJECT):
    return init(
        folder,
        "--from-workflow=ci.yml",
        "--force",
        files=files | {"ci.yml": json.dumps({"jobs": {"a": job}})},
    )


def job_of(matrix, runs_on="${{ matrix.os }}", **more):
    return {"runs-on": runs_on, "strategy": {"matrix": matrix}, **more}


def test_only_linux_rows_that_can_be_built_are_kept_and_the_others_listed(tmp_path):
    matrix = {
        "os": ["ubuntu-22.04", "windows-2022", "macos-15"],
        "torch": ["2.8.0"],
        "cuda": ["12.8", "13.0", "rocm6"],
    }
    result, _ = from_job(tmp_path, job_of(matrix, steps=[{"env": {"TORCH_CUDA_ARCH_LIST": "8.6;9.0"}}]))
    [row] = rows_of(tmp_path)
    assert (row["id"], row["runner"]) == ("torch-py3.12-torch2.8.0-cu12.8-x86_64-sm86_90", "ubuntu-22.04")
    for text in (result.stderr, (tmp_path / "tebuild.yaml").read_text()):
        assert "existing jobs" in text and "rocm6" in text
        assert "3 rows: windows-2022" in text and "3 rows: macos-15" in text
        assert "1 row: torch 2.8.0 was never published for CUDA 13.0" in text


def test_cpu_rows_get_neither_gpus_nor_the_cuda_switch(tmp_path):
    files = TORCH_PROJECT | {"setup.py": TORCH_PROJECT["setup.py"] + 'os.getenv("FORCE_CUDA")'}
    from_job(tmp_path, job_of({"cuda": ["cpu", "cu130"]}, "ubuntu-24.04"), files)
    plans = json.loads(tebuild("wheel", "--dry-run", "--json", cwd=tmp_path).stdout)["targets"]
    assert [("FORCE_CUDA=1" in plan["env"], "-sm" in plan["id"]) for plan in plans] == [
        (False, False),
        (True, True),
    ]


def test_a_toolkit_that_is_a_later_minor_than_its_torchs_becomes_nvcc(tmp_path):
    matrix = {"torch-version": ["2.4.0", "2.7.1", "2.8.0"], "cuda-version": ["12.9.1"]}
    result, file = from_job(tmp_path, job_of(matrix, "ubuntu-24.04"), TORCH_PROJECT | {"PKG-INFO": ""})
    assert [(row["cuda"], row.get("nvcc"), row["cuda-version"]) for row in rows_of(tmp_path)] == [
        ("12.4", "12.9", "12.9.1"),
        ("12.8", "12.9", "12.9.1"),
        ("12.9.1", None, "12.9.1"),
    ]
    assert wheel_of(file)["overrides"] == [{"when": {"nvcc": "12.9"}, "nvcc": "12.9"}]
    assert "existing jobs" not in result.stderr and "waive" not in file
    # Several wheels for one Python cannot all be on PyPI.
    assert "publish_to" not in wheel_of(file) and file["companions"]["sdist"]["publish_to"] == ["pypi"]


def test_runners_and_arches_inside_objects(tmp_path):
    hosts = [
        {"label": "big-arm", "arch": "arm64"},
        {"label": "big", "arch": "x64"},
        {"label": "pc", "os": "win32"},
    ]
    from_job(tmp_path, job_of({"host": hosts}, "${{ matrix.host.label }}"))
    assert [(row["arch"], row["runner"]) for row in rows_of(tmp_path)] == [
        ("aarch64", "big-arm"),
        ("x86_64", "big"),
    ]


def test_a_workflow_with_no_row_to_build_gives_the_projects_own(tmp_path):
    result, file = from_job(
        tmp_path, job_of({"os": ["ubuntu-20.04"], "torch": ["1.13.1"], "cuda": ["cu117"]})
    )
    assert file["matrix"]["torch"] == CURRENT_TORCH["releases"][-1:] and "can build no row" in result.stderr


def test_a_key_of_the_workflows_own_tells_wheels_apart(tmp_path):
    _, file = from_job(tmp_path, job_of({"flavour": ["fast", "debug"]}, "ubuntu-24.04"))
    assert wheel_of(file)["local_version"] == "{cuda_tag}torch{torch}.{flavour}"


AXES = {
    "os": ["ubuntu-20.04", "ubuntu-22.04", "ubuntu-24.04-arm", "windows-2022", "macos-14"],
    "python-version": ["3.7", "3.9", "3.10", "cp312", "3.13t", "pypy3.10", "3.x"],
    "torch": ["1.13.1", "2.4.0", "2.8.0", "2.9.0", "2.9.1", "2.12.0.dev20260101", "9.0.0", "nightly", ""],
    "cuda_ver": ["cpu", "cu118", "12.4", "12.8.1", "12.8", "cu130", "13", "none"],
    "cxx11_abi": ["TRUE", "FALSE"],
    "cuda-arch": ["9.0", "8.0;9.0", "10.0", "7.0"],
    "platform": ["linux/arm64", "x64", "manylinux_x86_64", "musllinux_x86_64"],
    "image": ["", "nvcr.io/nvidia/pytorch:25.08-py3", "nvcr.io/nvidia/pytorch:26.01-py3"],
    "id": ["a", "A", "{b}", "c d", True, ["x", "y"], {"k": 1}],
}


@pytest.mark.parametrize("seed", range(25))
def test_any_matrix_gives_a_file_that_validates(tmp_path, seed):
    choice = random.Random(seed)
    matrix = {key: choice.sample(AXES[key], 2) for key in choice.sample(sorted(AXES), choice.randint(1, 4))}
    matrix["include"] = [
        {key: choice.choice(AXES[key]) for key in choice.sample(sorted(AXES), 3)} for _ in range(2)
    ]
    write_files(tmp_path, TORCH_PROJECT | {"ci.yml": json.dumps({"jobs": {"a": job_of(matrix)}})})
    tebuild("init", "--from-workflow=ci.yml", cwd=tmp_path)
    tebuild("validate", "--strict", cwd=tmp_path)
