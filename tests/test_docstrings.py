"""Every public docstring passes numpydoc's validation, and describes the object as it is."""

import ast
import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import plotting
from skcbs._docstrings import SHARED

docscrape = pytest.importorskip("numpydoc.docscrape")
validation = pytest.importorskip("numpydoc.validate")

IGNORED = {
    "ES01": "Where the summary says it all, a second paragraph would be padding.",
    "RT02": "A lone result may have a name, as in scikit-learn.",
}
IGNORED_IN_METHODS = {
    "SA01": "The class lists what is related.",
    "EX01": "The class has the example.",
}
IGNORED_IN_RESULTS = {"PR01": "Users never build a result, so its fields are listed as attributes."}

MODULES = [skcbs, *(getattr(skcbs, name) for name in skcbs._MODULES)]
PUBLIC = [f"{module.__name__}.{name}" for module in MODULES for name in module.__all__]


def own_methods(name):
    """A class's public methods, but for those that scikit-learn writes."""
    cls = resolve_name(name)
    if not inspect.isclass(cls):
        return []
    bases = [base for base in cls.__mro__ if base.__module__.startswith("skcbs.")]
    members = {member for base in bases for member in vars(base) if not re.fullmatch(r"_.*|set_\w+_request", member)}
    return [f"{name}.{member}" for member in sorted(members) if inspect.isroutine(getattr(cls, member))]


METHODS = [method for name in PUBLIC for method in own_methods(name)]
# Pipeline's methods of these names carry scikit-learn's own docstrings.
METHODS = [
    name for name in METHODS if not re.fullmatch(r"skcbs.Pipeline.(predict.*|decision_function|transform)", name)
]


def entries(documented, section):
    return docscrape.NumpyDocString(inspect.getdoc(documented))[section]


def is_result(documented):
    has_fields = dataclasses.is_dataclass(documented) or hasattr(documented, "_fields")
    return has_fields and not entries(documented, "Parameters")


@pytest.mark.parametrize("name", PUBLIC + METHODS)
def test_numpydoc_finds_no_fault(name):
    ignored = set(IGNORED)
    if name in METHODS:
        ignored.update(IGNORED_IN_METHODS)
    if is_result(resolve_name(name)):
        ignored.update(IGNORED_IN_RESULTS)
    assert [error for error in validation.validate(name)["errors"] if error[0] not in ignored] == []


@pytest.mark.parametrize("name", PUBLIC + METHODS)
def test_each_entry_stands_alone(name):
    documented = resolve_name(name)
    assert not re.search(r"^ *\$\w+$", documented.__doc__, re.MULTILINE), "It needs @with_shared_text."
    for entry in entries(documented, "Parameters") + entries(documented, "Attributes"):
        assert re.fullmatch(r"\*{0,2}\w+", entry.name), "An entry has one name."
        assert entry.type or entry.name.startswith("*"), entry.name
        assert entry.desc and not entry.desc[0].startswith("As in"), entry.name


@pytest.mark.parametrize("name", PUBLIC + METHODS)
def test_the_documented_defaults_are_those_of_the_signature(name):
    """numpydoc has checked the parameters' names and their order."""
    documented = resolve_name(name)
    for entry in entries(documented, "Parameters"):
        stated = inspect.Parameter.empty
        if ", default=" in entry.type:
            stated = ast.literal_eval(entry.type.partition(", default=")[2])
        elif entry.type.endswith(", optional"):
            stated = None
        assert stated == inspect.signature(documented).parameters[entry.name.lstrip("*")].default, entry.name


@pytest.mark.parametrize("name", [name for name in PUBLIC if is_result(resolve_name(name))])
def test_a_result_documents_its_fields(name):
    result = resolve_name(name)
    fields = {field for field in inspect.signature(result).parameters if not field.startswith("_")}
    assert fields <= {entry.name for entry in entries(result, "Attributes")}


def assert_attributes_are_documented(*fits):
    """Between them, these fits of one class have every documented attribute, and no other."""
    names = {name for fit in fits for name in dir(fit) if re.fullmatch(r"[a-z]\w*_", name) and hasattr(fit, name)}
    assert names == {entry.name for entry in entries(type(fits[0]), "Attributes") if entry.name.endswith("_")}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.standard_normal(2000)})
    return X, (2 * X["dose"] + rng.logistic(size=len(X)) > 3).astype(int)


SAMPLER = skcbs.ChoiceBasedSampler(1, random_state=0)
UNKNOWN = skcbs.UnknownShares()
VARIANTS = [
    [skcbs.WESMLClassifier(SAMPLER)],
    [skcbs.PriorCorrectedLogit(SAMPLER), skcbs.PriorCorrectedLogit(UNKNOWN, fit_intercept=False)],
    [skcbs.CosslettLogit(SAMPLER), skcbs.CosslettLogit(UNKNOWN, fit_intercept=False)],
    [skcbs.ParametricLogit(design) for design in (SAMPLER, UNKNOWN, skcbs.RandomSample())],
    [
        skcbs.CorrectedClassifier(LogisticRegression(), SAMPLER),
        skcbs.CorrectedClassifier(DecisionTreeClassifier(max_depth=2, random_state=0), SAMPLER, ensemble=True),
    ],
    [skcbs.ChoiceBasedSampler(1, random_state=0)],
    [skcbs.InformativeSampler(1, random_state=0)],
    [skcbs.Formula("dose")],
    [skcbs.make_pipeline(skcbs.ChoiceBasedSampler(1, random_state=0), skcbs.WESMLClassifier())],
]


@pytest.mark.parametrize("variants", VARIANTS, ids=lambda variants: type(variants[0]).__name__)
def test_the_documented_attributes_are_those_of_a_fit(variants, rows):
    assert_attributes_are_documented(*(variant.fit(*rows) for variant in variants))


def test_the_documented_attributes_are_those_of_a_fit_to_sets(rows):
    X, y = rows
    assert_attributes_are_documented(skcbs.ConditionalLogit().fit(X, y, groups=X.index // 5))


def test_the_documented_attributes_are_those_of_a_plot(rows):
    from matplotlib.figure import Figure

    model = skcbs.WESMLClassifier(SAMPLER).fit(*rows)
    for display, arguments in [
        (plotting.CalibrationDisplay, (*rows, skcbs.RandomSample())),
        (plotting.CoefficientDisplay, ()),
        (plotting.RatioCurveDisplay, rows),
    ]:
        assert_attributes_are_documented(display.from_estimator(model, *arguments, ax=Figure().subplots()))


def test_all_the_shared_text_is_used():
    source = "\n".join(path.read_text(encoding="utf-8") for path in Path(skcbs.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"^ *\$(\w+)$", source, re.MULTILINE)) == set(SHARED)


def test_shared_text_is_skipped_where_python_drops_docstrings():
    code = "from skcbs._docstrings import with_shared_text\n@with_shared_text\nclass A: '$design'\nprint(A.__doc__)"
    assert subprocess.check_output([sys.executable, "-OO", "-c", code], text=True).strip() == "None"
