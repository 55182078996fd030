"""Tables with chosen numbers."""

import numpy as np
import pytest

import skcbs


@pytest.fixture
def table_of():
    """Build `Estimates` from ``{term: (estimate, low, high)}``, as a profile likelihood or a bootstrap would."""

    def build(rows, *, error=np.nan, p_value=np.nan, remarks=None, ratio=False, **header):
        estimate, low, high = np.array(list(rows.values()), dtype=float).T
        return skcbs.Estimates(
            terms=np.array(list(rows), dtype=object),
            estimate=estimate,
            std_error=np.full(len(rows), error),
            conf_low=low,
            conf_high=high,
            p_value=np.full(len(rows), p_value),
            remarks=np.array([(remarks or {}).get(term, "") for term in rows], dtype=object),
            quantity="odds ratio" if ratio else "coefficient",
            _is_ratio=ratio,
            **header,
        )

    return build
