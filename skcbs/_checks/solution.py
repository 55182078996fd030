"""Warnings about a solution: terms that the data do not determine, a maximum not reached, or too many terms."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcbs._designs.strata import Strata
from skcbs._estimation.solution import Options, Solution
from skcbs._inputs.messages import listing, warn
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.link import LogitFamily
from skcbs._models.model import Model
from skcbs.exceptions import DesignWarning, SeparationWarning

_MOST_LISTED = 20
_MANY_FEATURES = 20
_LEAST_CONTROLS_PER_FEATURE = 20


def check_solution(solution: Solution, separated: np.ndarray, model: Model, strata: Strata, options: Options) -> None:
    """Warn of aliasing, separation, a maximum not reached, and overfitting.

    `separated` marks the terms of the raw columns, which may be more than the solution's own.
    """
    terms = np.array(model.terms, dtype=object)
    if solution.aliased.any():
        warn(
            f"The terms {listing(terms[solution.aliased], _MOST_LISTED)} are aliased: constant, or collinear with "
            "other terms. They are fixed at 0 and have no standard error; predictions for rows like these are "
            f"unaffected. To silence this, {_aliasing_remedy(model)}.",
            SeparationWarning,
        )
    if separated.any():
        warn(
            f"The terms {listing(terms[separated], _MOST_LISTED)} separate the classes, so the likelihood has no "
            "maximum. A weak prior holds them finite: risks are usable, but these terms have no standard error. To "
            f"estimate them, {_separation_remedy(model)}.",
            SeparationWarning,
        )
    if not solution.converged:
        warn(
            f"The solver stopped after {solution.n_iter} iterations short of the maximum, so the fit is unreliable. "
            "Look for extreme values in X, such as codes for missing values, and impute them or take logarithms. If "
            f"there are none, raise max_iter (now {options.max_iter}).",
            ConvergenceWarning,
        )
    n_features = int(np.count_nonzero(~solution.aliased)) // (strata.n_classes - 1)
    if not options.alpha and would_overfit(strata, n_features):
        warn(
            f"The sample has too few controls for {n_features} unpenalised terms, so the fit is overconfident and its "
            "risks can be several times too high. Draw more controls (a higher ratio), or use PriorCorrectedLogit and "
            "choose alpha by cross-validation.",
            DesignWarning,
        )


def would_overfit(strata: Strata, n_features: int) -> bool:
    """Whether a thinned class has so few rows for these features that a linear fit's mean risk is far too high.

    The fit learns to keep the drawn controls' risks low, and the controls that were left out get no such help.
    """
    if n_features < _MANY_FEATURES or not strata.gives_shares:
        return False
    rates = strata.class_counts / strata.class_shares
    thinned = rates < rates.max() / 2
    return bool(thinned.any() and strata.class_counts[thinned].sum() < _LEAST_CONTROLS_PER_FEATURE * n_features)


def _aliasing_remedy(model: Model) -> str:
    if isinstance(model, ChoiceModel):
        # The columns of an attribute that is no longer named would pass for features of the chooser.
        return "drop their columns from X, and take any attribute among them out of DiscreteChoice"
    return "drop them, or use OneHotEncoder(drop='first')"


def _separation_remedy(model: Model) -> str:
    if isinstance(model.link, LogitFamily):
        return "pool rare levels, set alpha > 0, or use PriorCorrectedLogit with bias_correction='firth'"
    return "pool rare levels, or set alpha > 0"
