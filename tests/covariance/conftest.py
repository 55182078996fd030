import numpy as np
import pytest
from scipy import linalg


@pytest.fixture
def floored():
    """A clustered meat less its correction, by SciPy's generalised eigenvectors, which make both diagonal."""

    def subtract(clustered, correction, independent):
        removed, vectors = linalg.eigh(correction, clustered)
        kept = np.maximum(1 - removed, np.minimum(np.diag(vectors.T @ independent @ vectors), 1))
        return linalg.inv(vectors / kept @ vectors.T)

    return subtract
