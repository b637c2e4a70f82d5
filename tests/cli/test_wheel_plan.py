"""What `tebuild wheel` decides and refuses before it needs an engine."""

import json
import tarfile

import pytest
from support import ROOT, tebuild
from support.engines import FOREIGN, HOST
from support.projects import commit_all, git, tiny_project, write_files

EXAMPLE = ROOT / "examples/tebuild.yaml"
TE = ROOT / "matrices/transformer-engine.yaml"
TE_FROM_PYPI = [
    "--source=pypi:transformer_engine_torch==2.21.0",
    "--prebuilt=core",
    "--prebuilt=meta",
    "--wheel=torch",
]


def plans(*args):
    return json.loads(tebuild("wheel", "--dry-run", "--json", *args).stdout)["targets"]


def refusal(*args, code=1, **options):
    result = tebuild("wheel", *args, code=code, **options)
    assert result.stdout == ""
    return result.stderr


def test_transformer_engine_has_four_cores_and_four_extensions():
    rows = json.loads(tebuild("matrix", TE, "--images=none").stdout)["include"]
    assert [(row["wheel"], row.get("torch"), row["cuda"], row["arch"]) for row in rows] == [
        (wheel, torch if wheel == "torch" else None, cuda, arch)
        for wheel in ("core", "torch")
        for torch, cuda in (("2.8.0", "12.9.1"), ("2.11.0", "13.0"))
        for arch in ("x86_64", "aarch64")
    ]


def test_the_gb200_plan_from_an_sdist():
    *needs, extension = plans(TE, *TE_FROM_PYPI, "--only=cuda=13", "--only=arch=aarch64")
    assert sorted(need["prebuilt"] for need in needs) == [
        "transformer_engine==2.21.0",
        "transformer_engine_cu13==2.21.0",
    ]
    assert (
        extension["asset"]
        == "transformer_engine_torch-2.21.0+cu13torch2.11.0+cu130cxx11abiTRUE-cp312-cp312-linux_aarch64.whl"
    )
    assert extension["directory"] == ""
    assert "NVTE_CUDA_ARCHS=75;80;89;90;100;120" in extension["env"]
    assert "NVTE_RELEASE_BUILD=1" not in extension["env"]


def test_a_torch_that_is_not_on_pypi_comes_from_another_index():
    by_cuda = {
        cuda: plans(
            TE,
            *TE_FROM_PYPI,
            f"--only=cuda={cuda}",
            "--only=arch=x86_64",
            "--torch-index=https://u:secret@mirror.invalid/{cuda_tag}",
        )[-1]
        for cuda in (12, 13)
    }
    assert by_cuda[12]["parts"]["torch"]["index"] == "https://***@mirror.invalid/cu129"
    assert by_cuda[13]["parts"]["torch"]["index"] == ""


def test_one_sdist_is_not_built_as_two_packages():
    assert "--prebuilt" in refusal(TE, TE_FROM_PYPI[0], "--dry-run")


def test_gpu_targets_reach_each_build_system_in_its_spelling(tmp_path):
    file = tiny_project(tmp_path, row={"cuda": "13.0", "sm": "90;100a;120f"}, wheel={"force_gencode": True})
    (plan,) = plans(file)
    assert {"TORCH_CUDA_ARCH_LIST=9.0;10.0a;12.0", "CUDAARCHS=90-real;100a-real;120f-real"} <= set(
        plan["env"]
    )
    assert plan["gencode"][1] == "-gencode=arch=compute_100a,code=sm_100a"


@pytest.mark.parametrize(
    ("arch", "options", "method", "container"),
    [
        (HOST, [], "native", HOST),
        (HOST, ["--method=emulated"], "native", HOST),
        (FOREIGN, [], "cross", HOST),
        (FOREIGN, ["--method=emulated"], "emulated", FOREIGN),
        (FOREIGN, [f"--remote={FOREIGN}=ssh://nowhere.invalid"], "native", FOREIGN),
    ],
)
def test_the_method_follows_the_engine(arch, options, method, container):
    core, _ = plans(EXAMPLE, "--only=cuda=13", f"--only=arch={arch}", *options)
    assert (core["method"], core["container_arch"]) == (method, container)
    assert (core["parts"]["nvcc"]["arch"], core["parts"]["cuda"]["arch"]) == (container, arch)
    assert ("emulator" in core["parts"]) == (method != "native")


def test_only_named_components_are_installed():
    (core,) = plans(EXAMPLE, "--id=core-cu13-x86_64")
    named = " ".join(core["parts"]["cuda"]["specs"])
    assert all(name in named for name in ("cublas", "cudnn", "nccl"))
    assert not any(name in named for name in ("cufft", "cusparse", "curand"))


@pytest.mark.parametrize(
    ("release", "options", "message"),
    [
        (
            {"row": {"cuda": "13.0"}, "wheel": {"cuda_components": ["cublass"]}},
            [],
            "no CUDA component called cublass",
        ),
        ({"row": {"cuda": "12.6", "sm": "100"}}, [], "12.8"),
        ({"row": {"torch": "2.8.0", "cuda": "12.8", "arch": "aarch64"}}, [], "12.9"),
        ({"wheel": {"system_packages": ["a; reboot"]}}, [], "not the name of a Debian package"),
        ({"wheel": {"directory": "elsewhere"}}, [], "has no pyproject.toml or setup.py"),
        ({"row": {"arch": FOREIGN}}, ["--method=native"], "--method cross"),
        ({}, ["--source=missing"], "the source missing does not exist"),
        ({}, ["--source=pypi:tiny"], "pypi:NAME==VERSION"),
        ({}, ["--only=python=3.9"], "3.9"),
    ],
)
def test_refusals_name_the_cause(tmp_path, release, options, message):
    assert message in refusal(tiny_project(tmp_path, **release), "--dry-run", *options)


def test_an_sdist_of_another_version_is_refused(tmp_path):
    file = tiny_project(tmp_path / "tiny-1.0", {"PKG-INFO": "Name: tiny\nVersion: 1.0\n"})
    with tarfile.open(tmp_path / "tiny.tar.gz", "w:gz") as sdist:
        sdist.add(file.parent, "tiny-1.0")
    options = [f"--source={tmp_path}/tiny.tar.gz", f"--cache={tmp_path}/cache", "--dry-run"]
    assert "is version 1.0, not 2.0" in refusal(file, *options, "--expect-version=2.0")


def test_a_submodule_that_is_not_checked_out_is_refused(tmp_path):
    write_files(tmp_path / "library", {"a.h": ""})
    commit_all(tmp_path / "library")
    file = tiny_project(tmp_path / "project")
    commit_all(file.parent)
    git(file.parent, "submodule", "add", tmp_path / "library", "vendor")
    git(file.parent, "submodule", "deinit", "--force", "vendor")
    assert "git submodule update --init" in refusal(file, "--dry-run")


def test_no_engine_is_exit_3_and_comes_after_what_the_file_shows(tmp_path):
    file = tiny_project(tmp_path / "project")
    options = [f"--cache={tmp_path}/cache", f"--out={tmp_path}/out"]
    bare = {"PATH": str(tmp_path), "TEBUILD_ENGINE": ""}
    assert "docker is not installed; podman is not installed" in refusal(file, *options, code=3, env=bare)
    assert "does not exist" in refusal(file, *options, "--source=missing", env=bare)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "option", ["--timeout=soon", "--remote=ssh://host", "--prebuilt=nothing", "--engine=lxc"]
)
def test_wrong_usage_is_exit_2(tmp_path, option):
    assert option.split("=")[0] in refusal(tiny_project(tmp_path), "--dry-run", option, code=2)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "newer than this tebuild"), ("[", "is not a lock file")]
)
def test_a_lock_file_that_cannot_be_read_is_refused(tmp_path, text, message):
    assert message in refusal(tiny_project(tmp_path, {"tebuild.lock": text}), "--dry-run")


def test_cache_prune_leaves_a_folder_that_is_not_tebuilds(tmp_path):
    write_files(tmp_path, {"ccache/object": "x"})
    tebuild("cache", "prune", "--cache", tmp_path)
    assert (tmp_path / "ccache/object").exists()


def test_cache_prune_leaves_the_users_files_in_a_folder_that_was_used_as_a_cache(tmp_path):
    write_files(
        tmp_path,
        dict.fromkeys(["tebuild-scratch/x", "ccache/0/1/a", "fetched/0123abcd/a", "fetched/weights"], ""),
    )
    tebuild("cache", "prune", "--cache", tmp_path)
    assert sorted(path.name for path in tmp_path.glob("[cf]*/**/*")) == ["weights"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["wheel", "--remote=x86_64=ssh://me:hunter2@127.0.0.1:9", "--engine=podman"],
        ["wheel", "--source=https://me:hunter2@127.0.0.1:9/a.tar.gz", "--dry-run"],
        ["wheel", "--remote-cash=http://127.0.0.1:9|bearer-token=hunter2"],
        ["wheel", "--remote=http://me:hunter2'x@127.0.0.1:9/?key=hunter2"],
        ["wheel", "--jobs=MY_TOKEN=hunter2"],
        ["workflow", "--install=https://me:hunter2@127.0.0.1:9/tebuild.whl"],
    ],
)
def test_a_refusal_shows_no_secret(tmp_path, arguments):
    tiny_project(tmp_path)
    result = tebuild(
        *arguments,
        f"--cache={tmp_path}.cache" if arguments[0] == "wheel" else "--check",
        cwd=tmp_path,
        code=None,
    )
    assert (
        result.returncode in (1, 2)
        and "error" in result.stderr
        and "hunter2" not in result.stdout + result.stderr
    )


def test_a_plan_shows_no_password():
    url = "https://user:hunter2@example.invalid/transformer_engine_cu13-2.21.0-py3-none-any.whl"
    for more in ([], ["--json"]):
        text = tebuild("wheel", TE, *TE_FROM_PYPI, f"--prebuilt=core={url}", "--dry-run", *more).stdout
        assert "***@example.invalid" in text and "hunter2" not in text


def test_a_gpu_test_that_cannot_run_is_refused_before_the_build():
    options = [EXAMPLE, f"--only=arch={FOREIGN}", "--gpu-test=always", "--dry-run"]
    assert "the GPU test cannot run" in refusal(*options)


def test_transformer_engines_plan_has_all_that_a_checkout_needs(tmp_path):
    for folder in (".", "transformer_engine/pytorch", "transformer_engine/jax"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "setup.py").touch()
    arguments = ["wheel", TE, "--dry-run", "--source", tmp_path]
    plans = {each["id"]: each for each in json.loads(tebuild(*arguments, "--json").stdout)["targets"]}
    for major in (12, 13):
        assert f"nvidia-nccl-cu{major}==2.30.4" in plans[f"core-cu{major}-aarch64"]["parts"]["cuda"]["specs"]
    assert plans["torch-sdist"]["proof"].startswith("torch-py3.12-torch2.11.0-cu13.0-")
    assert not any(each["rehearsal"] for each in plans.values())
    assert "cuBLAS no newer than those of torch==2.11.0" in tebuild(*arguments).stdout
    assert "nvidia-cuda-runtime-cu12" in tebuild(*arguments, "--wheel=torch-sdist").stdout
    assert "jax-cuda13-plugin, nvidia-cuda-runtime" in tebuild(*arguments, "--wheel=jax-sdist").stdout

    alone = json.loads(tebuild(*arguments, "--json", "--wheel=torch-sdist").stdout)["targets"]
    assert {each["id"].split("-")[0]: each["rehearsal"] for each in alone} == {
        "meta": True,
        "core": True,
        "torch": False,
    }


def test_transformer_engines_dispatch_asks_for_the_gpus_of_the_published_core():
    options = [
        "--set=python=3.13",
        "--set=torch=2.11.0",
        "--set=cuda=13.0",
        "--set=arch=aarch64",
        "--images=none",
    ]
    rows = json.loads(tebuild("matrix", TE, *options).stdout)["include"]
    assert [(row["wheel"], row["sm"]) for row in rows] == [
        (name, "75;80;89;90;100;120") for name in ("core", "torch")
    ]


def test_the_plan_does_not_claim_a_cap_that_the_file_lifts(tmp_path):
    (tmp_path / "setup.py").touch()
    release = {
        "matrix": {"python": ["3.12"], "torch": ["2.11.0"], "cuda": ["13.0"], "arch": ["x86_64"]},
        "wheels": {"core": {"package": "c", "cuda_components": ["cudnn", "nccl>=2.30"]}},
    }
    (tmp_path / "tebuild.yaml").write_text(json.dumps(release))
    plan = tebuild("wheel", "--dry-run", cwd=tmp_path).stdout
    assert (
        "NCCL>=2.30 even if that of torch==2.11.0 is older, cuDNN no newer than those of torch==2.11.0"
        in plan
    )
