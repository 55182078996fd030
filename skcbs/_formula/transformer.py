"""The scikit-learn transformer for a formula."""

from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skcbs._inputs.frames import column_names, is_frame
from skcbs._inputs.messages import check_choice
from skcbs._version import VersionedPickle


class Formula(VersionedPickle, TransformerMixin, BaseEstimator):
    """Make features from a formula, with the formulaic library.

    Categorical columns are coded against their first level, and there is no intercept column, since the estimator
    fits its own. `transform` brings each column to the kind that it had in `fit`, whatever its dtype. Every row is
    kept: a missing value makes the features that use it NaN, which the estimators refuse by name unless they belong
    to an unavailable alternative. It needs the ``formula`` extra.

    The grammar is described at <https://matthewwardrop.github.io/formulaic/>.

    Parameters
    ----------
    formula : str
        The right-hand side only, such as ``"age + C(stage) * histology + bs(dose, df=4)"``. It is run as Python code,
        so take it only from people whom you trust. A term whose value depends on other rows, such as
        ``I(age - age.mean())``, is refused: write ``center(age)``.
    handle_unknown : {"error", "reference"}, default="error"
        What `transform` does with a level that `fit` did not see: refuse it, or give it the first level's features
        (the base level's, if ``contr.treatment`` names one).

    Attributes
    ----------
    model_spec_ : formulaic.ModelSpec
        The levels, knots and centres that were learnt.
    n_features_in_ : int
        The number of columns seen in `fit`. `transform` needs only those that the formula names.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. They exist only if all are strings.

    See Also
    --------
    make_pipeline : Joins a formula to an estimator.
    skcbs.inspection.wald_test : Tests several of a formula's terms at once.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcbs import Formula
    >>> X = pd.DataFrame({"age": [30, 40, 50], "stage": [1, 2, 3]})
    >>> Formula("age + C(stage)").fit_transform(X).columns.tolist()
    ['age', 'C(stage)[T.2]', 'C(stage)[T.3]']
    """

    def __init__(self, formula: str, *, handle_unknown: str = "error") -> None:
        self.formula = formula
        self.handle_unknown = handle_unknown

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, the levels, and the knots and centres from a data frame.

        Parameters
        ----------
        X : data frame of shape (n_rows, n_columns)
            The rows to learn from, with every column that the formula names.
        y : None, default=None
            It is ignored, and is here for pipelines.

        Returns
        -------
        self
            The fitted transformer.
        """
        from skcbs._formula.fitted import fit_formula

        check_choice("handle_unknown", self.handle_unknown, ("error", "reference"))
        if not isinstance(self.formula, str):
            raise ValueError(f"formula must be text, such as 'age + C(stage)'; got {self.formula!r}.")
        _check_frame(X)
        self._fitted, self.model_spec_ = fit_formula(self.formula, X, self.handle_unknown)

        # scikit-learn's validate_data would refuse a frame in which only some names are text.
        names = column_names(X)
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):  # from an earlier fit
            del self.feature_names_in_
        return self

    def transform(self, X: Any) -> Any:
        """Make the features.

        Parameters
        ----------
        X : data frame of shape (n_rows, n_columns)
            The rows to transform, with every column that the formula names.

        Returns
        -------
        data frame of shape (n_rows, n_output_features)
            The features, as floats, in a frame of the library that came in.
        """
        names = self.get_feature_names_out().tolist()
        _check_frame(X)
        features = self._fitted.features(X, self.handle_unknown)
        if is_pandas_dataframe(X):
            return nw.get_native_namespace(nw.from_native(X)).DataFrame(features.T, X.index, names, copy=False)
        columns = dict(zip(names, features, strict=True))
        return nw.from_dict(columns, backend=nw.from_native(X).implementation).to_native()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Get the names of the features that `transform` makes.

        Parameters
        ----------
        input_features : array-like of str, default=None
            It is ignored, since the formula names its own columns.

        Returns
        -------
        ndarray of shape (n_output_features,)
            The names, such as ``"C(stage)[T.2]"``.
        """
        check_is_fitted(self)
        return np.array(self._fitted.names, dtype=object)


def _check_frame(X: Any) -> None:
    if not is_frame(X):
        raise ValueError(f"Formula finds its columns by name, so X must be a data frame; got {type(X).__name__}.")
