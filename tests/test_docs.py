"""The manual's examples run, and what it names exists."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import wakeful

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_examples_give_what_is_shown(page, cli):
    text = page.read_text("utf-8")
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for command, shown in re.findall(r"^\$ wakeful (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            printed = cli(shlex.split(command)).stdout
            assert doctest.OutputChecker().check_output(
                shown or "...", printed, doctest.ELLIPSIS
            ), printed
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


@each_page
def test_links_and_named_tests_exist(page):
    text, tests = (
        page.read_text("utf-8"),
        "".join(f.read_text("utf-8") for f in ROOT.glob("tests/**/*.py")),
    )
    for name in re.findall(r"`(test_\w+)`", text):
        assert f"def {name}(" in tests
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()


def test_the_api_page_and_the_reference_list_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert set(re.findall(r"::: wakeful\.(\w+)", reference)) == set(wakeful.__all__)
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in wakeful.__all__:
        for public in [name, *getattr(getattr(wakeful, name), "__all__", [])]:
            assert f"`{public}" in text


@pytest.mark.parametrize(
    "script", ["usps", "screening", "multitask", "adaptive_regret", "returning_experts"]
)
def test_the_thesis_page_shows_what_the_scripts_print(script, shared, tmp_path):
    command = [sys.executable, ROOT / "thesis" / f"{script}.py", shared / "data", "--out", tmp_path]
    printed = subprocess.check_output(command, text=True)
    assert printed in (ROOT / "docs" / "thesis.md").read_text("utf-8")
    assert printed or list(tmp_path.glob("*.png"))
