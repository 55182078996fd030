"""The manual's code runs and prints what is shown, its links lead somewhere, and its reference is complete."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES_THAT_SHOW_ALL_OUTPUT = [ROOT / "README.md", *ROOT.glob("docs/tutorials/*.md")]
# A Python block, and the text block with its output if one follows.
CODE_AND_OUTPUT = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
MODULES = ["skcbs", "skcbs.exceptions", "skcbs.inspection", "skcbs.metrics", "skcbs.planning", "skcbs.plotting"]


def read(path):
    return path.read_text(encoding="utf-8")


def lines_of(text):
    return [line.rstrip() for line in text.splitlines()]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.manual
@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_prints(path, scratch, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.manual
@pytest.mark.parametrize("path", [page for page in PAGES if "```python" in read(page)], ids=lambda path: path.name)
def test_code_blocks_run_in_order_and_print_what_is_shown(path, scratch, capsys):
    namespace = {"__name__": "__main__"}
    for code, shown in CODE_AND_OUTPUT.findall(read(path)):
        exec(compile(code, path.name, "exec"), namespace)
        printed = capsys.readouterr().out
        if shown or path in PAGES_THAT_SHOW_ALL_OUTPUT:
            assert lines_of(printed) == lines_of(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", read(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_reference_shows_exactly_the_public_names():
    public = {f"{module}.{name}" for module in MODULES for name in import_module(module).__all__}
    assert set(re.findall(r"^::: (\S+)", read(ROOT / "docs/api.md"), re.MULTILINE)) == public
