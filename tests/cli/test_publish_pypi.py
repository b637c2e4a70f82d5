"""PyPI as a destination, with twine and a devpi-server on loopback."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest
from support import clean_environment, tebuild, wheels
from support.built_release import ASSETS, build_all, edit_manifest, sha256, write_project, write_wheel
from support.github_server import GitHub
from support.package_index import PASSWORD
from support.wheels import ARCH

TAG = "v1.2.0"
META, ARM_CORE, X86_CORE = ASSETS[1:4]
SDIST = "demo_torch-1.2.0.tar.gz"
ON_GITHUB = [name for name in ASSETS if name not in (META, ARM_CORE, X86_CORE)]


def edit_file(project, old, new):
    file = project / "tebuild.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def add_sdist(project):
    edit_file(
        project, "companions:\n", "companions:\n  src: {kind: sdist, package: demo_torch, publish_to: pypi}\n"
    )
    path = project / "dist/src" / SDIST
    path.parent.mkdir()
    text = b"Metadata-Version: 2.1\nName: demo_torch\nVersion: 1.2.0\n"
    with tarfile.open(path, "w:gz") as archive:
        for name in ("PKG-INFO", "setup.py"):
            member = tarfile.TarInfo("demo_torch-1.2.0/" + name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    manifest = {
        "format": 1,
        "id": "src",
        "wheel": "src",
        "package": "demo_torch",
        "version": "1.2.0",
        "checks": [],
    }
    manifest |= {"file": SDIST, "asset": SDIST, "sha256": sha256(path), "size": path.stat().st_size}
    (path.parent / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def project(tmp_path):
    build_all(write_project(tmp_path))
    edit_file(tmp_path, "  core:\n", "  core:\n    publish_to: [pypi]\n")
    edit_file(tmp_path, "  meta:\n", "  meta:\n    publish_to: [pypi]\n")
    return tmp_path


@pytest.fixture
def github():
    with GitHub() as server:
        server.add_release(TAG)
        yield server


@pytest.fixture
def publish(project, github, pypi):
    def run(*args, code=0, **env):
        result = tebuild(
            "publish", "--tag", TAG, *args, code=code, env=github.env | pypi.env | env, cwd=project
        )
        assert PASSWORD not in result.stdout + result.stderr
        return result

    return run


def test_a_release_goes_up_in_order_and_is_read_back(publish, project, github, pypi):
    add_sdist(project)
    for path in project.glob("dist/core-*/manifest.json"):
        edit_manifest(path, row={"sm": "90"}, source={"revision": "a" * 40})
    assert "[assets-first]" in publish("--to", "pypi", code=1).stderr and pypi.uploads == []

    assets_seen = []
    pypi.on_upload = lambda _: assets_seen.append(github.names(TAG))
    publish()
    assert pypi.uploads == [X86_CORE, ARM_CORE, META, SDIST] and assets_seen == [ON_GITHUB] * 4
    github.calls.clear()
    assert publish().stdout.count("identical") == 8 and github.writes() == [] and len(pypi.uploads) == 4
    assert publish("--check").stdout.count("present on PyPI") == 4
    assert f"{ARM_CORE} has no code for sm 100" in publish("--check", "--set", "sm=90;100", code=1).stderr

    def lose_the_arm_core(page):
        page["files"] = [
            file | {"yanked": "bad"} for file in page["files"] if "aarch64" not in file["filename"]
        ]

    pypi.edit_page = lose_the_arm_core
    message = publish("--check", "--to", "pypi", code=1).stderr
    assert "demo_cu13==1.2.0 is missing for core-cu13-aarch64" in message and "[yanked-file]" in message
    pypi.edit_page = lambda _: None

    edit_file(project, "  src: {kind: sdist, package: demo_torch, publish_to: pypi}\n", "")
    for path in build_all(project, note="fixed").values():
        edit_manifest(path, source={"revision": "b" * 40})
    assert f"{META} is already on the index" in publish("--replace", code=1).stderr
    assert f"the published {ARM_CORE} was built from commit aaaa" in publish("--skip-existing", code=1).stderr
    assert github.writes() == [] and len(pypi.uploads) == 4


def test_each_fault_is_named_and_a_rerun_completes_the_set(publish, pypi):
    assert "token or password is wrong" in publish(code=3, TWINE_PASSWORD="not-" + PASSWORD).stderr
    pypi.faults = [(400, f"File too large. Limit for project is 1 MB. {PASSWORD}")]
    assert "size limit" in publish(code=1).stderr
    pypi.faults = [(403, "The user 'acme' isn't allowed to upload to project 'demo-cu13'")]
    assert "name is taken" in publish(code=1).stderr
    pypi.faults = ["lost-answer", "drop"]
    assert f"cannot upload {ARM_CORE}: the connection failed" in publish(code=3).stderr
    publish()
    assert pypi.uploads == [X86_CORE, ARM_CORE, META]


def test_nothing_is_written_anywhere_unless_the_whole_set_can_go_up(publish, project, github, pypi):
    assert "missing: core-cu13-aarch64" in publish("--only", "arch=x86_64", code=1).stderr
    assert "needs twine" in publish(code=3, PATH="").stderr
    assert "--index-url" in publish(code=2, TWINE_REPOSITORY_URL="", TWINE_REPOSITORY="staging").stderr
    edit_file(project, "project:", "pypi: {file_limit: 100B}\nproject:")
    assert "[pypi-size]" in publish(code=1).stderr
    edit_file(project, "100B", "1GiB")
    shutil.rmtree(next(project.glob("dist/torch-*")))
    assert "[missing-wheel]" in publish("--to", "pypi", code=1).stderr
    assert "[partial-set]" in publish("--allow-incomplete", code=1).stderr
    assert github.writes() == [] and pypi.uploads == []
    publish("--allow-incomplete", "--to", "github")
    assert len(github.names(TAG)) == 3 and pypi.uploads == []


def test_a_release_older_than_two_weeks_takes_no_late_file(publish, pypi):
    warehouse = {"TWINE_REPOSITORY_URL": pypi.root + "/legacy/"}
    publish("--to", "pypi", "--set", "arch=x86_64", **warehouse)
    publish("--preflight", **warehouse)
    pypi.edit_page = lambda page: page["files"][0].update({"upload-time": "2020-01-31T00:00:00.000000Z"})
    for args in (["--preflight"], []):
        assert "demo_cu13 1.2.0 was released on 2020-01-31" in publish(*args, code=1, **warehouse).stderr


def test_without_an_address_the_index_is_pips(publish, pypi):
    result = publish("--check", "--to", "pypi", code=1, TWINE_REPOSITORY_URL="", PIP_INDEX_URL=pypi.url)
    assert f"{pypi.url}: error: demo==1.2.0 is missing" in result.stderr


def test_staging_leaves_the_upload_to_another_tool(publish, project, pypi):
    publish("--stage", "out", "--github-output", GITHUB_OUTPUT=project / "outputs")
    staged = sorted(str(path.relative_to(project / "out")) for path in project.glob("out/*/*"))
    assert staged == [f"1/{ARM_CORE}", f"1/{X86_CORE}", f"2/{META}"] and pypi.uploads == []
    assert (project / "outputs").read_text() == "stages=2\nassets=2\n"
    assert "is not empty" in publish("--stage", "out", code=1).stderr


def test_validate_and_the_preflight_apply_pypis_rules(publish, project, github):
    tebuild("validate", cwd=project)
    edit_file(project, "  torch:\n", "  torch:\n    publish_to: [github, pypi]\n    local_version: cu13\n")
    edit_file(project, "torch: [2.11.0]", "torch: [2.10.0, 2.11.0]")
    edit_file(project, "  core:\n    publish_to: [pypi]\n", "  core:\n")
    for text in (tebuild("validate", cwd=project, code=1).stdout, publish("--preflight", code=1).stderr):
        assert all(f"[pypi-{rule}]" in text for rule in ("platform", "version", "name", "needs")), text
    edit_file(project, "[github, pypi]", "[pipy]")
    assert "github and pypi" in tebuild("validate", cwd=project, code=1).stdout


def test_verify_applies_pypis_rules_on_request(tmp_path):
    wheel = write_wheel(
        tmp_path, "Demo", "1.0+cu13", "py3-none-linux_x86_64", requires=["a @ https://example.org/a.whl"]
    )
    tebuild("verify", wheel)
    found = json.loads(tebuild("verify", "--pypi", "--json", wheel, code=1).stdout)["findings"]
    assert {each["rule"] for each in found if each["severity"] == "error"} == {
        "pypi-platform",
        "pypi-name",
        "pypi-metadata",
        "pypi-version",
    }
    tebuild("verify", "--pypi", write_wheel(tmp_path, "demo", "1.0", "py3-none-any"))


def with_gpus(project):
    edit_file(project, "  cuda: [13.0]\n", '  cuda: [13.0]\n  sm: "90;100"\n')
    edit_file(project, "companions:", 'profiles: {small: {set: {sm: "100"}}}\ncompanions:')


@pytest.mark.parametrize("option", ["--set=sm=100", "--profile=small"])
def test_a_core_with_fewer_gpus_than_the_file_lists_is_refused(project, publish, pypi, option):
    with_gpus(project)
    message = publish("--preflight", option, code=1).stderr
    assert message.count("[fewer-gpus]") == 2 and "no code for sm 90" in message
    publish("--preflight", option, "--to=github")
    publish("--preflight", "--set=sm=80;90;100")


def test_such_a_core_is_refused_after_its_build_too(project, publish, pypi, github):
    edit_file(project, "  arch: [x86_64, aarch64]\n", f'  arch: [{ARCH}]\n  sm: "90;100"\n')
    edit_file(project, "companions:", "profiles: {core: {wheels: [core]}}\ncompanions:")
    folder = project / f"dist/core-cu13-{ARCH}"
    tags = f"py3-none-manylinux_2_36_{ARCH}"
    edit_file(project, "  core:\n", "  core:\n    manylinux: 2_36\n")
    core = wheels.write_wheel(
        folder, {"demo/libk.so": wheels.gpu_library("sm_100")}, "demo_cu13", "1.2.0", tags
    )
    edit_manifest(
        folder / "manifest.json",
        **{"file": core.name, "asset": core.name, "sha256": sha256(core), "size": core.stat().st_size},
        names={"platform_tag": tags.split("-")[2]},
    )
    assert "[fewer-gpus]" in publish("--profile=core", "--set=sm=100", code=1).stderr
    assert pypi.uploads == [] and github.writes() == []


def replace_meta(project, *headers, checks=()):
    folder = project / "dist/meta"
    file = wheels.write_wheel(folder, {"demo/__init__.py": ""}, "demo", "1.2.0", headers=headers)
    edit_manifest(
        folder / "manifest.json", sha256=sha256(file), size=file.stat().st_size, checks=list(checks)
    )


# The blank line ends the headers.
BROKEN_README = "\nA `broken link <"


@pytest.mark.parametrize("header", ["Classifier: Topic :: Rockets", BROKEN_README])
def test_no_file_is_staged_while_one_would_be_refused(project, publish, github, header):
    replace_meta(project, header)
    assert "[pypi-metadata]" in publish("--stage=stage", code=1).stderr
    assert not (project / "stage").exists() and github.writes() == []


def test_without_twine_a_description_must_have_rendered_in_its_build(project, publish):
    replace_meta(project, "\nA sound README")
    assert "twine is not on PATH" in publish("--stage=stage", PATH="/nowhere", code=1).stderr
    replace_meta(project, "\nA sound README", checks=[{"name": "pypi", "result": "passed", "detail": ""}])
    publish("--stage=stage", PATH="/nowhere")
    assert (project / "stage/2" / META).samefile(project / "dist/meta" / META)


def test_two_packages_that_are_new_to_pypi_stop_a_trusted_publisher(project, publish, pypi):
    warehouse = {"TWINE_REPOSITORY_URL": pypi.root + "/legacy/", "GITHUB_ACTIONS": "true"}
    for options in (["--preflight"], ["--stage=stage"]):
        message = publish(*options, **warehouse, TWINE_PASSWORD="", code=1).stderr
        assert "demo, demo-cu13 are new to PyPI" in message and "with a token" in message
    assert "new to PyPI" not in publish("--preflight", **warehouse).stderr
    earlier = write_wheel(project / "earlier", "demo", "0.1", "py3-none-any")
    subprocess.run(["twine", "upload", earlier], env=clean_environment(pypi.env), check=True)
    assert "new to PyPI" not in publish("--preflight", **warehouse, TWINE_PASSWORD="").stderr


def test_the_preflight_of_a_dispatch_names_what_pypi_has(project, publish, pypi):
    publish()
    output = project / "output"
    publish("--preflight", "--skip-existing", "--github-output", "--set=python=3.13", GITHUB_OUTPUT=output)
    published = dict(line.split("=", 1) for line in output.read_text().splitlines())["published"]
    urls = dict(each.split("=", 1) for each in published.split())
    assert set(urls) == {"core-cu13-x86_64", "core-cu13-aarch64", "meta"}
    assert urls["meta"].endswith(f"/{META}#sha256={sha256(project / 'dist/meta' / META)}")
    rows = json.loads(tebuild("matrix", "--published", published, cwd=project).stdout)["include"]
    assert {row["wheel"] for row in rows} == {"torch"}
