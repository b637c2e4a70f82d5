import itertools
import json
import textwrap

import pytest
import yaml
from support import tebuild
from support.projects import write_files

TORCH_PROJECT = {
    "setup.py": """
        import os
        import numpy
        from torch.utils.cpp_extension import CUDAExtension
        PACKAGE_NAME = "fast_op"
        FORCE = os.getenv("FAST_OP_FORCE_BUILD", "FALSE") == "TRUE"
        ASSET = f"{PACKAGE_NAME}-{version}+cu{cuda}torch{torch}cxx11abi{abi}.whl"
        module = CUDAExtension(name="fast_op_cuda", extra_compile_args={"nvcc": ["-gencode", "arch=compute_80,code=sm_80"]})
        setup(name=PACKAGE_NAME, url="https://github.com/example/fast-op.git", ext_modules=[module])
        """,
    "fast_op/__init__.py": "",
    "experiments/__init__.py": "",
    "csrc/op.cu": "#include <nccl.h>\n",
    "third_party/other.cu": "#include <cufft.h>\n",
}


def init(folder, *options, **more):
    result = tebuild("init", *options, cwd=folder, **more)
    return result, yaml.safe_load((folder / "tebuild.yaml").read_text())


def rows_of(folder):
    return json.loads(tebuild("matrix", cwd=folder).stdout)["include"]


def write_workflow(folder, matrix, runs_on="ubuntu-22.04"):
    head = f"on: push\njobs:\n  build:\n    runs-on: {runs_on}\n    strategy:\n      matrix:"
    write_files(folder, {**TORCH_PROJECT, "ci.yml": head + textwrap.indent(textwrap.dedent(matrix), " " * 8)})


def test_a_torch_extension(tmp_path):
    write_files(tmp_path, TORCH_PROJECT)
    result, file = init(tmp_path)
    wheel = file["wheels"]["torch"]
    assert result.stdout == "tebuild.yaml\n"
    assert file["project"] == {"name": "fast_op", "repository": "example/fast-op"}
    assert wheel["test"]["imports"] == ["torch", "fast_op", "fast_op_cuda"]
    assert (wheel["cuda_components"], wheel["force_gencode"]) == (["nccl"], True)
    assert wheel["env"] == {"FAST_OP_FORCE_BUILD": "TRUE"}
    assert wheel["build_requires"] == ["numpy"]
    assert "torch{torch_minor}cxx11abi" in wheel["asset"]
    tebuild("validate", "--strict", cwd=tmp_path)
    tebuild("wheel", "--dry-run", cwd=tmp_path)


@pytest.mark.parametrize(
    ("files", "axes"), [({}, ["python", "arch"]), ({"src/k.cu": ""}, ["python", "cuda", "arch", "sm"])]
)
def test_a_project_without_torch(tmp_path, files, axes):
    write_files(
        tmp_path, {"pyproject.toml": '[project]\nname = "My-Tool"\nauthors = [{name = "x"}]\n', **files}
    )
    _, file = init(tmp_path)
    assert list(file["matrix"]) == axes
    assert file["wheels"]["extension"]["test"]["imports"] == ["my_tool"]
    tebuild("validate", "--strict", cwd=tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project]\nauthors = [{name = "Author"}]\nname = "right"\n'},
        {"setup.py": 'setup(ext_modules=[Extension(name="module")], name="right")'},
    ],
)
def test_the_projects_name_is_not_an_authors_or_a_modules(tmp_path, files):
    write_files(tmp_path, files)
    assert init(tmp_path)[1]["project"]["name"] == "right"


def test_a_file_elsewhere_leads_back_to_the_project(tmp_path):
    write_files(tmp_path / "my project", TORCH_PROJECT)
    tebuild("init", "my project", "--output=ci/release.yaml", cwd=tmp_path)
    assert "my project" in tebuild("wheel", "ci/release.yaml", "--dry-run", cwd=tmp_path).stdout


def test_nothing_is_overwritten_or_made_from_nothing(tmp_path):
    assert "has no pyproject.toml or setup.py" in tebuild("init", cwd=tmp_path, code=1).stderr
    assert list(tmp_path.iterdir()) == []
    write_files(tmp_path, {**TORCH_PROJECT, "tebuild.yaml": "mine: 1"})
    result, file = init(tmp_path, code=1)
    assert "--force" in result.stderr and file == {"mine": 1}
    assert "wheels" in init(tmp_path, "--force")[1]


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
    assert [
        (row["os"], row["python-version"], row["torch-version"], row["cuda_version"]) for row in rows
    ] == expected
    for row in rows:
        assert (row["python"], row["runner"]) == (row["python-version"], row["os"])
        assert row["arch"] == ("aarch64" if row["os"].endswith("arm") else "x86_64")
        assert row.get("note") == ("a: $(b) 'c'" if row["python"] == "3.12" else None)
    assert "not-carried-over" not in result.stderr
    tebuild("validate", cwd=tmp_path)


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
