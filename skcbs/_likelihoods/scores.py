"""Row scores, held as residuals of an index so that the n x P array need not exist."""

from typing import NamedTuple

import numpy as np

from skcbs._models.index import Index, LinearIndex
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.row_matrices import outer_products
from skcbs._numerics.weights import weigh


class Scores(NamedTuple):
    """Row i's score is Z_i' r_i. `residual`, (K, n_rows), includes the row's weight and frequency."""

    source: Index
    residual: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "Scores":
        """Scores given as an array of shape (n_rows, P)."""
        return cls(LinearIndex(Matrix(rows, len(rows)), intercept=False), np.ones((1, len(rows))))

    def rows(self) -> np.ndarray:
        """The scores, (n_rows, P)."""
        index = self.source
        scores = np.empty((index.n_rows, index.n_params))

        def fill(rows: slice) -> tuple:
            scores[rows] = index.rmatvec_rows(index.block(rows), self.residual[:, rows])
            return ()

        sum_blocks(fill, index.n_rows, index.width + index.n_params)
        return scores

    def sums(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """The sum of the scores in each group, (n_groups, P)."""
        index = self.source

        def part(rows: slice) -> tuple:
            return (index.rmatvec_groups(index.block(rows), self.residual[:, rows], groups[rows], n_groups),)

        return sum_blocks(part, index.n_rows, index.width, n_groups * index.n_params)[0]

    def squares(self, chosen: np.ndarray) -> np.ndarray:
        """The sum of the outer products of the chosen rows' scores, (P, P)."""
        return Scores(self.source, self.residual * chosen).moments(None)[0]

    def moments(
        self, frequency: np.ndarray | None, groups: np.ndarray | None = None, factor: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """The sum of the units' outer products, each times its group's `factor`; and `sums`, if there are groups."""
        index = self.source

        def per_unit(rows: slice) -> np.ndarray | None:
            """A row of f units, each of score r / f, adds r r' / f."""
            return None if frequency is None else 1 / frequency[rows]

        def part(rows: slice) -> tuple:
            data, residual = index.block(rows), self.residual[:, rows]
            if groups is None or factor is None:
                return (index.gram(data, outer_products(residual, per_unit(rows))),)
            squares = outer_products(residual, weigh(factor.take(groups[rows]), per_unit(rows)))
            return index.gram(data, squares), index.rmatvec_groups(data, residual, groups[rows], len(factor))

        n_groups = 0 if factor is None else len(factor)
        return sum_blocks(part, index.n_rows, index.width, (index.n_params + n_groups) * index.n_params)
