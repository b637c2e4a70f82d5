"""`downloader`, with setup.py files that ask in several ways. Their containers have no network."""

import re
from pathlib import Path

import pytest
from support.engines import HOST
from support.projects import checks_of, only, tiny_project

NAME = f"tiny-1.0+cpu-cp312-linux_{HOST}.whl"
RELEASES = "https://github.com/acme/tiny/releases/download"
PRELUDE = """
import os, platform, subprocess, sys, urllib.request
name = f"tiny-1.0+cpu-cp{{sys.version_info[0]}}{{sys.version_info[1]}}-linux_{{platform.machine()}}.whl"
url = f"{releases}/v1.0/{{name}}"
if "bdist_wheel" in sys.argv:
    assert not os.path.exists("touched"), "the check and the build share a tree"
    open("touched", "w").close()
    if not os.environ.get("FORCE_BUILD"):
        try:
            {request}
        except OSError:
            pass
"""
URLLIB = "urllib.request.urlretrieve(url.replace('+', '%2B'), name)"


def build(podman, folder, request=URLLIB, code=0, project=None, row=None, options=(), **keys):
    wheel = {
        "asset": "{package}-{version}+cpu-{python_tag}-linux_{arch}.whl",
        "env": {"FORCE_BUILD": "1"},
        "downloader": {"unset": ["FORCE_BUILD"]},
    }
    prelude = PRELUDE.format(releases=RELEASES, request=request)
    project = {"name": "tiny", "repository": "acme/tiny", **(project or {})}
    file = tiny_project(folder / "project", prelude=prelude, row=row, wheel=wheel | keys, project=project)
    return only(podman.wheel(file, "--out", folder / "out", *options, code=code))


@pytest.mark.release
def test_the_address_that_setup_asks_for_is_recorded(podman, tmp_path):
    outcome = build(podman, tmp_path)
    assert checks_of(outcome)["downloader"] == "passed" and outcome["manifest"]["asset"] == NAME
    assert f"{RELEASES}/v1.0/{NAME.replace('+', '%2B')}" in outcome["manifest"]["checks"][-1]["detail"]


def test_another_name_and_tag_are_shown_before_the_build(podman, tmp_path):
    outcome = build(podman, tmp_path, code=1, asset="{package}-{version}.whl", project={"tag": "{version}"})
    assert outcome["cause"] == "check failed" and "==> build" not in Path(outcome["log"]).read_text()
    assert outcome["message"] == (
        f"setup.py asks for {NAME} under the tag v1.0, "
        "but the wheel would be published as tiny-1.0.whl under the tag 1.0"
    )


@pytest.mark.release
@pytest.mark.parametrize(
    "way",
    [
        "subprocess.call(['curl', '-fLO', url])",
        "subprocess.call(f'wget -q {url}', shell=True)",
        "import requests; requests.head(url + '.sha256'); requests.get(url).raise_for_status()",
        "urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)",
        "subprocess.call(['python', '-c', f'import urllib.request as u; u.urlopen({url!r})']); sys.exit(1)",
    ],
)
def test_any_client_is_seen(podman, tmp_path, way):
    outcome = build(podman, tmp_path, way, options=["--no-smoke-test"], build_requires=["requests"])
    assert checks_of(outcome)["downloader"] == "passed"


@pytest.mark.release
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"downloader": {"unset": ["MISSPELT"]}}, f"builds from source without asking for {NAME}"),
        ({"project": {"repository": "fork/tiny"}}, "v1.0 of acme/tiny, but"),
        ({"publish_to": ["pypi"], "platform": "manylinux"}, "but the wheel goes to no release"),
        ({"options": ["--rehearse"], "asset": "other.whl"}, "published as other.whl"),
        ({"options": ["--slice=1/2"], "asset": "other.whl"}, "published as other.whl"),
        ({"row": {"python": ["3.12", "3.13"]}, "shared_by": ["python"]}, "on python=3.13, setup.py asks for"),
    ],
)
def test_what_would_make_users_compile_is_refused(podman, tmp_path, changes, words):
    outcome = build(podman, tmp_path, code=1, **changes)
    assert words in outcome["message"]
    assert not re.search("^==> (build|rehearsal|slice)", Path(outcome["log"]).read_text(), re.M)


@pytest.mark.release
def test_the_finished_wheels_name_is_compared_too(podman, tmp_path):
    request = "urllib.request.urlopen(url.replace(name, f'tiny-manylinux_2_34_{platform.machine()}.whl'))"
    outcome = build(podman, tmp_path, request, code=1, asset="tiny-{platform_tag}.whl", platform="manylinux")
    assert "asks for tiny-manylinux_2_34" in outcome["message"]
    assert "==> build" in Path(outcome["log"]).read_text()


@pytest.mark.release
def test_the_check_has_no_network_even_where_the_build_has(podman, tmp_path):
    request = f"assert len(open('/proc/net/route').readlines()) < 2; {URLLIB}"
    options = ["--run-arg=--network", "--run-arg=host", "--no-smoke-test"]
    assert checks_of(build(podman, tmp_path, request, options=options))["downloader"] == "passed"
