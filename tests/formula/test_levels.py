"""Levels that fit did not see, and levels that are spelt alike."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skcbs import Formula

X = pd.DataFrame({"site": list("abc"), "age": [30, 40, 50], "stage": [1, 2, 3]})


def test_an_unseen_level_is_refused_with_its_column():
    with pytest.raises(ValueError, match=r"not fitted to: \{'z'\} in 'site'"):
        Formula("age * site").fit(X).transform(X.assign(site=list("azz")))
    with pytest.raises(ValueError, match=r"not fitted to: \{4, 5\} in 'stage'"):
        Formula("C(stage)").fit(X).transform(X.assign(stage=[1, 4, 5]))
    with pytest.raises(ValueError, match=r"not fitted to: \{'c'\} in 'site'"):
        Formula("C(site, levels=['a', 'b'])").fit(X)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("site", "a"),
        ("0 + site", "a"),
        ("site:age + site:C(stage)", "a"),
        ("C(site, contr.sum) * age", "a"),
        ("C(site, contr.helmert)", "a"),
        ("C(site, contr.poly)", "a"),
        ("C(site.str.upper(), contr.diff)", "a"),
        ("C(site, contr.sum, levels=['c', 'b', 'a'])", "c"),
        ("C(site, contr.treatment('b'))", "b"),
        ("C(site, contr.SAS)", "c"),
    ],
)
def test_an_unseen_level_gets_the_features_of_the_reference(text, reference, dtype):
    formula = Formula(text, handle_unknown="reference").fit(X.astype({"site": dtype}))
    assert_array_equal(formula.transform(X.assign(site="z")), formula.transform(X.assign(site=reference)))


def test_an_unseen_level_has_no_place_in_an_order():
    ordered = X.astype({"site": pd.CategoricalDtype(list("abc"), ordered=True)})
    with pytest.raises(ValueError, match=r"\{'z'\} in 'site'"):
        Formula("I(site > 'a')").fit(ordered).transform(X.assign(site="z"))
    formula = Formula("I(site > 'a')", handle_unknown="reference").fit(ordered)
    assert_array_equal(formula.transform(X.assign(site=list("zab"))), [[0], [0], [1]])


def test_code_may_pool_unseen_values_into_known_levels():
    formula = Formula("C(stage.clip(upper=2)) + I(site == 'a')").fit(X.astype({"site": "category"}))
    assert_array_equal(formula.transform(X.assign(stage=[9, 1, 2], site=list("zab"))), [[1, 0], [0, 1], [1, 0]])


def test_levels_that_differ_by_surrounding_spaces_are_refused_unless_declared():
    frame = pd.DataFrame({"smokes": ["no", "yes", "Yes "]})
    with pytest.raises(ValueError, match="'smokes' has the levels 'Yes ', 'yes'"):
        Formula("smokes").fit(frame)
    assert_array_equal(Formula("I(smokes.str.strip().str.lower())").fit_transform(frame), [[0], [1], [1]])
    assert Formula("smokes").fit_transform(frame.astype("category")).shape == (3, 2)


def test_genotypes_that_differ_by_case_are_different_levels():
    features = Formula("snp").fit_transform(pd.DataFrame({"snp": ["AA", "Aa", "aa"]}))
    assert features.to_dict("list") == {"snp[T.Aa]": [0, 1, 0], "snp[T.aa]": [0, 0, 1]}


@pytest.mark.parametrize("level", ["B", " b"])
def test_a_respelt_level_never_becomes_the_reference(level):
    with pytest.raises(ValueError, match=f"'site' has the level '{level}'.*differs from 'b'"):
        Formula("site", handle_unknown="reference").fit(X).transform(X.assign(site=level))
