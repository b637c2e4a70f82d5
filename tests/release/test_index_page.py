"""The index's page with 200 wheels, in Chromium. With `--basetemp`, its screenshots stay for a look."""

import shutil
from types import SimpleNamespace

import pytest
from support import tebuild
from support.gpu_release import PYTHON, build_release, write_release
from support.index_user import User, write_other_indexes
from support.static_site import serve_folder

WIDTHS = [1280, 360]
STACKS = [("2.8.0", "12.8"), ("2.11.0", "12.8"), ("2.11.0", "13.0"), ("2.12.0", "13.0")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Version 1.0 has a plain wheel for each set of GPUs. In 2.0, those for Blackwell are variants."""
    folder = tmp_path_factory.mktemp("page")
    write_other_indexes(folder)
    pythons = sorted({PYTHON, "3.10", "3.11", "3.12", "3.13"})[:4]
    rows = [
        {"torch": torch, "cuda": cuda, "python": python, "arch": arch}
        for torch, cuda in STACKS
        for python in pythons
        for arch in ("x86_64", "aarch64")
    ]
    first = [{"sm": "80;90+PTX"}, {"sm": "100"}, {"sm": "120"}]
    second = [{"sm": "80;90"}, {"sm": "100", "label": "sm100"}, {"sm": "120", "label": "sm120"}]
    oldest = [row | {"sm": "80"} for row in rows[:8]]
    with serve_folder(folder) as server:
        for version, kinds in (("0.9", None), ("1.0", first), ("2.0", second)):
            tuples = [row | kind for row in rows for kind in kinds] if kinds else oldest
            for row in tuples:
                if "label" in row:
                    row["label"] += "_cu" + row["cuda"]
            write_release(folder / version, tuples, {"torch_index": server.url + "{cuda_tag}"})
            build_release(folder / version, version)
            tebuild("index", "--out", folder / "site", cwd=folder / version)
        assert len(list(folder.glob("site/files/*/*.whl"))) == 200
        yield SimpleNamespace(folder=folder, url=server.url + "site/", pypi=server.url + "pypi")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # which only tests/release/run installs

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, site):
    errors, contexts = [], []

    def open_page(width=1280, anchor="", **settings):
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(
            browser.new_context(viewport={"width": width, "height": 800}, permissions=permissions, **settings)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith(site.url) or errors.append(request.url))
        page.goto(site.url + anchor)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def pick(page, installer=None, **values):
    for name, value in values.items():
        page.select_option(f"select[name={name}]", value)
    if installer:
        page.click(f"label[for={installer}]")


def shown(page):
    return page.locator("section:visible h2").all_inner_texts()


def fits_the_width(page):
    return page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("installer", ["pip", "uv", "pyproject"])
def test_a_visitor_picks_copies_and_installs(visit, site, tmp_path, width, installer):
    page = visit(width)
    assert shown(page) == ["torch 2.12.0, CUDA 13.0"] and fits_the_width(page)
    page.screenshot(path=tmp_path / "first.png", full_page=True)
    pick(page, installer, version="1.0", framework="2.11.0", cuda="12.8")
    assert len(shown(page)) == 3 and "Pick your GPU" in page.inner_text("#notice")
    pick(page, gpu="103")
    assert shown(page) == ["torch 2.11.0, CUDA 12.8, sm 100"] and fits_the_width(page)
    assert "Driver 580 or later" in page.locator("section:visible").inner_text()
    page.screenshot(path=tmp_path / "picked.png", full_page=True)
    page.locator("button:visible").click()
    user = User(tmp_path / "user", site.pypi)
    assert "sm100" in user.install(page.evaluate("navigator.clipboard.readText()"), 103)
    assert user.torch() == "2.11.0+cu128"


def test_a_choice_without_a_wheel_says_what_to_change(visit, site, tmp_path):
    page = visit()
    pick(page, gpu="120")
    assert shown(page) == [] and "Choose uv" in page.inner_text("#notice")
    pick(page, "uv")
    assert "sm120" in User(tmp_path, site.pypi).install(page.locator("pre:visible").inner_text(), 120)
    pick(page, gpu="75")
    assert shown(page) == [] and "Change one of: GPU" in page.inner_text("#notice")


def test_picking_another_torch_follows_it_to_its_cuda(visit):
    page = visit()
    pick(page, framework="2.8.0")
    assert shown(page) == ["torch 2.8.0, CUDA 12.8"]
    pick(page, version="0.9")
    pick(page, version="2.0", framework="2.12.0")
    pick(page, version="0.9")
    assert shown(page) == ["torch 2.8.0, CUDA 12.8"]


def test_a_link_to_a_build_opens_it(visit):
    page = visit(anchor="#1.0-torch2.11.0-cu128-sm120")
    assert "torch 2.11.0, CUDA 12.8, sm 120" in shown(page)
    page.locator(".overview summary:visible").click()
    page.get_by_role("link", name="torch 2.8.0, CUDA 12.8, sm 100").click()
    page.wait_for_function("document.querySelector('[name=framework]').value == '2.8.0'")
    assert "torch 2.8.0, CUDA 12.8, sm 100" in shown(page)


@pytest.mark.parametrize("width", WIDTHS)
def test_it_works_without_javascript(visit, site, tmp_path, width):
    page = visit(width, java_script_enabled=False)
    assert len(shown(page)) == len(STACKS) and not page.is_visible("#picker")
    page.screenshot(path=tmp_path / "plain.png", full_page=True)
    pick(page, "uv")
    page.get_by_role("link", name="torch 2.11.0, CUDA 13.0").click()
    command = page.locator("section:target code:visible").inner_text().replace("THIS-PAGE/", site.url)
    assert "sm100" in User(tmp_path / "user", site.pypi).install(command, 100)
    page.get_by_text("Version 1.0").click()
    assert len(shown(page)) == 4 * len(STACKS) and fits_the_width(page)
