"""What docs/architecture.md promises, and the import linter cannot see."""

import re
from pathlib import Path

import skcbs
from skcbs._designs.base import Design

PACKAGE = Path(skcbs.__file__).parent


def descendants(cls):
    return {each for child in cls.__subclasses__() for each in (child, *descendants(child))}


def test_every_design_is_a_public_class_of_the_designs_package():
    designs = [design for design in descendants(Design) if design.__module__.startswith("skcbs")]
    assert designs
    for design in designs:
        assert design.__module__.startswith("skcbs._designs.")
        assert getattr(skcbs, design.__name__) is design


def test_the_table_of_layers_lists_the_package():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    first_column = re.findall(r"^\| (.*?) \|", page.partition("## One fit")[0], flags=re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(first_column)))
    modules = {path.stem for path in PACKAGE.glob("*.py")} | {path.parent.name for path in PACKAGE.glob("*/*.py")}
    assert listed == modules - {"__init__", "_docstrings", "_version", "exceptions"}


def test_no_test_or_example_imports_a_folder_whose_name_an_installed_package_may_take():
    root = Path(__file__).parents[1]
    by_name = re.compile(r"^ *(from|import) (benchmarks|examples|tests)\b", re.MULTILINE)
    files = [*root.glob("tests/**/*.py"), *root.glob("examples/*.py")]
    assert [path.name for path in files if by_name.search(path.read_text(encoding="utf-8"))] == []
