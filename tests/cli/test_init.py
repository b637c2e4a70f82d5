import shutil

import pytest
from support import ROOT, tebuild
from support.adoption import CURRENT_TORCH, DEFAULT_SM, TORCH_PROJECT, init, rows_of, wheel_of
from support.projects import commit_all, git, write_files

TORCH, CUDA = CURRENT_TORCH["releases"][-1], CURRENT_TORCH["pypi"]
KERNEL = {"src/k.cu": ""}
EXTENSION = "from torch.utils.cpp_extension import CUDAExtension\n"


def setup_py(text="", arguments=""):
    return {
        "setup.py": f'{EXTENSION}{text}\nsetup(name="p", ext_modules=[CUDAExtension("m")], {arguments})',
        **KERNEL,
    }


def pyproject(backend, more=""):
    return {"pyproject.toml": f'[build-system]\nbuild-backend = "{backend}"\n[project]\nname = "p"\n{more}'}


def cmake(text, more=""):
    return pyproject("scikit_build_core.build", more) | {"CMakeLists.txt": text}


def test_a_torch_extension(tmp_path):
    result, file = init(tmp_path, files=TORCH_PROJECT)
    wheel = file["wheels"]["torch"]
    assert result.stdout == "tebuild.yaml\n"
    assert file["project"] == {"name": "fast_op", "repository": "example/fast-op"}
    assert wheel["test"]["imports"] == ["torch", "fast_op"]
    assert (wheel["cuda_components"], wheel["build_requires"]) == (["nccl"], ["numpy"])
    assert "asset" not in wheel and "setup.py may download a wheel" in result.stderr
    assert "`tebuild init --rehearse --force`" in result.stderr
    lines = (tmp_path / "tebuild.yaml").read_text().splitlines()
    stated = [line.split(":")[0].strip() for line in lines if ": " in line and "# guess" not in line]
    assert stated[:4] == ["name", "repository", "matrix", "arch"]
    assert stated[4:] == ["local_version", "manylinux", "platform", "cuda_runtime", "pin_torch"]


def test_none_of_the_projects_code_is_run(tmp_path):
    init(tmp_path, files=setup_py(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not (tmp_path / "ran").exists()


def test_a_project_that_names_nothing_gets_the_current_torch_and_its_gpus(tmp_path):
    assert init(tmp_path, files=setup_py())[1]["matrix"] == {
        "python": ["3.12"],
        "torch": [TORCH],
        "cuda": [CUDA],
        "arch": ["x86_64", "aarch64"],
        "sm": DEFAULT_SM,
    }


@pytest.mark.parametrize(
    ("files", "axes"), [({"a.c": ""}, ["python", "arch"]), (KERNEL, ["python", "cuda", "arch", "sm"])]
)
def test_a_project_without_torch(tmp_path, files, axes):
    _, file = init(tmp_path, files={"pyproject.toml": '[project]\nname = "My-Tool"\n', **files})
    assert list(file["matrix"]) == axes
    assert file["wheels"]["extension"]["test"]["imports"] == ["my_tool"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project]\nauthors = [{name = "Author"}]\nname = "right"\n'},
        {"pyproject.toml": '[project]\n# name = "comment"\n"name" = \'right\'\n'},
        {"pyproject.toml": '[tool.poetry]\nname = "right"\n'},
        {"pyproject.toml": "", "meson.build": "project(\n'right', 'c')"},
        {"setup.py": 'setup(ext_modules=[Extension(name="module")], name="right")'},
        {"setup.py": 'def _setup():\n    setuptools.setup(name="right")\n_setup()'},
        {
            "setup.py": '"""setup(name="doc")"""\n# setup(name="comment")\nNAME: str = "right"\nsetup(name=NAME)'
        },
        {"setup.py": 'f(name="other")\r\nname = "right"\r\nsetup(description=")", name=name)'},
        {
            "setup.py": "setup()",
            "setup.cfg": "[other]\nname = no\n[metadata]\n; name = comment\nname: right\n",
        },
        {"setup.py": "setup(name=f())", "PKG-INFO": "Name: right\n\nName: body\n"},
        {"setup.py": "setup(name=f())"},
    ],
)
def test_the_projects_name(tmp_path, files):
    folder = tmp_path / ("right-1.2" if files == {"setup.py": "setup(name=f())"} else "folder")
    assert init(folder, files=files)[1]["project"]["name"] == "right"


@pytest.mark.parametrize(
    ("arguments", "python", "torch", "cuda"),
    [
        ('python_requires=">=3.13"', ["3.13"], TORCH, CUDA),
        ('python_requires=">=3.9.2, <3.10"', ["3.9"], "2.8.0", "12.8"),
        ('install_requires=["torch>=2.7,<2.8", "torch==1.0; extra == \'old\'"]', ["3.12"], "2.7.1", "12.6"),
        ('install_requires=["torch>=2.12"]', ["3.12"], TORCH, CUDA),
        ('install_requires=["nvidia-cudnn-cu12"]', ["3.12"], "2.14.1", "12.6"),
        ('classifiers=["Environment :: GPU :: NVIDIA CUDA :: 12 :: 12.6"]', ["3.12"], "2.14.1", "12.6"),
        (
            f"classifiers={[f'Programming Language :: Python :: {v}' for v in ('3', '3.7', '3.12', '3.13')]}",
            ["3.12", "3.13"],
            TORCH,
            CUDA,
        ),
    ],
)
def test_versions_come_from_what_the_project_supports(tmp_path, arguments, python, torch, cuda):
    matrix = init(tmp_path, files=setup_py(arguments=arguments))[1]["matrix"]
    assert (matrix["python"], matrix["torch"], matrix["cuda"]) == (python, [torch], [cuda])


def test_versions_that_cannot_be_built_are_replaced_with_a_warning(tmp_path):
    result, file = init(tmp_path, files=setup_py(arguments='install_requires=["torch==1.13.1"]'))
    assert file["matrix"]["torch"] == [TORCH] and "the project's torch versions" in result.stderr
    assert file["waive"] == ["excluded-torch"]


@pytest.mark.parametrize(
    "files",
    [
        setup_py(arguments='options={"bdist_wheel": {"py_limited_api": "cp311"}}'),
        cmake("", '[tool.scikit-build]\nwheel.py-api = "cp311"'),
    ],
)
def test_an_abi3_project_has_one_wheel_for_its_pythons(tmp_path, files):
    classifiers = "".join(f"Classifier: Programming Language :: Python :: 3.{n}\n" for n in (10, 11, 12))
    file = init(tmp_path, files=files | {"PKG-INFO": classifiers})[1]
    assert wheel_of(file)["shared_by"] == ["python"]
    assert [row["serves"] for row in rows_of(tmp_path)] == 2 * [["python=3.11", "python=3.12"]]


def test_an_abi3_tag_under_a_condition_is_left_to_the_rehearsal(tmp_path):
    files = setup_py(arguments='options={"bdist_wheel": {"py_limited_api": "cp311"}} if limited else {}')
    assert "shared_by" not in wheel_of(init(tmp_path, files=files)[1])


@pytest.mark.parametrize(
    "include, shared_by", [("", ["python", "torch"]), ("#include <ATen/ATen.h>\n", ["python"])]
)
def test_a_project_with_only_the_stable_headers_is_shared_by_torch_too(tmp_path, include, shared_by):
    shutil.copytree(
        ROOT / "examples/stable", tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["tebuild.yaml"]
    )
    wheel = wheel_of(init(tmp_path, files={"csrc/more.h": include})[1])
    assert wheel["shared_by"] == shared_by and ("torch" in wheel["local_version"]) == (
        "torch" not in shared_by
    )


@pytest.mark.parametrize(
    ("text", "env"), [("os.getenv('FORCE_CUDA')", {"FORCE_CUDA": "1"}), ('# os.getenv("FORCE_CUDA")', None)]
)
def test_the_usual_switch_is_set(tmp_path, text, env):
    assert wheel_of(init(tmp_path, files=setup_py(text))[1]).get("env") == env


def test_a_jax_extension(tmp_path):
    setup = 'import jax\nimport helper\nsetup(name="p", ext_modules=[Extension("p", ["p.cu"])], python_requires=">=3.9")'
    _, file = init(
        tmp_path, files={"setup.py": setup, "helper.py": "def other():\n    import torch", "p.cu": ""}
    )
    assert wheel_of(file)["framework"] == "jax" and "jax" in file["matrix"] and "torch" not in file["matrix"]


def test_a_library_that_is_not_a_module_is_not_imported(tmp_path):
    _, file = init(tmp_path, files=setup_py() | {"p/__init__.py": "", "op.cpp": "TORCH_LIBRARY(p, m) {}"})
    assert wheel_of(file)["test"]["imports"] == ["torch", "p"]


@pytest.mark.parametrize(("readme", "has_sm"), [("", False), ("It can use CUDA.", True)])
def test_vendored_kernels_count_if_the_project_speaks_of_cuda(tmp_path, readme, has_sm):
    files = cmake("", '[tool.scikit-build]\nwheel.packages = ["python/pkg"]')
    _, file = init(tmp_path, files=files | {"vendor/lib/k.cu": "#include <zlib.h>", "README.md": readme})
    assert ("sm" in file["matrix"]) == has_sm and "libraries" not in wheel_of(file)
    assert wheel_of(file)["test"]["imports"] == ["pkg"]


def test_includes_give_components_unless_they_are_optional_or_the_projects_own(tmp_path):
    source = (
        '#include <cudaProfiler.h>\n#include "cudnn_like.h"\n#ifdef USE_NCCL\n#include <nccl.h>\n#endif\n'
    )
    _, file = init(tmp_path, files=cmake("") | {"k.cu": source, "cudnn_like.h": ""})
    assert wheel_of(file)["cuda_components"] == ["profiler"]


@pytest.mark.parametrize("folder", ["repository", "repository/python", "worktree"])
def test_the_repository_is_found_in_gits_origin(tmp_path, folder):
    write_files(tmp_path / "repository", setup_py() | {"python/setup.py": "setup(name='p')"})
    commit_all(tmp_path / "repository")
    git(tmp_path / "repository", "remote", "add", "origin", "git@github.com:example/p.git")
    git(tmp_path / "repository", "worktree", "add", tmp_path / "worktree")
    assert init(tmp_path / folder)[1]["project"]["repository"] == "example/p"


def test_an_sdist_in_another_projects_checkout_does_not_get_that_origin(tmp_path):
    write_files(tmp_path, {"sdist/PKG-INFO": "Name: p\n"})
    commit_all(tmp_path)
    git(tmp_path, "remote", "add", "origin", "https://github.com/example/other")
    assert "repository" not in init(tmp_path / "sdist", files=setup_py())[1]["project"]


@pytest.mark.parametrize(("start", "source"), [("python", ".."), (".", None)])
def test_a_setup_py_that_compiles_files_above_it_has_the_top_as_its_source(tmp_path, start, source):
    setup = 'setup(name="p", ext_modules=[Extension("p", ["../csrc/k.cu"])])'
    write_files(tmp_path, {"python/setup.py": setup, "csrc/k.cu": ""})
    _, file = init(tmp_path / start)
    assert (file["project"].get("source"), wheel_of(file)["directory"]) == (source, "python")
    assert "sm" in file["matrix"]


@pytest.mark.parametrize(
    "sign",
    [
        {"PKG-INFO": "Name: p\n"},
        {"README.md": "[PyPI](https://pypi.org/project/p/)"},
        {".github/workflows/release.yml": "uses: pypa/gh-action-pypi-publish@release/v1"},
    ],
)
def test_a_project_on_pypi_gets_a_file_that_can_publish_there(tmp_path, sign):
    _, file = init(tmp_path, files=setup_py(arguments='url="https://github.com/example/p"') | sign)
    assert wheel_of(file)["publish_to"] == ["pypi", "github"] and "local_version" not in wheel_of(file)
    sdist = file["companions"]["sdist"]
    assert (sdist["publish_to"], sdist["build_requires"]) == (["pypi"], [f"torch=={TORCH}"])


def test_another_package_in_the_readme_is_no_sign_of_pypi(tmp_path):
    _, file = init(tmp_path, files=setup_py() | {"README.md": "pip install pytest\npip install p-core"})
    assert "publish_to" not in wheel_of(file) and "companions" not in file


@pytest.mark.parametrize(
    "files",
    [
        pyproject("setuptools.build_meta", 'dependencies = ["torch>=2.4,<2.9"]'),
        setup_py(arguments='install_requires=["a[b]",  # "torch"]\n "torch<2.9"]'),
        setup_py() | {"setup.cfg": "[options]\r\ninstall_requires =\r\n  torch<2.9\r\n"},
        setup_py("open('requirements.txt')") | {"requirements.txt": "torch<2.9  # for now\n"},
    ],
)
def test_requirements_that_exclude_the_rows_torch_are_named_before_the_build(tmp_path, files):
    def said(torch, wheel="", more=""):
        text = f"matrix: {{torch: {torch}, cuda: 12.8}}\nwheels: {{w: {{test: {{imports: [p]}}, {wheel}}}}}\n{more}"
        write_files(tmp_path, files | {"tebuild.yaml": text})
        results = [tebuild(*command, cwd=tmp_path) for command in (["validate"], ["wheel", "--dry-run"])]
        return [f"excludes the row's torch {torch}" in result.stdout + result.stderr for result in results]

    assert said("2.11.0") == [True, True]
    assert said("2.8.0") == said("2.11.0", "requires: [torch]") == [False, False]
    assert said("2.11.0", more="waive: [excluded-torch]") == [False, False]


def test_cibuildwheels_linux_settings(tmp_path):
    table = """
        [tool.cibuildwheel]
        build = ["cp3{10,11,12}-*", "cp313t-*"]
        skip = "cp311-* *musllinux*"
        archs = ["auto"]
        config-settings = {"cmake.build-type" = "Release"}
        before-all = "install-cuda.sh"
        [tool.cibuildwheel.linux]
        archs = "aarch64"
        environment = 'FLAGS="-O2 -g" CUDAARCHS="90;120" CUDACXX=/opt/nvcc HERE=$(pwd)'
        """
    result, file = init(tmp_path, files=cmake("", table) | KERNEL)
    assert file["matrix"] == {
        "python": ["3.10", "3.12", "3.13t"],
        "cuda": ["13.0"],
        "arch": ["aarch64"],
        "sm": "90;120",
    }
    wheel = wheel_of(file)
    assert (wheel["env"], wheel["config_settings"]) == ({"FLAGS": "-O2 -g"}, {"cmake.build-type": "Release"})
    assert "HERE of" in result.stderr and "`before-all` of" in result.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": 'import torch\n# CUDAExtension()\nsetup(name="p", description="CUDA", ext_modules=[])'},
        pyproject("hatchling.build", 'dependencies = ["torch", "cupy-cuda12x"]'),
        pyproject("setuptools.build_meta"),
    ],
)
def test_a_pure_python_project_that_mentions_cuda(tmp_path, files):
    result, file = init(tmp_path, files=files | {"p/__init__.py": "", "p/jit.cu": "#include <nccl.h>"})
    assert "found nothing to compile" in result.stderr
    assert list(file["matrix"]) == ["python", "arch"] and len(rows_of(tmp_path)) == 1
    assert wheel_of(file) == {"shared_by": ["python"], "test": {"imports": ["p"]}}


@pytest.mark.parametrize("cut", range(0, 420, 60))
def test_damaged_build_files_still_give_a_valid_file(tmp_path, cut):
    text = TORCH_PROJECT["setup.py"][:cut] + "\\"
    init(
        tmp_path,
        files={
            "setup.py": text + '\n"cmake"',
            "CMakeLists.txt": ")" + text,
            "setup.cfg": text,
            "a\n: #.cu": text,
        },
    )


def test_invalid_toml_is_refused_with_its_place(tmp_path):
    write_files(tmp_path, {"pyproject.toml": "[project]\nname = \n"})
    assert "pyproject.toml:2:" in tebuild("init", cwd=tmp_path, code=1).stderr
    assert not (tmp_path / "tebuild.yaml").exists()


def test_a_file_elsewhere_leads_back_to_the_project(tmp_path):
    write_files(tmp_path / "my project", TORCH_PROJECT)
    tebuild("init", "my project", "--output=ci/release.yaml", cwd=tmp_path)
    assert "my project" in tebuild("wheel", "ci/release.yaml", "--dry-run", cwd=tmp_path).stdout


def test_nothing_is_overwritten_or_made_from_nothing(tmp_path):
    assert "has no pyproject.toml or setup.py" in tebuild("init", cwd=tmp_path, code=1).stderr
    assert list(tmp_path.iterdir()) == []
    write_files(tmp_path, {**TORCH_PROJECT, "tebuild.yaml": "mine: 1"})
    assert "--force" in tebuild("init", cwd=tmp_path, code=1).stderr
    assert (tmp_path / "tebuild.yaml").read_text() == "mine: 1"
    assert "wheels" in init(tmp_path, "--force")[1]
