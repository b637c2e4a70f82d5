"""The manual's release files validate, its commands parse, and its links lead somewhere."""

import json
import re
import shlex
import textwrap

import pytest
import yaml
from support import ROOT, tebuild

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^ *```{language}\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
    return [
        (page.name, textwrap.dedent(text)) for page in PAGES for text in pattern.findall(page.read_text())
    ]


def test_the_manual_has_at_most_22_pages_and_the_readme_lists_each():
    pages = sorted(page.name for page in ROOT.glob("docs/*.md"))
    assert len(pages) <= 22
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == pages


def test_release_files_validate(tmp_path):
    files = [
        (page, text) for page, text in blocks("yaml") if {"matrix", "tuples"} & set(yaml.safe_load(text))
    ]
    assert {"README.md", "release-file.md"} <= {page for page, _ in files}
    for number, (page, text) in enumerate(files):
        (tmp_path / f"{page}-{number}.yaml").write_text(text)
    tebuild("validate", *tmp_path.iterdir())


def test_commands_use_options_that_exist():
    lines = [line for _, text in blocks("sh") for line in text.replace("\\\n", " ").splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tebuild ")]
    assert len(commands) > 20
    for words in commands:
        usage = tebuild(*words[: 2 if words[0] in ("image", "cache") else 1], "--help").stdout
        assert {word for word in words if word.startswith("--")} <= set(re.findall(r"--[\w-]+", usage)), words


def test_every_command_is_listed_and_has_an_example():
    names = re.findall(r"^  ([a-z]+) ", tebuild("--help").stdout, re.MULTILINE)
    assert "wheel" in names
    for name in names:
        assert f"`{name}`" in (ROOT / "docs/commands.md").read_text()
        assert f"tebuild {name}" in tebuild(name, "--help").stdout.partition("Example:")[2]


def test_every_cuda_component_is_listed():
    for name in json.loads((ROOT / "data/toolkit.json").read_text())["components"]:
        assert f"`{name}`" in (ROOT / "docs/building.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
        ], path
