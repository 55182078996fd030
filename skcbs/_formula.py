"""Features from an R-style formula."""

import re
import warnings
from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skcbs._inputs.frames import column_names, is_frame
from skcbs._inputs.messages import check_choice


class Formula(TransformerMixin, BaseEstimator):
    """Make features from a formula, with `formulaic <https://matthewwardrop.github.io/formulaic/>`_.

    Categorical columns are coded against their first level, and there is no intercept column, since the estimator
    fits its own. Every row is kept: a missing value is an error. It needs the ``formula`` extra.

    Parameters
    ----------
    formula : str
        The right-hand side only, such as ``"age + C(stage) * histology + bs(dose, df=4)"``. It is run as Python code,
        so take it only from people whom you trust.
    handle_unknown : {"error", "reference"}, default="error"
        What `transform` does with a level that `fit` did not see: refuse it, or give it the first level's features.

    Attributes
    ----------
    model_spec_ : formulaic.ModelSpec
        The levels, knots and centres that were learnt.
    n_features_in_, feature_names_in_
        As in scikit-learn. `transform` needs only the columns that the formula names.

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
        """Learn the levels and the state of any transforms from a data frame."""
        from formulaic import ModelSpec
        from formulaic.errors import FormulaicError

        check_choice("handle_unknown", self.handle_unknown, ("error", "reference"))
        if not isinstance(self.formula, str):
            raise ValueError(f"formula must be text, such as 'age + C(stage)'; got {self.formula!r}.")
        try:
            spec = ModelSpec.from_spec(self.formula, na_action="ignore", output="numpy")
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"formula={self.formula!r} cannot be read: {str(error).splitlines()[0]}") from error
        if not isinstance(spec, ModelSpec):
            raise ValueError(f"formula takes a right-hand side only, with no ~ or |; got {self.formula!r}.")
        spec = self._evaluate(spec, X).model_spec
        validate_data(self, X, skip_check_array=True)
        self.model_spec_ = spec
        return self

    def transform(self, X: Any) -> Any:
        """The features, as floats, in a frame of the library that came in."""
        names = self.get_feature_names_out().tolist()
        matrix = np.asarray(self._evaluate(self.model_spec_, X), dtype=float)[:, self._kept()]
        if is_pandas_dataframe(X):
            return nw.get_native_namespace(nw.from_native(X)).DataFrame(matrix, X.index, names, copy=False)
        return nw.from_dict(
            dict(zip(names, matrix.T, strict=True)), backend=nw.from_native(X).implementation
        ).to_native()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the features."""
        check_is_fitted(self)
        return np.array(self.model_spec_.column_names, dtype=object)[self._kept()]

    def _kept(self) -> slice:
        """The intercept stays in the formula, since it is what makes the coding drop each first level."""
        return slice(int("1" in map(str, self.model_spec_.terms)), None)

    def _evaluate(self, spec: Any, X: Any) -> Any:
        from formulaic.errors import DataMismatchWarning, FormulaicError

        frame = _as_pandas(X, self.formula)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                matrix = spec.get_model_matrix(frame, context={})
            except FormulaicError as error:
                raise ValueError(f"The formula {self.formula!r} does not suit X: {error}") from error
        _refuse_missing(frame, matrix.model_spec.required_variables)
        for warning in caught:
            if warning.category is DataMismatchWarning and self.handle_unknown == "error":
                levels = re.findall(r"\{.*\}", str(warning.message))
                raise ValueError(
                    f"X has levels that the formula was not fitted to: {', '.join(levels)}. A sample can miss a rare "
                    "level. Pool rare levels, or pass handle_unknown='reference' to treat them as the first level."
                )
        return matrix


def _as_pandas(X: Any, formula: str) -> Any:
    """One path for every library, in the dtypes that formulaic reads rightly."""
    import pandas as pd

    if not is_frame(X):
        raise ValueError(f"Formula finds its columns by name, so X must be a data frame; got {type(X).__name__}.")
    columns = {}
    for name in column_names(X):
        if not (str(name) in formula or "." in formula):
            continue
        series = nw.from_native(X[name], series_only=True)
        if is_pandas_dataframe(X) and series.dtype in (nw.Categorical, nw.Enum):
            values = X[name].array
        elif series.dtype == nw.Enum:
            values = pd.Categorical(series.to_numpy(), series.dtype.categories)
        else:
            values = series.to_numpy()
            # Narrow integers overflow in a square or a product.
            values = values.astype(np.int64) if values.dtype.kind in "iu" and values.itemsize < 8 else values
        columns[name] = values
    return pd.DataFrame(columns, index=range(X.shape[0]), copy=False)


def _refuse_missing(frame: Any, names: set[str]) -> None:
    counts = {name: int(frame[name].isna().sum()) for name in frame.columns if name in names}
    missing = [f"{name!r} ({count} rows)" for name, count in counts.items() if count]
    if missing:
        raise ValueError(
            f"X has missing values in {', '.join(missing)}. Dropping rows would change the sampling rates, so impute "
            "them, give them a level of their own, or drop those rows yourself."
        )
