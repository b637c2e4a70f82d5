"""Every way to install tebuild, each from a fresh clone of the last commit. These compile it."""

import platform
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, clean_environment
from support.built_release import ASSETS, build_all, write_project
from support.github_server import GitHub


def run(*command, cwd=None, code=0, env=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=clean_environment(env))
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def compiling(work):
    """Lets the builds in different folders share their objects, through ccache."""
    return {
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_GENERATOR": "Ninja",
        "CCACHE_BASEDIR": work,
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": work,
    }


def clone(folder):
    run("git", "clone", "--quiet", ROOT, folder)
    return folder


def install_with_pip(requirement, folder, env=None):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement, env=env)
    return folder / "bin/tebuild"


@pytest.fixture(scope="module")
def portable(work, compiling):
    """The folder with the tarball and the wheel. All that they were built from is gone, but glibc 2.28."""
    source = clone(work / "portable-source")
    env = {name: value for name, value in compiling.items() if name != "SKBUILD_BUILD_DIR"}
    run(source / "scripts/package", work / "portable", env=env)
    [sysroot] = source.glob("build-package/tools/*-conda-linux-gnu/sysroot")
    shutil.copytree(sysroot / "lib64", work / "glibc", symlinks=True)
    shutil.rmtree(source)
    return work / "portable"


@pytest.fixture(scope="module")
def from_tarball(work, portable):
    (work / "tarball").mkdir()
    run("tar", "-xf", *portable.glob("*.tar.gz"), "--strip-components=1", "-C", work / "tarball")
    return work / "tarball/bin/tebuild"


@pytest.fixture(scope="module")
def from_wheel(work, portable):
    return install_with_pip(*portable.glob("*.whl"), work / "wheel")


@pytest.fixture(scope="module")
def from_git(work, compiling):
    return install_with_pip(f"git+{clone(work / 'git-source').as_uri()}", work / "git", compiling)


@pytest.fixture(scope="module")
def from_deb(work, compiling):
    """Unpacked, so as to leave this system alone; apt says whether it would install."""
    source = clone(work / "deb-source")
    run("cmake", "-S.", "-Bbuild", "-DTEBUILD_TESTS=OFF", "-DTEBUILD_BATCHES=ON", cwd=source, env=compiling)
    run("cmake", "--build", "build", cwd=source, env=compiling)
    run("cpack", "--config", "build/CPackConfig.cmake", cwd=source)
    [package] = source.glob("tebuild_*.deb")
    assert "Inst tebuild" in run("apt-get", "install", "--simulate", package)
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libarchive13", "libcurl4", "libyaml-cpp"))
    run("dpkg-deb", "--extract", package, work / "deb")
    shutil.rmtree(source)
    return work / "deb/usr/bin/tebuild"


@pytest.fixture(params=["from_tarball", "from_wheel", "from_git", "from_deb"])
def installed(request):
    return request.getfixturevalue(request.param)


def publish_over_https(command, folder, env=None):
    """This uses every library: YAML, zip, hashing, and curl with TLS."""
    build_all(write_project(folder))
    with GitHub(tls=True) as github:
        github.add_release("v1.2.0")
        env = {**github.env, "CURL_CA_BUNDLE": github.certificate, **(env or {})}
        output = run(*command, "publish", "--tag", "v1.2.0", cwd=folder, env=env)
        assert github.names("v1.2.0") == ASSETS
    return output


def test_the_installed_binary_publishes(installed, tmp_path):
    publish_over_https([installed], tmp_path)


def test_the_installed_binary_builds_the_example(installed, podman, tmp_path):
    project = shutil.copytree(ROOT / "examples", tmp_path / "project")
    run(
        installed, "wheel", "--only=cuda=13", f"--only=arch={platform.machine()}", cwd=project, env=podman.env
    )
    assert len(list(project.glob("dist/*/manifest.json"))) == 2


def test_the_tarball_needs_nothing_but_glibc_2_28(from_tarball, work, tmp_path):
    loader = [work / "glibc/ld-2.28.so", "--inhibit-cache", "--library-path", work / "glibc"]
    trace = publish_over_https([*loader, from_tarball], tmp_path, {"LD_DEBUG": "libs"})
    loaded = [line.split("calling init: ")[1] for line in trace.splitlines() if "calling init: " in line]
    assert any("libcurl" in path for path in loaded)
    assert [path for path in loaded if not path.startswith(str(work))] == []


def test_no_folder_of_the_build_is_left_in_the_rpath(from_tarball):
    assert "[$ORIGIN/../lib/tebuild]" in run("readelf", "--dynamic", from_tarball)


def test_uvx_runs_the_wheel(portable):
    [wheel] = portable.glob(f"*-py3-none-manylinux_2_28_{platform.machine()}.whl")
    output = run(
        "uvx", "--quiet", "--no-cache", "--python", sys.executable, "--from", wheel, "tebuild", "--version"
    )
    assert output.startswith("tebuild ")


def test_pre_commit_builds_the_hooks_from_git_and_blocks_a_bad_file(work, compiling, tmp_path):
    hooks = [{"id": "tebuild-validate"}, {"id": "tebuild-workflow"}]
    revision = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    config = {"repos": [{"repo": clone(work / "hook-source").as_uri(), "rev": revision, "hooks": hooks}]}
    project = write_project(tmp_path)
    (project / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    env = {**compiling, "PRE_COMMIT_HOME": work / "pre-commit"}
    commit = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-am", "Change"]
    run("git", "init", "--quiet", cwd=project)
    run("pre-commit", "install", "--install-hooks", cwd=project, env=env)
    run(*work.glob("pre-commit/*/py_env*/bin/tebuild"), "workflow", "--install=./install", cwd=project)
    run("git", "add", ".", cwd=project)
    assert run(*commit, cwd=project, env=env).count("Passed") == 2

    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("2.11.0", "2.8.0"))
    assert "tebuild.yaml:" in run(*commit, cwd=project, env=env, code=1)
    assert run("git", "rev-list", "--count", "HEAD", cwd=project) == "1\n"
