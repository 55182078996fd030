"""Tables for a paper are rounded as journals print them, and keep names as text."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy import inf, nan

import skcbs
from skcbs import Estimates
from skcbs.exceptions import SeparationWarning

NAMES = [
    "[0, 5) first",
    "C(age)[T.35-44]",
    "[after a break]",
    "*star* and __two__",
    "a_b 5% & #1",
    "$5 to $9",
    "x^2^ ~~y~~",
    r"back\slash \| {x} end\ ",
    "<b>a</b> > b | c &amp;",
    "`code` [link](x) @cite",
    'it\'s "so" a--b,,c',
    "two\n\nlines",
    "âge ≥ 65 é",
]


def cells(table, **arguments):
    """The rows of the Markdown table below its rule."""
    lines = [line for line in table.to_markdown(**arguments).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


@pytest.mark.parametrize(
    ("numbers", "written"),
    [
        ((2.3104, 1.3996, 3.8177), "2.31 (1.40, 3.82)"),
        ((7.249, 0.8327, 63.11), "7.25 (0.83, 63.1)"),
        ((0.3, 0.00123, 150.4), "0.30 (0.0012, 150)"),
        ((9.996, 0.9996, 1103.2), "10.0 (1.00, 1103)"),
        ((1.00204, 1.00101, 1.00307), "1.002 (1.001, 1.003)"),
        ((0.5, 1.23e-9, 4.567e7), "0.50 (1.2×10⁻⁹, 4.57×10⁷)"),
        ((0, 0, 0.6), "0 (0, 0.60)"),
        ((inf, 2.3, inf), "∞ (2.30, ∞)"),
        ((0.3, nan, 0.9), "0.30 (—, 0.90)"),
        ((0.3, nan, nan), "0.30"),
    ],
)
def test_ratios_are_rounded(table_of, numbers, written):
    assert cells(table_of({"x": numbers}, ratio=True)) == [["x", written]]


@pytest.mark.parametrize(
    ("numbers", "written"),
    [
        ((0.8372, 0.3361, 1.3383), "0.837 (0.336, 1.338)"),
        ((-0.0001, -0.5001, 0.4999), "0.000 (-0.500, 0.500)"),
        ((1234.567, 1234.512, 1234.622), "1234.567 (1234.512, 1234.622)"),
        ((-2.5e-7, -4.46e-7, -5.4e-8), "-2.50×10⁻⁷ (-4.46×10⁻⁷, -5.4×10⁻⁸)"),
        ((0, 0, 0), "0 (0, 0)"),
        ((-inf, -inf, -0.5), "-∞ (-∞, -0.500)"),
    ],
)
def test_other_numbers_share_their_decimals(table_of, numbers, written):
    assert cells(table_of({"x": numbers})) == [["x", written]]


@pytest.mark.parametrize("ratio", [False, True])
def test_at_any_scale_rounding_is_small_beside_the_interval(table_of, ratio):
    rng = np.random.default_rng(0)
    sizes, relative = 10 ** rng.uniform(-12, 12, 500), 10 ** rng.uniform(-5, 0.5, 500)
    if ratio:
        numbers = sizes[:, None] * np.exp(np.outer(relative, [0, -1, 1]))
    else:
        numbers = sizes[:, None] * (1 + np.outer(relative, [0, -1, 1]))
    table = table_of({f"x{k}": row for k, row in enumerate(numbers)}, ratio=ratio)
    lowered = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", "(),")
    read = np.array([row[1].replace("×10", "e").translate(lowered).split() for row in cells(table)], dtype=float)
    assert (read[:, 1] < read[:, 0]).all() and (read[:, 0] < read[:, 2]).all()
    assert (abs(read - numbers) <= np.ptp(numbers, axis=1, keepdims=True) / 4).all()


@pytest.mark.parametrize(
    ("p_value", "written"),
    [(0, "<0.001"), (0.00096, "<0.001"), (0.0484, "0.048"), (0.0996, "0.10"), (0.314, "0.31"), (0.996, ">0.99")],
)
def test_p_values_are_rounded(table_of, p_value, written):
    assert cells(table_of({"x": (1, 0, 2)}, p_value=p_value))[0][-1] == written


def test_a_two_by_two_table_gives_woolfs_interval():
    X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    model = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, y)
    error = np.sqrt(1 / 30 + 1 / 20 + 1 / 10 + 1 / 40)
    low, high = np.log(6) - 1.645 * error, np.log(6) + 1.645 * error
    odds = model.summary(0.9, odds_ratios=True)
    assert cells(odds) == [["x0", f"6.00 ({np.exp(low):.2f}, {np.exp(high):.1f})", "<0.001"]]
    assert cells(model.summary(0.9))[1] == ["x0", f"1.79 ({low:.2f}, {high:.2f})", f"{error:.2f}", "<0.001"]
    assert all(words in odds.to_latex() for words in (r"Odds ratio (90\% CI)", "P(y = 1)"))


def test_remarks_become_footnotes_and_a_priors_value_is_not_printed(study):
    X = study.features.assign(copy=study.X["smoker"], rare=study.y * (study.y.cumsum() < 9))
    with pytest.warns(SeparationWarning):
        table = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, study.y).summary(odds_ratios=True)
    assert [row[1] for row in cells(table, terms=["rare", "intercept", "copy"])] == ["—ᵃ", "—ᵇ", "—ᶜ"]
    notes = r"ᵃ [^\n]*not identified.*ᵇ [^\n]*aliased.*ᶜ [^\n]*separated"
    assert re.search(notes, table.to_markdown(terms=table.terms), re.DOTALL)
    assert "No estimate" not in table.to_latex(terms="age")


def test_a_separated_term_keeps_its_profile_bound_everywhere(table_of):
    table = table_of({"x": (4e8, 2.3, inf)}, p_value=0.011, remarks={"x": "separated"}, ratio=True)
    assert cells(table) == [["x", "— (2.30, ∞)ᵃ", "0.011"]]
    assert r"(2.30, $\infty$)\textsuperscript{a} & 0.011" in table.to_latex()
    assert re.search(r"x +~4e\+08 +2.30 +inf +0.011 +separated", repr(table))
    assert "(2.30, inf; separated)" in repr(Estimates.side_by_side({"profile": table}))


def test_without_a_standard_error_the_text_still_tells_the_bounds_apart(table_of):
    assert repr(table_of({"x": (0.99912, 0.99901, 0.99925)})).split()[-3:] == ["0.99912", "0.99901", "0.99925"]


def test_terms_are_chosen_ordered_and_labelled(table_of):
    table = table_of({"a": (1, 0, 2), "b": (2, 1, 3), "c": (3, 2, 4)})
    assert cells(table, terms={"c": "Last", "a": "First"}) == [
        ["Last", "3.00 (2.00, 4.00)"],
        ["First", "1.00 (0.00, 2.00)"],
    ]
    with pytest.raises(ValueError, match="terms has 'd'"):
        table.to_latex(terms=["d"])
    with pytest.raises(ValueError, match="terms is empty"):
        table.to_markdown(terms=[])


def test_no_row_is_lost_from_a_long_table_whose_index_repeats(study):
    model = skcbs.WESMLClassifier(skcbs.PopulationShares(0.03)).fit(study.features, study.y)
    risks = skcbs.inspection.risk(model, study.features[:80].set_axis([7, 8] * 40))
    for table in (risks, Estimates.side_by_side({"fit": risks})):
        assert [float(row[1].split()[0]) for row in cells(table)] == pytest.approx(risks.estimate, rel=0.02)


def test_ratios_side_by_side_have_intervals(table_of):
    small = table_of({"x": (2.31, 1.4, 3.82)}, error=0.6, ratio=True)
    large = table_of({"z": (1, 0.5, 2), "x": (2, 1, 4)}, error=0.6, ratio=True, level=0.9)
    both = Estimates.side_by_side({"small": small, "large": large})
    assert cells(both) == [["x", "2.31 (1.40, 3.82)", "2.00 (1.00, 4.00)"], ["z", "", "1.00 (0.50, 2.00)"]]
    for text in (repr(both), both._repr_html_(), both.to_markdown(), both.to_latex().replace("\\%", "%")):
        assert all(words in text for words in ("2.31 (1.40, 3.82)", "(95% CI)", "(90% CI)"))


@pytest.mark.parametrize(
    ("other", "error", "written"),
    [
        ((2, 1, 3), 0.5, ["1.00 (0.50)", "2.00 (0.50)"]),
        ((2, 1, 3), nan, ["1.00 (0.00, 2.00)", "2.00 (1.00, 3.00)"]),
        ((2, 1, 5), 0.5, ["1.00 (0.00, 2.00)", "2.00 (1.00, 5.00)"]),
        ((2, 1, inf), 0.5, ["1.00 (0.00, 2.00)", "2.00 (1.00, ∞)"]),
    ],
)
def test_standard_errors_stand_in_only_for_symmetric_intervals(table_of, other, error, written):
    tables = {"a": table_of({"x": (1, 0, 2)}, error=0.5), "b": table_of({"x": other}, error=error)}
    assert cells(Estimates.side_by_side(tables)) == [["x", *written]]


@pytest.fixture
def awkward(table_of):
    table = table_of(dict.fromkeys(NAMES, (-2.5e-7, -inf, 1e-7)), title="Risks", facts={"Model": NAMES[4]})
    return Estimates.side_by_side({NAMES[8]: table})


@pytest.mark.parametrize("parser", ["markdown_it", "markdown"])
def test_names_stay_text_in_markdown(awkward, parser):
    module = pytest.importorskip(parser)
    if parser == "markdown":
        html = module.markdown(awkward.to_markdown(), extensions=["tables"])
    else:
        html = module.MarkdownIt().enable(["table", "strikethrough"]).render(awkward.to_markdown())
    page = ElementTree.fromstring(f"<div>{html}</div>")
    assert [row[0].text for row in page.iter("tr")][1:] == [" ".join(name.split()) for name in NAMES]
    assert page.find(".//th[2]").text.startswith(NAMES[8])
    assert page.find("p").text == f"Estimates: Risks. Model: {NAMES[4]}."


def test_latex_escapes_its_special_characters(table_of):
    labels = {"[a]": "{}[a]", "_%&#${}": r"\_\%\&\#\$\{\}", "β≥m²": r"$\beta$$\geq$m\textsuperscript{2}"}
    written = table_of(dict.fromkeys(labels, (-1, -2, 0))).to_latex()
    assert all(f"\n{escaped} & $-$1.00 ($-$2.00, 0.00) \\\\\n" in written for escaped in labels.values())


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and poppler")
def test_names_stay_text_in_compiled_latex(awkward, table_of, tmp_path):
    long = table_of({"[PM₂.₅ in μg/m³, ΔΩ ≤ e\u0301] " * 3: (nan, nan, nan)})
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    source += awkward.to_latex() + long.to_latex() + r"\end{document}"
    (tmp_path / "table.tex").write_text(source, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "table.pdf", "-"], encoding="utf-8")
    # The default font draws underscores as rules, and builds the other characters that are left out here.
    for words in [*NAMES[:3], "5% & #1", "$5 to $9", r"back\slash \| {x}", NAMES[8], "a--b,,c", "two lines", "≥ 65"]:
        assert words in " ".join(printed.split())
