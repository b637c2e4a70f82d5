"""`which` on an index, a folder, a release and another tool's page."""

import shutil

import pytest
from support import tebuild
from support.github_server import GitHub
from support.gpu_release import PYTHON, as_variant, build_release, gpu_wheel, write_release
from support.index_user import User, which, write_other_indexes
from support.stand_in_driver import stand_in_driver
from support.static_site import serve_folder
from support.wheels import ARCH, OTHER_ARCH, members_of

MACHINE = {"python": PYTHON, "torch": "2.11.0+cu130", "gpu": "H100", "driver": "580.65.06", "glibc": "2.28"}
TAGS = "cp{0}-cp{0}-linux_{1}".format(PYTHON.replace(".", ""), ARCH)


def machine(**changes):
    return [f"--{key}={value}" for key, value in (MACHINE | changes).items()]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """torch 2.11 with CUDA 13 for two GPUs, and torch 2.8 with CUDA 12.8 for one."""
    folder = tmp_path_factory.mktemp("which")
    write_other_indexes(folder)
    tuples = [{"torch": "2.11.0", "sm": sm} for sm in ("90", "100")]
    write_release(folder / "project", [*tuples, {"torch": "2.8.0", "cuda": "12.8", "sm": "80+PTX"}])
    build_release(folder / "project", platform="manylinux_2_28")
    tebuild("index", "--out", folder / "site", cwd=folder / "project")
    with serve_folder(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture
def user(served, tmp_path):
    return User(tmp_path / "user", served.url + "pypi")


def test_it_asks_this_machines_python_and_driver_and_leaves_its_torch_alone(served, user, tmp_path):
    assert user.run(f"uv pip install torch==2.11.0+cu130 --index {served.url}cu130").returncode == 0
    env = {"PATH": user.env["PATH"], **stand_in_driver(tmp_path, sm=100)}
    result = tebuild("which", served.url + "site/", env=env)
    assert f"Python {PYTHON} on {ARCH}" in result.stderr
    assert "torch 2.11.0 for CUDA 13.0, sm_100, driver 580" in result.stderr
    assert result.stdout.startswith("pip install") and "sm100" in user.install(result.stdout)
    assert user.torch() == "2.11.0+cu130"


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"gpu": "RTX 4090"}, "demo runs on sm 90, and not on L4, L40, RTX 40 (sm_89)"),
        ({"gpu": "none"}, "it needs an NVIDIA GPU"),
        ({"driver": "12.9"}, "it needs driver 580 or later, and this one is 575"),
        ({"python": "3.13t"}, f"demo is for Python {PYTHON}, not 3.13t"),
        ({"torch": "2.12.0+cu130"}, "it is for torch 2.11.0, not 2.12.0"),
        ({"torch": "2.11.0a0"}, "it is for torch 2.11.0, not 2.11.0a0"),
        ({"torch": "2.11.0+cu126"}, "it is for CUDA 13.0, and this torch is for CUDA 12.6"),
        ({"torch": "2.11.0+cpu"}, "it is for CUDA 13.0, and this torch is for the CPU"),
        ({"arch": OTHER_ARCH}, f"demo has no wheel for Linux on {OTHER_ARCH}"),
        ({"glibc": "2.17"}, "demo needs glibc 2.28, and this one is 2.17"),
    ],
)
def test_a_near_miss_has_its_one_reason(served, change, reason):
    result = tebuild("which", served.url + "site/", *machine(**change), code=1)
    assert f"  demo 1.0, torch 2.11.0, CUDA 13.0, sm 90: {reason}\n" in result.stderr and not result.stdout


def test_without_torch_it_takes_the_newest_that_the_driver_runs(served):
    for driver, torch, notes in ((580, "2.11.0", 0), (570, "2.8.0", 1)):
        fit = which(served.url + "site", *machine(torch="none", driver=driver))["fit"]
        assert f"torch=={torch}" in fit["command"] and len(fit["notes"]) == notes
    which(served.url + "site", *machine(torch="none", driver=550), code=1)


def test_every_gpu_of_the_machine_counts(served):
    which(served.url + "site", *machine(), "--gpu=B200", code=1)


@pytest.mark.parametrize(
    "place", ["{url}site/torch2.11.0-cu130-sm90/", "{url}site/index.html", "site", "project/dist"]
)
def test_every_place_gives_a_command_that_works(served, user, place):
    place = place.format(url=served.url) if "{" in place else served.folder / place
    assert "sm100" in user.install(
        which(place, *machine(gpu="B300"), "--installer=uv")["fit"]["command"], 103
    )


def test_a_release_is_read_from_its_manifest_and_its_assets_get_installable_names(served, user):
    """These manifests list no GPUs, like those of earlier releases, so the rows' count."""
    with GitHub() as github:
        github.add_release("v1.0")
        tebuild("publish", "--tag=v1.0", cwd=served.folder / "project", env=github.env)
        for other in ("v0.9.1", "wheels", "v1.1rc1"):  # made later, so GitHub lists them first
            github.add_release(other)
        for path in ("releases", "releases/tag/v1.0"):
            place = f"{github.web_url.rstrip('/')}/{github.repository}/{path}"
            fit = which(place, *machine(gpu="B200"), "--installer=uv", env=github.env)["fit"]
            assert not fit["notes"] and "sm100" in user.install(fit["command"], 100)


def test_wheels_of_another_tool_are_judged_by_their_names_and_binaries(tmp_path, user):
    for torch, sm in (("2.11", "90"), ("2.12", "100")):
        gpu_wheel(tmp_path / "w", sm, version=f"1.0+cu13torch{torch}cxx11abiTRUE", tags=TAGS, note=torch)
    (tmp_path / "w/damaged-1.0-py3-none-any.whl").write_text("not a zip")
    result = tebuild("which", tmp_path / "w", *machine(), "--installer=uv")
    assert (
        "damaged-1.0-py3-none-any.whl is left out" in result.stderr and user.install(result.stdout) == "2.11"
    )
    which(tmp_path / "w", *machine(gpu="B200"), code=1)


def test_a_wheel_on_another_tools_page_is_read_before_it_is_named(tmp_path, user):
    for version, sm, torch in (("1.0", "90", "2.11.0"), ("2.0", "100", "2.11.0"), ("3.0", "90", "2.12.0")):
        wheel = gpu_wheel(tmp_path / "w", sm, version=version, note=version, requires=[f"torch>={torch}"])
    metadata = members_of(wheel)["demo-3.0.dist-info/METADATA"]
    wheel.with_name(wheel.name + ".metadata").write_bytes(metadata)
    with serve_folder(tmp_path / "w") as server:
        fit = which(server.url, *machine(), "--installer=uv")["fit"]
        assert f"/{wheel.name}" not in server.paths and user.install(fit["command"]) == "1.0"
        which(server.url, *machine(torch="2.11.0+cu128"), code=1)
        for number in range(6):
            gpu_wheel(tmp_path / "w", "100", version=f"4.{number}")
        assert "--package 'demo<=2.0'" in tebuild("which", server.url, *machine(), code=1).stderr


def test_the_variants_on_another_tools_page_are_read_until_one_fits(tmp_path):
    for sm in ("100", "90"):
        as_variant(gpu_wheel(tmp_path, sm), f"sm{sm}")
    with serve_folder(tmp_path) as server:
        assert which(server.url, *machine())["fit"]["wheels"] == [f"demo-1.0-py3-none-linux_{ARCH}-sm90.whl"]


def test_an_older_version_that_fits_is_named_beside_the_newer_that_does_not(tmp_path):
    for version, sm in (("1.0", "90"), ("2.0", "100"), ("3.0rc1", "90")):
        gpu_wheel(tmp_path, sm, version=version)
    answer = which(tmp_path, *machine(torch="none"))
    assert answer["fit"]["version"] == "1.0" and [miss["version"] for miss in answer["near_misses"]] == [
        "2.0"
    ]
    assert which(tmp_path, *machine(torch="none"), "--package=demo>2")["fit"]["version"] == "3.0rc1"
    gpu_wheel(tmp_path, "90", name="other")
    assert "name one with --package" in tebuild("which", tmp_path, *machine(), code=2).stderr


def test_a_folders_name_stays_text_in_the_command(served, user, tmp_path):
    folder = shutil.copytree(served.folder / "project/dist", tmp_path / "it's $(touch made) here")
    assert "sm90" in user.install(which(folder, *machine(), "--installer=uv")["fit"]["command"])
    assert not (user.folder / "made").exists()


@pytest.mark.parametrize(
    "option", ["gpu=Voodoo", "driver=new", "torch=latest", "cuda=x", "arch=z80", "python=3.1"]
)
def test_a_wrong_option_is_named(served, option):
    key, value = option.split("=")
    assert f"--{key}" in tebuild("which", served.folder / "site", *machine(**{key: value}), code=2).stderr


def test_a_wrong_place_is_named_without_its_password(served, tmp_path):
    said = tebuild("which", served.url.replace("//", "//me:hunter2@") + "absent/", *machine(), code=1).stderr
    assert "absent/" in said and "hunter2" not in said
    assert "has no wheels" in tebuild("which", tmp_path, *machine(), code=1).stderr
    assert "neither a folder nor a URL" in tebuild("which", "acme.github.io/demo", *machine(), code=2).stderr
    (tmp_path / "tebuild-index.json").write_text('{"format": 1, "wheels": [{}]}')
    assert "is damaged" in tebuild("which", tmp_path, *machine(), code=1).stderr
