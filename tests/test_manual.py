"""Every example and every code block of the manual runs, and the reference shows exactly the public names."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = ["skcbs", "skcbs.exceptions", "skcbs.inspection", "skcbs.metrics", "skcbs.planning", "skcbs.plotting"]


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
@pytest.mark.parametrize(
    "path", [page for page in PAGES if "```python" in page.read_text()], ids=lambda path: path.name
)
def test_code_blocks_run_in_order(path, scratch):
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE):
        exec(compile(block, path.name, "exec"), namespace)


def test_the_reference_shows_exactly_the_public_names():
    public = {f"{module}.{name}" for module in MODULES for name in import_module(module).__all__}
    assert set(re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)) == public
