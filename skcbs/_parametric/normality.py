"""What the data say against jointly normal features. The parametric fit is biased without them, so it is refused."""

import numpy as np
from scipy import special, stats

from skcbs._estimation.estimate import Estimate
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.scores import Scores
from skcbs._parametric.concentrated import NormalDetail
from skcbs._parametric.normal_index import normal_nodes

_MOST_PROBED = 2_000  # rows; SciPy's Shapiro-Wilk p-value is accurate up to 5,000
_LEAST_PROBED = 8  # fewer rows say next to nothing of a distribution's shape
_TAIL = 1e-12  # keeps a quantile's normal score finite
_FEW_VALUES = 10  # the most distinct values of a column that is called discrete
_LEVEL = 1e-4  # of each check, over all columns
_NEAR_NORMAL = 0.99  # Shapiro and Wilk's W for rounding to a third of a standard deviation, which does no harm
_SMALL_GAP = 0.25  # standard errors, by which two fits may differ beyond their noise


class NotNormalError(ValueError):
    """The features are not normal. `columns` are the positions of those at fault, for an estimator to name."""

    def __init__(self, finding: str, columns: np.ndarray) -> None:
        super().__init__(finding)
        self.columns = columns


def refuse_discrete(problem: Problem) -> None:
    """Refuse columns with a few values, each repeated. A constant column does no harm."""
    columns = _columns(problem, _probe(problem, independent=False))[:, ~problem.index.is_constant]
    distinct = 1 + np.count_nonzero(np.diff(np.sort(columns, axis=0), axis=0), axis=0)
    discrete = (distinct > 1) & (distinct <= min(_FEW_VALUES, len(columns) / 2))
    if discrete.any():
        raise NotNormalError("is discrete", np.flatnonzero(discrete))


def refuse_non_normal(problem: Problem, detail: NormalDetail) -> None:
    """Undo the sampling, and test each column (Shapiro and Wilk 1965).

    Sampling on the outcome changes the distribution of the index, and not that of the columns given the index.
    So each row is moved along the regression of the columns on the index, until its index has the quantile in the
    population that it had in its class. Under the model the rows are then a normal sample.
    """
    rows = _probe(problem, independent=True)
    if len(rows) < _LEAST_PROBED:
        return
    columns, outcome = _columns(problem, rows), problem.strata.rows.outcome[rows]

    # 1. Each row's quantile within its class, in which the standardised index z has a density ∝ P(y | z) φ(z).
    standardised = (columns @ detail.params - detail.mean) / detail.spread
    nodes = normal_nodes(detail.spread, refine=16)
    log_p = problem.link.log_proba(detail.mean + detail.spread * nodes[None])
    mass = special.softmax(log_p - nodes**2 / 2, axis=1)
    cdf_by_class = np.cumsum(mass, axis=1) - mass / 2
    quantile = np.choose(outcome, [np.interp(standardised, nodes, cdf) for cdf in cdf_by_class])

    # 2. Move the index to that quantile of the population. The columns follow by their regression on it, Sθ / θ'Sθ.
    normal_score = special.ndtri(np.clip(quantile, _TAIL, 1 - _TAIL))
    move = (normal_score - standardised) * detail.spread
    regression = detail.jacobian[1] / max(detail.jacobian[1] @ detail.params, np.finfo(float).tiny)
    varied = np.ptp(columns, axis=0) > 0
    undone = (columns + np.outer(move, regression))[:, varied]

    # 3. Test each column, with Bonferroni's correction.
    statistic, p_value = stats.shapiro((undone - undone.mean(axis=0)) / undone.std(axis=0), axis=0)
    failed = np.zeros_like(varied)
    failed[varied] = (statistic < _NEAR_NORMAL) & (p_value * len(p_value) < _LEVEL)
    if failed.any():
        finding = f"is not normal (Shapiro-Wilk test, p = {p_value.min():.1g})"
        raise NotNormalError(finding, np.flatnonzero(failed[~problem.index.is_constant]))


def refuse_disagreement(estimate: Estimate, conditional: Estimate) -> None:
    """Hausman's (1978) test against the fit that assumes nothing of the features. It sees what single columns do not.

    Each coefficient is tested by itself, with Bonferroni's correction.
    The variance of its gap is found from the difference of the rows' influences on the two fits.
    """
    problem, solution = estimate.problem, conditional.solution
    if solution.separated.any():
        return
    basis = problem.index.basis
    gap = np.abs(basis @ (estimate.solution.params - solution.params))
    influence_on_gap = Scores.from_rows((basis @ (_influence(estimate) - _influence(conditional)).T).T)
    noise = np.sqrt(problem.strata.variance().meat(influence_on_gap, problem.clusters).matrix.diagonal())
    error = np.sqrt(basis.covariance(solution.bread).diagonal())
    critical = -special.ndtri(_LEVEL / len(gap) / 2)
    failed = gap > critical * noise + _SMALL_GAP * error
    if failed.any():
        finding = (
            f"is not jointly normal, or the model is wrong: assuming both moves a coefficient by "
            f"{(gap[failed] / error[failed]).max():.1f} standard errors"
        )
        raise NotNormalError(finding, np.flatnonzero(failed[~problem.index.is_constant]))


def _influence(estimate: Estimate) -> np.ndarray:
    """What each row adds to the parameters, (n_rows, P)."""
    point = estimate.point
    if point.hessian is None:
        point = estimate.likelihood.evaluate(estimate.solution.params, True)
    return estimate.likelihood.scores(point).rows() @ estimate.solution.bread


def _probe(problem: Problem, independent: bool) -> np.ndarray:
    """The rows of a fixed random choice of units; if `independent`, at most one from a cluster."""
    frequency, units = problem.strata.rows.frequency, int(problem.strata.class_counts.sum())
    rows = np.random.default_rng(0).choice(units, min(units, _MOST_PROBED), replace=False)
    if frequency is not None:
        rows = np.searchsorted(np.cumsum(frequency), rows + 0.5)
    if independent and problem.clusters:
        for way in problem.clusters.ways:
            _, first_of_each = np.unique(way.codes[rows], return_index=True)
            rows = rows[np.sort(first_of_each)]
    return rows


def _columns(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """The regressors of these rows, (len(rows), P), which are the scores of a residual of 1."""
    return Scores(problem.index.take(rows), np.ones((1, len(rows)))).rows()
