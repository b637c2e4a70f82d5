import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
from support import TEBUILD, clean_environment, tebuild
from support.built_release import build_all, edit_manifest, sha256, write_project, write_wheel
from support.github_server import GitHub
from support.index_user import User, sections_of
from support.projects import write_files
from support.static_site import serve_folder

PYTHON = "{}.{}".format(*sys.version_info)
SECOND_TORCH = f"tuples:\n  - {{python: {PYTHON}, torch: 2.8.0, cuda: 12.9.1, arch: [x86_64, aarch64]}}\n"
INSTALLERS = {
    "pip": [sys.executable, "-m", "pip", "install", "--no-cache-dir"],
    "uv": ["uv", "pip", "install", "--no-cache", "--python", sys.executable],
}


@pytest.fixture
def project(tmp_path):
    build_all(write_project(tmp_path, PYTHON, SECOND_TORCH))
    return tmp_path


def files_in(site):
    return {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "pip",
        "uv",
        # What the page of an earlier release printed.
        "pip install demo-torch==1.2.0 demo-cu13==1.2.0 demo==1.2.0 torch==2.11.0 --extra-index-url {}torch2.11.0-cu130/",
    ],
)
def test_the_command_on_the_page_installs_that_build(project, command):
    write_wheel(project / "pypi/torch", "torch", "2.11.0", "py3-none-any")
    with serve_folder(project) as server:
        tebuild("index", "--base-url", server.url + "site", cwd=project)
        user = User(project / "user", server.url + "pypi/")
        result = user.run(
            sections_of(project / "site")[0].command(command) or command.format(server.url + "site/")
        )
    assert result.returncode == 0, result.stderr
    imports = "import demo, demo_cu13, demo_torch, torch; print(demo_torch.NOTE)"
    assert subprocess.check_output([user.python, "-c", imports]) == b"2.11.0+cu130\n"
    assert any(path.endswith(f"linux_{platform.machine()}.whl.metadata") for path in server.paths)


def test_each_torch_and_cuda_has_its_own_index_and_command(project):
    result = tebuild("index", "--base-url", "https://example.org/w/", cwd=project)
    assert "https://example.org/w/torch2.8.0-cu129/" in result.stdout
    listed = re.findall(r'href="(.*?)/"', (project / "site/torch2.8.0-cu129/index.html").read_text())
    assert sorted(listed) == ["demo", "demo-cu12", "demo-torch"]
    assert sections_of(project / "site")[1].command("pip").replace("\\\n  ", "").splitlines() == [
        "pip install --force-reinstall --no-deps --no-index"
        " --find-links https://example.org/w/torch2.8.0-cu129/1.2.0/wheels.html"
        " demo-torch==1.2.0 demo-cu12==1.2.0 demo==1.2.0 &&",
        "pip install torch==2.8.0+cu129 --extra-index-url https://download.pytorch.org/whl/cu129",
    ]
    assert len(list(project.glob("site/files/*/*.whl"))) == 9


def test_every_link_leads_to_the_bytes_that_it_promises(project):
    tebuild("index", cwd=project)
    link = re.compile(
        r'href="(.*?)#sha256=(\w+)" data-requires-python="&gt;=3.9" data-core-metadata="sha256=(\w+)"'
    )
    links = [
        (page, *found)
        for page in project.glob("site/*/*/index.html")
        for found in link.findall(page.read_text())
    ]
    assert len(links) == 10
    for page, href, wheel_digest, metadata_digest in links:
        for suffix, digest in [("", wheel_digest), (".metadata", metadata_digest)]:
            assert hashlib.sha256((page.parent / unquote(href + suffix)).read_bytes()).hexdigest() == digest


def test_a_rerun_changes_nothing_and_a_new_version_keeps_the_old(project):
    tebuild("index", cwd=project)
    before = files_in(project / "site")
    tebuild("index", cwd=project)
    assert files_in(project / "site") == before
    build_all(project, version="1.10.0")
    tebuild("index", cwd=project)
    page = (project / "site/torch2.11.0-cu130/demo/index.html").read_text()
    assert ">demo-1.2.0-" in page and ">demo-1.10.0-" in page
    assert "<small>1.10.0</small>" in (project / "site/index.html").read_text()


def test_the_newest_final_version_leads_the_page(project):
    for version, lead in (("1.0b1", "1.0b1"), ("1.0a10", "1.0b1"), ("0.9", "0.9")):
        build_all(project, version=version)
        tebuild("index", cwd=project)
        assert f"<small>{lead}</small>" in (project / "site/index.html").read_text()


def test_runs_at_the_same_time_keep_every_version(project):
    versions = [f"1.{minor}" for minor in range(4)]
    for version in versions:
        build_all(project, version=version)
        (project / "dist").rename(project / version)
    runs = [subprocess.Popen([TEBUILD, "index", "--dir", version], cwd=project) for version in versions]
    assert [run.wait() for run in runs] == [0] * len(runs)
    page = (project / "site/torch2.11.0-cu130/demo/index.html").read_text()
    assert sorted(re.findall(r">demo-(.*?)-", page)) == versions


def test_other_bytes_under_one_name_need_replace(project):
    tebuild("index", cwd=project)
    before = files_in(project / "site")
    build_all(project, note="again")
    assert "[different-asset]" in tebuild("index", cwd=project, code=1).stderr
    assert files_in(project / "site") == before
    tebuild("index", "--replace", cwd=project)
    wheels = set(project.glob("site/files/*/*.whl"))
    assert len(wheels) == 9 and not wheels & set(before)


def test_wheels_of_one_name_and_one_torch_are_told_apart(tmp_path):
    file = write_project(tmp_path) / "tebuild.yaml"
    file.write_text(file.read_text().replace("matrix:\n", "matrix:\n  flavour: [fast, <b>/../x]\n"))
    build_all(tmp_path)
    tebuild("index", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.glob("site/torch*")) == [
        "torch2.11.0-cu130-flavour_b__.._x",
        "torch2.11.0-cu130-flavourfast",
    ]
    assert "flavour &lt;b&gt;/../x" in (tmp_path / "site/index.html").read_text()


def add_settings(project, text):
    with (project / "tebuild.yaml").open("a") as file:
        file.write(text + "\n")


def installed_note(project, installer, *arguments):
    target = project / "target"
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(
        [*INSTALLERS[installer], "--target", target, *arguments], check=True, env=clean_environment()
    )
    return (target / "demo_torch/__init__.py").read_text()


@pytest.mark.parametrize("installer", INSTALLERS)
def test_flat_pages_and_folders_take_their_names_from_templates(project, installer):
    add_settings(project, 'index: {folder: "{cuda_tag}/pt{torch_minor}", page: "torch-{torch}+{cuda_tag}"}')
    tebuild("index", "--find-links", cwd=project)
    with serve_folder(project / "site") as server:
        for source in (
            ["--no-index", "-f", server.url + "torch-2.8.0+cu129.html"],
            ["-i", server.url + "cu129/pt2.8/"],
        ):
            assert "2.8.0+cu129" in installed_note(project, installer, "demo-torch", *source)
    build_all(project, version="1.3.0")
    tebuild("index", cwd=project)
    assert "demo-1.3.0" in (project / "site/torch-2.8.0+cu129.html").read_text()


def test_the_json_pages_say_what_the_html_pages_say(project):
    tebuild("index", cwd=project)
    folder = project / "site/torch2.11.0-cu130"
    for name in [each["name"] for each in json.loads((folder / "index.json").read_text())["projects"]]:
        page = json.loads((folder / name / "index.json").read_text())
        assert (page["meta"], page["name"], page["versions"]) == ({"api-version": "1.1"}, name, ["1.2.0"])
        links = [f"{file['url']}#sha256={file['hashes']['sha256']}" for file in page["files"]]
        assert links == re.findall('href="(.*?)"', (folder / name / "index.html").read_text())


def test_wheels_that_pin_their_torch_share_an_index_for_their_cuda(tmp_path):
    file = write_project(tmp_path, PYTHON) / "tebuild.yaml"
    text = file.read_text().replace("torch: [2.11.0]", "torch: [2.10.0, 2.11.0]")
    file.write_text(text + 'index: {folder: "{cuda_tag}"}\n')
    manifests = build_all(tmp_path)
    assert "two wheels named demo_torch-1.2.0-" in tebuild("index", cwd=tmp_path, code=1).stderr
    file.write_text(re.sub("    asset: .*", '    local_version: "pt{torch_minor}"', text))
    for id, path in manifests.items():
        if found := re.search(r"torch(2\.\d+)", id):
            tag = json.loads(path.read_text())["file"].split("-", 2)[2].removesuffix(".whl")
            wheel = write_wheel(
                path.parent, "demo_torch", f"1.2.0+pt{found[1]}", tag, found[1], [f"torch=={found[1]}.*"]
            )
            edit_manifest(
                path, file=wheel.name, asset=wheel.name, sha256=sha256(wheel), size=wheel.stat().st_size
            )
            write_wheel(tmp_path / "torch", "torch", found[1], "py3-none-any")
    with GitHub() as github, serve_folder(tmp_path / "site") as server:
        github.add_release("v1.2.0")
        tebuild("publish", "--tag=v1.2.0", cwd=tmp_path, env=github.env)
        tebuild(
            "index", "--link-assets", cwd=tmp_path, env=github.env | {"GITHUB_SERVER_URL": github.web_url}
        )
        assert not (tmp_path / "site/files").exists()
        sources = ["-i", server.url + "cu130/", "-f", tmp_path / "torch"]
        for installer in INSTALLERS:
            assert "2.10" in installed_note(tmp_path, installer, "demo-torch", "torch==2.10", *sources)


def test_an_asset_whose_name_is_not_installable_is_copied(project):
    tebuild("index", "--link-assets", "--repository=acme/demo", cwd=project)
    assert {path.name.split("-")[0] for path in project.glob("site/files/*/*.whl")} == {"demo_torch"}
    link = "https://github.com/acme/demo/releases/download/v1.2.0/demo-1.2.0-py3-none-any.whl#sha256="
    assert link in (project / "site/torch2.8.0-cu129/demo/index.html").read_text()


def test_a_new_folder_keeps_the_versions_that_are_deployed(project):
    with serve_folder(project) as server:
        add_settings(project, f"index: {{url: '{server.url}site'}}")
        assert "starts empty" in tebuild("index", "--keep-deployed", cwd=project).stderr
        build_all(project, version="1.3.0")
        tebuild("index", "--keep-deployed", "--out=next", cwd=project)
        assert len(list(project.glob("next/files/*/*.whl*"))) == 36
        next(project.glob("site/files/*/*.whl")).unlink()
        assert "HTTP 404" in tebuild("index", "--keep-deployed", "--out=third", cwd=project, code=3).stderr


@pytest.mark.parametrize(
    "live", ["index.html", "old/demo-1.0-py3-none-any.whl", "torch2.8.0-cu129/demo/index.html"]
)
def test_a_deployed_site_without_a_catalog_is_not_dropped(project, live):
    write_files(project / "live", {"index.html": "Coming soon"} if live.startswith("torch") else {})
    (project / "live").mkdir(exist_ok=True)
    with serve_folder(project / "live") as server:
        options = ("index", "--keep-deployed", f"--base-url={server.url}")
        assert "starts empty" in tebuild(*options, "--out=first", cwd=project).stderr
        write_files(project / "live", {live: '<a href="demo-1.0-py3-none-any.whl">demo</a>'})
        assert "would drop all that it offers" in tebuild(*options, cwd=project, code=1).stderr
    assert not list(project.glob("site/*"))


def test_the_password_of_the_base_url_is_in_no_page_or_message(project):
    result = tebuild("index", "--base-url=https://me:hunter2@example.invalid/w", cwd=project)
    pages = "".join(page.read_text() for page in project.glob("site/**/index.*"))
    assert "https://example.invalid/w/" in pages and "hunter2" not in pages + result.stdout + result.stderr


def test_a_page_of_the_users_is_never_replaced(project):
    write_files(project, {"site/torch2.8.0-cu129/index.html": "mine"})
    assert "that tebuild did not write" in tebuild("index", cwd=project, code=1).stderr
    assert (project / "site/torch2.8.0-cu129/index.html").read_text() == "mine"


@pytest.mark.parametrize(
    "section", ["{folder: '../{cuda_tag}'}", "{page: index, find_links: true}", "{folder: '{nope}'}"]
)
def test_a_name_that_would_damage_the_site_is_refused(project, section):
    add_settings(project, "index: " + section)
    tebuild("index", cwd=project, code=1)
    assert not (project / "site").exists()


def test_bad_input_writes_nothing(project):
    (project / "site").mkdir()
    (project / "site/index.html").write_text("mine")
    assert "that tebuild did not write" in tebuild("index", cwd=project, code=1).stderr
    assert "is not a URL" in tebuild("index", "--base-url", "example.org", cwd=project, code=2).stderr
    (project / "site/tebuild-index.json").write_text("{")
    assert "is damaged" in tebuild("index", cwd=project, code=1).stderr
    shutil.rmtree(project / "dist/meta")
    assert "meta was not built" in tebuild("index", "--out", "other", cwd=project, code=1).stderr
    assert (project / "site/index.html").read_text() == "mine" and not (project / "other").exists()


def test_a_selection_keeps_the_companions_that_it_needs(project):
    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("  core:\n", "  core:\n    needs: [meta]\n"))
    tebuild("index", "--only=cuda=13", "--only=arch=x86_64", cwd=project)
    assert (project / "site/torch2.11.0-cu130/demo/index.html").exists()
    with GitHub() as github:
        github.add_release("v1.2.0")
        tebuild("publish", "--tag=v1.2.0", "--only=cuda=13", cwd=project, env=github.env)
        assert "demo-1.2.0-py3-none-any.whl" in github.names("v1.2.0")


def test_a_site_that_is_too_large_for_pages_is_refused_before_it_is_written(project):
    tebuild("index", "--only=cuda=13", cwd=project)
    catalog = project / "site/tebuild-index.json"
    catalog.write_text(re.sub(r'"size": ?\d+', '"size": 300000000', catalog.read_text()))
    before = files_in(project / "site")
    pages = ["--only=cuda=12", "--base-url=https://acme.github.io/demo/"]
    message = tebuild("index", *pages, cwd=project, code=1).stderr
    assert "[site-size]" in message and "link_assets" in message and files_in(project / "site") == before
    tebuild("index", "--only=cuda=12", "--base-url=https://wheels.example.org/", cwd=project)


def test_check_compares_the_served_catalog_with_the_folder(project):
    with serve_folder(project / "served") as server:
        check = ["index", "--check", "--base-url", server.url]
        tebuild("index", "--only=cuda=13", "--out=served", cwd=project)
        tebuild("index", cwd=project)
        assert "lacks torch2.11.0-cu130/" in tebuild(*check, cwd=project, code=1).stderr
        tebuild("index", "--out=served", cwd=project)
        tebuild(*check, cwd=project)


def test_a_wheel_from_a_dirty_tree_is_refused_as_publish_refuses_it(tmp_path):
    project = write_project(tmp_path / "project")
    for manifest in build_all(project).values():
        edit_manifest(manifest, source={"digest": "d", "revision": "abc", "dirty": "true"})
    assert "[dirty-source]" in tebuild("index", cwd=project, code=1).stderr
    assert not (project / "site/index.html").exists()
    assert "[dirty-source]" in tebuild("index", "--allow-mismatch", cwd=project).stderr
