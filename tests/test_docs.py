import doctest
import re
from pathlib import Path

import pytest

import foretree.model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def failures(examples, name):
    test = doctest.DocTestParser().get_doctest(
        examples, {"Model": foretree.model.Model}, name, name, 0
    )
    assert test.examples
    return doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_as_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL)
    assert failures("\n".join(blocks), page.name) == 0


def test_the_example_in_the_models_docstring_runs():
    assert failures(foretree.model.Model.__doc__, "Model") == 0


def test_every_link_between_pages_leads_to_a_file_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in PAGES[0].read_text()
