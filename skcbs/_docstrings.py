"""The text that several public docstrings share.

A line of a docstring that holds only ``$key`` stands for ``SHARED[key]``, once `with_shared_text` has filled it in.
"""

import re
from textwrap import indent
from typing import TypeVar

Documented = TypeVar("Documented")

_PLACEHOLDER = re.compile(r"^(?P<margin> *)\$(?P<key>\w+)$", re.MULTILINE)


def with_shared_text(documented: Documented) -> Documented:
    """Fill in the docstring of a class or a function."""
    if documented.__doc__:  # python -OO drops docstrings
        documented.__doc__ = filled(documented.__doc__)
    return documented


def filled(docstring: str) -> str:
    """The docstring with each placeholder replaced by its text, at the same margin. That text may hold others."""
    return _PLACEHOLDER.sub(lambda line: indent(filled(SHARED[line["key"]].strip()), line["margin"]), docstring)


SHARED = {
    # The estimators' parameters.
    "design": """
design : design or sampler, default=None
    How the rows were drawn, such as `PopulationShares` or `PopulationCounts`. For population data, give a sampler
    such as `ChoiceBasedSampler`, and `fit` draws the rows itself. None corrects nothing, and warns: if the
    sampling ignored the outcome, say so with `RandomSample`.
""",
    "model": """
model : {"logit", "probit", "cloglog"} or DiscreteChoice, default="logit"
    How the features set the probabilities. With more than two classes the logit is multinomial, and the probit
    and the complementary log-log are refused. A `DiscreteChoice` gives the alternatives attributes of their own.
""",
    "alpha": """
alpha : "auto" or float, default="auto"
    The L2 penalty on the slopes. Under "auto" the estimates (``params_``, the summary, effects and tests) have no
    penalty. The predictions (``coef_`` and ``intercept_`` too) use those estimates unless they would overfit, and
    are then shrunk. A number penalises both the estimates and the predictions, and 0 penalises neither. It is set
    against the summed log loss, so it is 1/C in scikit-learn's older spelling. Any design weights are first
    scaled so that the rarest class has a mean weight of 1. A model of over 5,000 parameters needs a positive number
    here, and ``cov_type=None``.
""",
    "fit_intercept": """
fit_intercept : bool, default=True
    Whether the model has an intercept. With more than two classes, each class but the base has one.
""",
    "bias_correction": """
bias_correction : {None, "king-zeng", "firth"}, default=None
    A correction for the bias of a logit in a small sample. "king-zeng" subtracts the first-order bias from the
    estimates. "firth" penalises the likelihood, which also keeps the estimates finite under separation.
""",
    "pos_label": """
pos_label : label, default=None
    The label of the event, which is the class that tables, effects, scorers and plots speak of. Of two classes, it is
    by default that of the sampler or design; else 1 or True; else the label that is rarer in the population.
    Where the shares are unknown, the sample's counts stand in for them, and the label must be given if its wording
    contradicts those counts.
""",
    "cluster": """
cluster : str, list of str or Dyadic, default=None
    The column of X within whose values rows may be dependent, such as a household's id. The standard errors then
    allow for that. A list clusters in several ways at once, and `Dyadic` is for rows that are pairs. These columns
    are not features.
""",
    "cov_type": """
cov_type : {"design", "robust", None}, default="design"
    How the standard errors are found. "design" takes the covariance that suits the design and the estimator.
    "robust" takes the sandwich, which does not assume that the model is right. Weighted fits and clustered fits
    always use a sandwich. None skips the standard errors.
""",
    "tol": """
tol : float, default=1e-6
    The solver stops once the coefficients are within this many standard errors of the maximum.
""",
    "max_iter": """
max_iter : int, default=100
    The most iterations that the solver may take. If it stops short of the maximum, it warns.
""",
    "check_cells": """
check_cells : bool, default=True
    Whether to check what this estimator assumes of a design with cells. It warns if the cells predict the outcome
    beyond the features. Where the design gives the cells' totals and not the rule of the draw, it also warns if
    small cells bias the fit, and refuses if they bias it by half a standard error.
""",
    # The estimators' fitted attributes.
    "classes_": """
classes_ : ndarray of shape (n_classes,)
    The labels, sorted. This is the order of the columns of `predict_proba`.
""",
    "coefficient_attributes": """
coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    The slopes that predict, which ``alpha="auto"`` may have shrunk. With two classes there is one row, and it is
    for ``classes_[1]``, whichever class is the event.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The intercepts that go with ``coef_``, for the population. They are 0 without ``fit_intercept``, and NaN where
    the design does not identify them.
alpha_ : float
    The penalty of the predictions. Under "auto" it is the one chosen, or 0 if nothing was shrunk. The one chosen is
    that of the median column, in its own unit, so passing it as ``alpha`` gives another fit.
params_ : ndarray of shape (n_params,)
    The estimates that `summary` shows, intercepts included. In a binary model they are for the event. Otherwise
    each class is set against the base, which by default is the first.
""",
    "estimate_attributes": """
param_names_ : ndarray of shape (n_params,)
    The name of each entry of ``params_``.
covariance_ : ndarray of shape (n_params, n_params) or None
    The covariance of ``params_``, with NaN for terms that the data do not determine. None under ``cov_type=None``.
n_iter_ : int
    The number of iterations that the solver took.
""",
    "design_attributes": """
population_shares_ : ndarray of shape (n_classes,)
    Each class's share of the population, as the design gives it or the fit estimates it. NaN where neither can.
design_ : design
    The design of the fitted rows. If a sampler drew them, it is that sampler's ``design_``.
sampler_ : sampler
    The fitted copy of the sampler. It exists only if a sampler drew the rows.
""",
    "population_share_errors_": """
population_share_errors_ : ndarray of shape (n_classes,)
    The standard errors of ``population_shares_``. They exist only where the fit estimates the shares, under
    `UnknownShares`.
""",
    "feature_attributes": """
n_features_in_ : int
    The number of features seen in `fit`. Columns that only describe the sampling, such as cells and clusters, are
    not counted.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of those features. They exist only if X is a data frame whose features' names are all strings.
""",
    # The estimators' methods.
    "fit_arguments": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The features, with any columns that the design or ``cluster`` names. Those columns are not features. If the
    design is a `ChoiceBasedSampler`, X may also be a lazy frame.
$y
sample_weight : array-like of shape (n_rows,), default=None
    Frequencies: a row with a weight of 3 counts as three rows. Never pass design weights, since the design
    corrects for the sampling already.
$cell_values
cluster : array-like of shape (n_rows,) or (n_rows, n_ways), or Dyadic, default=None
    Each row's cluster, for an X that has no named columns.
""",
    "y": """
y : array-like of shape (n_rows,), or str
    The labels, or the name of the column of X that holds them.
""",
    "cell_values": """
cells : array-like of shape (n_rows,) or (n_rows, n_cell_columns), default=None
    Each row's cell, for an X that has no named columns.
""",
    "X_to_predict": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The rows to predict for, with the features that `fit` saw. They need not have the design's columns.
""",
    "probabilities": """
ndarray of shape (n_rows, n_classes)
    The probabilities, with the columns in the order of ``classes_``.
""",
    "log_probabilities": """
ndarray of shape (n_rows, n_classes)
    The natural logarithms of the probabilities, with the columns in the order of ``classes_``.
""",
    "predict": """
For a rare event the likeliest class is seldom the event. To act on the risks, set a threshold on `predict_proba`.

Parameters
----------
$X_to_predict

Returns
-------
ndarray of shape (n_rows,)
    A label of ``classes_`` for each row.
""",
    "X_in_sets": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The features, with any columns that ``groups`` and ``offset`` name. Those columns are not features.
""",
    "set_values": """
groups : array-like of shape (n_rows,), default=None
    Each row's set, for an X that has no named columns.
offset : array-like of shape (n_rows,), default=None
    Each row's offset, for an X that has no named columns.
""",
    "set_frequencies": """
sample_weight : array-like of shape (n_rows,), default=None
    Whole frequencies: a row with a weight of 3 counts as three members of its set. A weight never repeats a set.
""",
    # Designs and samplers.
    "cells": """
cells : str or list of str, default=None
    The columns of X that the draw depended on, besides the outcome. A cell is one combination of their values, and
    a stratum is one label within one cell. These columns are not features, unless a `Pipeline` makes them so.
""",
    "ignore_columns": """
ignore_columns : str or list of str, default=None
    Columns of X, such as ids, that are never features.
""",
    "random_state": """
random_state : int, RandomState or Generator, default=None
    The source of the random draw. Pass an int to get the same rows every time.
""",
    "population_arguments": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The population, whose values may be of any type. `ChoiceBasedSampler` also takes a lazy frame.
$y
cells : array-like of shape (n_rows,) or (n_rows, n_cell_columns), default=None
    Each row's cell, for an X that has no named columns. Only `ChoiceBasedSampler` takes cells.
""",
    "sampler_attributes": """
rates_ : SamplingRates
    The same draw as known rates. Use it in place of ``design_`` for rows that were chosen from the sample by their
    features, such as a period, a subgroup or a fold of groups.
sample_indices_ : ndarray of shape (n_drawn,) or None
    The positions in X of the drawn rows, in rising order. None if X was a lazy frame.
strata_ : dict of ndarray of shape (n_strata,)
    A table of the draw, which any data frame's constructor takes. Its columns are ``cell`` (if there are cells),
    ``label``, ``population``, ``drawn``, ``rate`` (drawn over population) and ``shortfall`` (rows that were asked
    for and do not exist).
n_features_in_ : int
    The number of columns of X, less the outcome's if y was a name.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of those columns. They exist only if X is a data frame whose names are all strings.
""",
    "base": """
base : label, default=None
    The alternative that the others are set against: its constant and its coefficients on the chooser's columns are
    zero. By default it is the first of the sorted labels.
""",
    # Pipelines.
    "memory": """
memory : str or joblib.Memory, default=None
    Where to cache the fitted transformers. A string is the path of a directory. With a cache the transformers are
    cloned before they are fitted, so read the fitted ones from ``named_steps``. By default nothing is cached.
""",
    "verbose": """
verbose : bool, default=False
    Whether to print the time that each transformer took to fit.
""",
    "transform_input": """
transform_input : list of str, default=None
    The names of parameters of ``fit`` that are to be transformed as X is, before they reach the step that asks for
    them. It needs scikit-learn's metadata routing. A last step that is an skcbs estimator has its evaluation sets
    transformed without it, and refuses any other parameter that is named here.
""",
    "pipeline_fit_arguments": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The raw rows, with any columns that the design names. They are population data if there is a sampler, and may
    then be a lazy frame if the sampler takes one.
y : array-like of shape (n_rows,), or str, default=None
    The labels. A sampler or an skcbs estimator also takes the name of the column of X that holds them.
""",
    # Inspection.
    "fitted_model": """
model : estimator or pipeline
    A fitted skcbs estimator that has coefficients, or a pipeline or a search that ends in one.
""",
    "fitted_rows": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The raw rows that ``fit`` was given, which are the whole population if a sampler drew from them. Other rows are
    refused.
y : array-like of shape (n_rows,), or str
    The labels that ``fit`` was given.
""",
    "fitted_values": """
sample_weight : array-like of shape (n_rows,), default=None
    The frequencies that ``fit`` was given, if any.
cells : array-like of shape (n_rows,) or (n_rows, n_cell_columns), default=None
    The cells that ``fit`` was given, if any.
""",
    "fitted_cluster": """
cluster : array-like of shape (n_rows,) or (n_rows, n_ways), or Dyadic, default=None
    The clusters that ``fit`` was given, if any.
""",
    "any_rows": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    Any rows, in the raw columns that ``model`` takes.
""",
    "by": """
by : str, list of str or array-like of shape (n_rows,), default=None
    A column of X, several, or a value for each row. The average is then taken within each level, and a term ends as
    in ``"| sex = F"``. The model need not use the column. There may be up to 100 subgroups, and one of under 10
    effective rows or clusters gets no interval. By default the average is over the whole population.
""",
    "reported_class": """
pos_label : label, default=None
    The class whose risk is reported. By default it is the event, or each of more than two classes.
""",
    "interval_level": """
level : float, default=0.95
    The confidence level of the intervals.
""",
    # Metrics, planning and plots.
    "scored_design": """
design : design or sampler
    How the rows were drawn. For population data, pass `RandomSample` or a sampler that has not drawn.
""",
    "X_for_design": """
X : data frame of shape (n_rows, n_columns), default=None
    The rows, which are read only for the cell and rate columns that the design names.
""",
    "frequencies": """
sample_weight : array-like of shape (n_rows,), default=None
    Frequencies: a row with a weight of 3 counts as three rows. They are not design weights.
""",
    "predictions": """
y_true : array-like of shape (n_rows,)
    The observed labels.
y_prob : array-like of shape (n_rows,) or (n_rows, n_classes)
    The predicted probability of the event, or all that ``predict_proba`` returns.
""",
    "pilot": """
The pilot: a fitted `WESMLClassifier` or `PriorCorrectedLogit`, or a `CosslettLogit` where it equals the latter.
""",
    "pilot_rows": """
X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
    The rows that the pilot's ``fit`` was given.
y : array-like of shape (n_rows,), or str
    The labels that the pilot's ``fit`` was given.
""",
    "pilot_values": """
sample_weight : array-like of shape (n_rows,), default=None
    The frequencies that the pilot's ``fit`` was given, if any.
cells : array-like of shape (n_rows,) or (n_rows, n_cell_columns), default=None
    The cells that the pilot's ``fit`` was given, if any.
""",
    "backend": """
backend : {"pandas", "polars", "pyarrow"}, default="pandas"
    The library whose frame to return. It must be installed.
""",
    "paper_terms": """
terms : list or mapping, default=None
    The terms to show, from the top, or a mapping from those terms to their labels. By default all are shown, but
    for the intercepts of a table of odds ratios.
""",
    "forest_terms": """
terms : list or mapping, default=None
    The terms to show, from the top, or a mapping from those terms to their labels. By default all are shown but the
    intercepts.
""",
    "curve_terms": """
terms : list or mapping, default=None
    The terms to show, or a mapping from those terms to their labels. By default the slopes are shown, or the ten of
    them that lose the most precision.
""",
    "curve_name": """
name : str, default=None
    The curve's entry in the legend. By default there is no legend.
""",
    "ax": """
ax : matplotlib Axes, default=None
    The axes to draw on. By default a new figure is made.
""",
    "figure_attributes": """
ax_ : matplotlib Axes
    The axes that `plot` drew on.
figure_ : matplotlib Figure
    The figure that holds those axes.
""",
    # Sources that are cited more than once.
    "corrections_sources": """
Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27–38.

King, G. and Zeng, L. (2001). Logistic regression in rare events data. Political Analysis 9, 137–163.
""",
    "breslow_day_1980": """
Breslow, N. E. and Day, N. E. (1980). Statistical Methods in Cancer Research, Volume I: The Analysis of Case-Control
Studies. International Agency for Research on Cancer.
""",
    "breslow_cain_1988": """
Breslow, N. E. and Cain, K. C. (1988). Logistic regression for two-stage case-control data. Biometrika 75, 11–20.
""",
    "graubard_korn_1999": """
Graubard, B. I. and Korn, E. L. (1999). Predictive margins with survey data. Biometrics 55, 652–659.
""",
    "manski_mcfadden_1981": """
Manski, C. F. and McFadden, D. (1981). Alternative estimators and sample designs for discrete choice analysis. In
Structural Analysis of Discrete Data with Econometric Applications. MIT Press.
""",
    "prentice_pyke_1979": """
Prentice, R. L. and Pyke, R. (1979). Logistic disease incidence models and case-control studies. Biometrika 66,
403–411.
""",
    "prior_shift_sources": """
Elkan, C. (2001). The foundations of cost-sensitive learning. International Joint Conference on Artificial
Intelligence.

Saerens, M., Latinne, P. and Decaestecker, C. (2002). Adjusting the outputs of a classifier to new a priori
probabilities: a simple procedure. Neural Computation 14, 21–41.
""",
}
