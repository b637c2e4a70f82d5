"""Each command on an index's page installs the wheel that it stands for, with the real pip and uv."""

import json
import shutil

import pytest
from support import built_release, tebuild
from support.gpu_release import PYTHON, build_release, write_release
from support.index_properties import check_random_release
from support.index_user import User, sections_of, which, write_other_indexes
from support.static_site import serve_folder
from support.wheels import ARCH, OTHER_ARCH


class Site:
    def __init__(self, folder, url):
        self.folder, self.url, self.project = folder, url, folder / "project"
        self.user = User(folder / "user", url + "pypi")
        write_other_indexes(folder)

    def add(self, tuples, *options, wheel=None, sections=None, code=0, **how):
        """Returns what `index` said."""
        shutil.rmtree(self.project, ignore_errors=True)
        wheel = {"torch_index": self.url + "{cuda_tag}", **(wheel or {})}
        write_release(self.project, tuples, wheel, **(sections or {}))
        build_release(self.project, **how)
        options += ("--out", self.folder / "site", "--base-url", self.url + "site")
        result = tebuild("index", *options, cwd=self.project, code=code)
        return result.stdout + result.stderr

    @property
    def sections(self):
        return sections_of(self.folder / "site")


@pytest.fixture
def site(tmp_path):
    with serve_folder(tmp_path) as server:
        yield Site(tmp_path, server.url)


def test_each_installer_takes_a_wheel_that_runs_and_finds_one_if_there_is_one(tmp_path):
    counts = check_random_release(tmp_path, seed=7, machines=3)
    assert all(counts[outcome] for outcome in ("pip", "uv", "plain", "variant", "none")), counts


@pytest.mark.parametrize("installer", ["pip", "uv", "pyproject"])
@pytest.mark.parametrize("local", [True, False])
def test_each_gpu_gets_its_own_wheel_and_never_a_strangers(site, installer, local):
    """The user has the other GPU's wheel already, and PyPI has the same name and version."""
    site.add([{"sm": sm} | ({"local": f"sm{sm}"} if local else {}) for sm in ("90", "100")])
    for sm in (90, 100):
        [section] = [each for each in site.sections if each.promises(installer, sm, 580)]
        assert f"sm{sm}" in site.user.install(section.command(installer), sm)


def test_the_usual_command_would_take_the_strangers_wheel(site):
    site.add([{"sm": "90"}])
    command = f"pip install demo==1.0 --extra-index-url {site.url}site/cu130/"
    assert site.user.install(command) == "a stranger's"
    assert "sm90" in site.user.install(site.sections[0].command("pip"))


def test_a_command_outlives_the_split_of_its_folder_and_so_does_the_folder(site):
    hopper, blackwell = ({"sm": sm, "local": f"sm{sm}"} for sm in ("90", "100"))
    site.add([blackwell])
    [before] = site.sections
    assert "cu130/ is no longer offered" in site.add([blackwell, hopper])
    assert len(site.sections) == 2 and "sm100" in site.user.install(before.command("uv"), 100)
    site.add([blackwell, hopper], version="2.0")
    command = f"uv pip install --upgrade demo --index {site.url}site/cu130/"
    assert "sm100" in site.user.install(command) and list(site.user.packages.glob("demo-2.0+*"))


def test_the_pyproject_block_takes_torch_from_its_own_index_and_only_plain_wheels(site):
    """A lock of uv has no variants."""
    tuples = [{"torch": "2.11.0", "cuda": "12.8", "sm": "100", "label": "blackwell"}]
    site.add(tuples)
    assert site.sections[0].command("pip") is None and site.sections[0].command("pyproject") is None
    site.add([*tuples, {"torch": "2.11.0", "cuda": "12.8", "sm": "90"}])
    [section] = site.sections
    assert section.promises("uv", 100, 580) and not section.promises("pyproject", 100, 580)
    assert "sm100" in site.user.install(section.command("uv"), 100)
    assert "sm90" in site.user.install(section.command("pyproject")) and site.user.torch() == "2.11.0+cu128"


def test_a_nightly_torch_comes_from_the_nightly_index(site):
    site.add([{"torch": "2.12.0.dev20260301", "sm": "90"}])
    for installer in ("pip", "uv", "pyproject"):
        assert site.url + "nightly/cu130" in site.sections[0].command(installer)


@pytest.mark.parametrize("local, is_served", [("", False), ("cu128", False), ("pt{}", True)])
def test_the_index_for_any_torch_has_every_torch_or_does_not_exist(site, local, is_served):
    tuples = []
    for torch in ("2.8", "2.11"):
        tuples.append(
            {"torch": torch + ".0", "cuda": "12.8", "sm": "90"}
            | ({"local": local.format(torch)} if local else {})
        )
        site.add(tuples, requires=lambda row: [f"torch=={row['torch']}"])
        assert (site.folder / "site/cu128").exists() == is_served
    for torch in ("2.8.0", "2.11.0") if is_served else ():
        command = f"uv pip install demo torch=={torch} --index {site.url}site/cu128/"
        assert f"torch{torch}" in site.user.install(command)


def test_a_wheel_that_is_replaced_by_another_torchs_loses_its_command(site):
    one_folder = {"index": {"folder": "{cuda_tag}"}}
    site.add([{"torch": "2.11.0", "sm": "90"}], sections=one_folder)
    [before] = site.sections
    site.add([{"torch": "2.12.0", "sm": "90"}], "--replace", sections=one_folder)
    assert [section.framework for section in site.sections] == ["2.12.0"]
    assert site.user.run(before.command("pip")).returncode != 0


def test_a_wheel_for_other_gpus_cannot_slip_under_a_command_by_its_tags(site):
    site.add([{"sm": "90"}])
    assert "[rival-wheels]" in site.add([{"sm": "100"}], platform="manylinux_2_28", code=1)
    site.add([{"sm": "90"}], platform="manylinux_2_28")


def test_a_label_keeps_its_meaning_within_a_version(site):
    site.add([{"sm": "90", "label": "fast"}])
    later = [{"sm": "100", "label": "fast", "arch": OTHER_ARCH}]
    assert "[variant-label]" in site.add(later, code=1)
    site.add(later, version="2.0")


def test_wheels_of_one_index_with_different_requirements_are_named(site):
    tuples = [{"sm": "90", "arch": arch} for arch in (ARCH, OTHER_ARCH)]
    said = site.add(tuples, requires=lambda row: ["helper"] if row["arch"] == ARCH else ["absent"])
    assert "[mixed-requirements]" in said and f"linux_{OTHER_ARCH}.whl requires absent" in said
    site.user.install(site.sections[0].command("pip"))
    assert (site.user.packages / "helper").exists()
    apart = [{"sm": "90", "cuda": cuda} for cuda in ("12.8", "13.0")]
    said = site.add(apart, version="2.0", requires=lambda row: [f"runtime{row['cuda'][:2]}"])
    assert "mixed-requirements" not in said


def test_no_command_leaves_a_core_of_ours_to_pypi(tmp_path):
    built_release.build_all(built_release.write_project(tmp_path, PYTHON))
    said = tebuild("index", "--wheel=torch", cwd=tmp_path).stderr
    assert "lacks demo_cu13==1.2.0, which an installer would take from PyPI" in said
    assert sections_of(tmp_path / "site") == []
    tebuild("index", cwd=tmp_path)
    whole = sections_of(tmp_path / "site")
    assert "demo-cu13==1.2.0" in whole[0].command("pip")
    assert "PyPI" not in tebuild("index", "--wheel=torch", cwd=tmp_path).stderr
    assert sections_of(tmp_path / "site") == whole


def test_a_catalog_that_names_no_gpus_gets_them_from_its_wheels(site):
    """Such a catalog had both wheels in one folder."""
    site.add([{"sm": sm, "local": f"sm{sm}"} for sm in ("90", "100")])
    path = site.folder / "site/tebuild-index.json"
    catalog = json.loads(path.read_text())
    for entry in catalog["wheels"]:
        entry |= {"variant": "cu130", "title": "CUDA 13.0"}
        for key in ("id", "choices", "is_described", "requirements", "gpus", "variant_file"):
            del entry[key]
    for folder in site.folder.glob("site/cu130*"):
        shutil.rmtree(folder)
    path.write_text(json.dumps(catalog))
    for place in (site.url + "site", site.folder / "site"):
        assert "+sm100" in which(place, "--python", PYTHON, "--gpu=100")["fit"]["wheels"][0]
    site.add([{"sm": "80"}], version="2.0")
    for sm in (90, 100):
        fit = which(site.url + "site", "--python", PYTHON, "--gpu", sm, "--installer=uv")["fit"]
        assert fit["version"] == "1.0" and f"sm{sm}" in site.user.install(fit["command"], sm)
