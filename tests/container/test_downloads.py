"""`downloads`, from a server on loopback that the build's container cannot reach."""

import io
import json
import tarfile
from pathlib import Path

import pytest
from support.agent_container import write_zip
from support.built_release import sha256
from support.projects import MODULE, checks_of, only, tiny_project, wheels_in, write_files
from support.static_site import serve_folder

CMAKE = """
cmake_minimum_required(VERSION 3.24)
project(tiny C)
include(FetchContent)
FetchContent_Declare(forty URL {url})
FetchContent_MakeAvailable(forty)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(tiny MODULE WITH_SOABI module.c)
target_link_libraries(tiny PRIVATE forty)
install(TARGETS tiny DESTINATION .)
"""
PYPROJECT = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "tiny"
version = "1.0"
"""
FORTY = {
    "CMakeLists.txt": "add_library(forty STATIC forty.c)\nset_property(TARGET forty PROPERTY POSITION_INDEPENDENT_CODE ON)\n",
    "forty.c": "int forty(void) { return 40; }\n",
}
ANSWER = '#include "vendor/two/two.h"\nint forty(void);\nint answer(void) { return forty() + TWO; }\n'
CHECK = {"imports": ["tiny"], "command": ["python", "-c", "import tiny; assert tiny.answer() == 42"]}


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    write_zip(folder / "two.zip", {"two-2.0/two.h": "#define TWO 2\n"})
    with tarfile.open(folder / "forty.tar.gz", "w:gz") as archive:
        for name, text in FORTY.items():
            member = tarfile.TarInfo(f"forty-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with serve_folder(folder) as server:
        server.entry = lambda name, **more: {
            "url": server.url + name,
            "sha256": sha256(folder / name),
            **more,
        }
        yield server


def fetching_project(folder, site, forty=None, **sections):
    """CMake asks for one archive by its address, and the other is unpacked into the source."""
    downloads = [site.entry("forty.tar.gz"), site.entry("two.zip", to="vendor/two")]
    files = {
        "CMakeLists.txt": CMAKE.format(url=forty or downloads[0]["url"]),
        "pyproject.toml": PYPROJECT,
        "module.c": MODULE + ANSWER,
    }
    return tiny_project(folder, files, wheel={"downloads": downloads, "test": CHECK}, **sections)


@pytest.fixture
def options(tmp_path):
    return ["--out", tmp_path / "out", "--cache", tmp_path / "cache"]


@pytest.mark.release
def test_fetch_content_gets_a_checked_and_recorded_file(podman, tmp_path, site, options):
    file = fetching_project(tmp_path / "project", site)
    outcome = only(podman.wheel(file, *options))
    assert checks_of(outcome)["test-command"] == "passed"
    build = (
        Path(outcome["file"])
        .with_name("build.log")
        .read_text()
        .partition("==> build")[2]
        .partition("==> ")[0]
    )
    assert "--network=none" in build and "--network=host" not in build
    names = ["forty.tar.gz", "two.zip"]
    assert outcome["manifest"]["made_from"]["downloads"] == {site.entry(it)["sha256"]: it for it in names}
    assert site.paths == [f"/{name}" for name in names]

    file.write_text(file.read_text().replace(site.entry("two.zip")["sha256"], "0" * 64))
    outcome = only(podman.wheel(file, *options, code=1))
    assert (
        f"has the SHA-256 {site.entry('two.zip')['sha256']}, but `downloads` says {'0' * 64}"
        in outcome["message"]
    )
    assert site.paths.count("/forty.tar.gz") == 1 and wheels_in(tmp_path / "out") == []


@pytest.mark.release
def test_a_slice_a_shell_and_an_sdists_proof_get_them_from_the_cache(podman, tmp_path, site, options):
    file = fetching_project(tmp_path / "project", site, companions={"sdist": {"kind": "sdist"}})
    (row,) = podman.wheel(file, *options, "--wheel=ext", "--slice=1/1").values()
    assert row["result"] == "sliced" and "compiled 2" in row["message"]
    script = f"cat vendor/two/two.h; python -c 'import urllib.request as u; print(u.urlopen(\"{site.url}forty.tar.gz\").status)'"
    shell = podman.tebuild("shell", file, *options, "--id", row["id"], "-c", script)
    assert shell.stdout.split() == ["#define", "TWO", "2", "200"]
    assert checks_of(podman.wheel(file, *options, "--wheel=sdist")["sdist"])["sdist-build"] == "passed"
    assert len(site.paths) == 2


@pytest.mark.release
def test_an_https_address_is_served_and_a_damaged_cache_is_mended(podman, tmp_path, site, options):
    """The cache knows the file by its hash, so nothing asks the host that the project names."""
    address = "https://downloads.invalid/forty.tar.gz"
    file = fetching_project(tmp_path / "project", site, address)
    assert "build error" in only(podman.wheel(file, *options, code=1))["cause"]
    release = json.loads(file.read_text())
    forty, two = release["wheels"]["ext"]["downloads"]
    forty["url"] = address
    write_files(
        tmp_path, {"project/tebuild.yaml": json.dumps(release), f"cache/fetched/{two['sha256']}": "x"}
    )
    assert checks_of(only(podman.wheel(file, *options)))["test-command"] == "passed"
    assert site.paths == ["/forty.tar.gz", "/two.zip", "/two.zip"]


@pytest.mark.release
def test_a_missing_file_is_named_without_its_password(podman, tmp_path, site, options):
    url = site.url.replace("//", "//user:swordfish@") + "gone.tar.gz"
    file = tiny_project(tmp_path / "project", wheel={"downloads": [{"url": url, "sha256": "0" * 64}]})
    result = podman.tebuild("wheel", file, *options, code=1)
    log = next(tmp_path.glob("out/*/build.log")).read_text()
    assert "gone.tar.gz: HTTP 404" in result.stderr and "swordfish" not in result.stdout + result.stderr + log
