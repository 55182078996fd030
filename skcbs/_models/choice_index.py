"""The index of a discrete choice model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._models.basis import Basis
from skcbs._models.index import LinearIndex, Slopes
from skcbs._numerics import matrix as blas
from skcbs._numerics.matrix import Block, Matrix
from skcbs._numerics.rounding import Rounding, rounding_of
from skcbs._numerics.row_matrices import Weights, times
from skcbs._numerics.spread import column_units
from skcbs._numerics.weights import weigh


class ChoiceBlock(NamedTuple):
    """Attributes less the base's, (K, n_attributes, m); what is available, (K, m); and the chooser's features."""

    attributes: np.ndarray
    available: np.ndarray | None
    chooser: Block

    def __abs__(self) -> "ChoiceBlock":
        return ChoiceBlock(abs(self.attributes), self.available, abs(self.chooser))


@dataclass(frozen=True)
class ChoiceIndex:
    """An `Index` with one coefficient for each attribute of the alternatives, followed by those of `chooser`.

    The columns of `attributes` run through the attributes of each class in turn; `available` has one per class.
    """

    attributes: Matrix
    available: Matrix | None
    chooser: LinearIndex

    @property
    def n_rows(self) -> int:
        return self.chooser.n_rows

    @property
    def height(self) -> int:
        return self.chooser.height

    @property
    def n_attributes(self) -> int:
        return self.attributes.n_columns // self.height

    @property
    def n_params(self) -> int:
        return self.n_attributes + self.chooser.n_params

    @property
    def width(self) -> int:
        return self.attributes.width + self.chooser.width

    @property
    def is_constant(self) -> np.ndarray:
        return np.concatenate([np.zeros(self.n_attributes, dtype=bool), self.chooser.is_constant])

    @property
    def basis(self) -> Basis:
        return self.chooser.basis.with_leading(self.n_attributes)

    @property
    def offset(self) -> np.ndarray | None:
        return self.chooser.offset

    def block(self, rows: slice) -> ChoiceBlock:
        attributes = self.attributes.copy_of(rows).T.reshape(self.height, self.n_attributes, -1)
        available = None
        if self.available is not None:
            available = self.available.block(rows).T != 0
            np.copyto(attributes, 0.0, where=~available[:, None])
        # Only differences matter, and they are exact however far the attributes lie from zero.
        attributes -= attributes[self.chooser.base].copy()
        return ChoiceBlock(attributes, available, self.chooser.block(rows))

    def take(self, rows: np.ndarray) -> Self:
        available = self.available and self.available.take(rows)
        return replace(
            self, attributes=self.attributes.take(rows), available=available, chooser=self.chooser.take(rows)
        )

    def constants(self, levels: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(self.n_attributes), self.chooser.constants(levels)])

    def regressor(self, position: int) -> np.ndarray:
        if position >= self.n_attributes:
            return self.chooser.regressor(position - self.n_attributes)
        return self.block(slice(0, self.n_rows)).attributes[:, position]

    def slopes(self, frequency: np.ndarray | None) -> list[Slopes]:
        """An attribute's unit is that of its distances from each chooser's mean over the available alternatives."""
        attributes, available, _ = self.block(slice(0, self.n_rows))
        if available is None:
            available = np.ones((self.height, self.n_rows), dtype=bool)
        distances = attributes - attributes.mean(axis=0, where=available[:, None])
        columns = [distances[:, attribute].ravel() for attribute in range(self.n_attributes)]
        units = column_units(Matrix(columns, available.size), weigh(available, frequency).ravel())
        of_attributes = Slopes(np.arange(self.n_attributes)[:, None], units)
        (of_chooser,) = self.chooser.slopes(frequency)
        return [of_attributes, of_chooser._replace(positions=of_chooser.positions + self.n_attributes)]

    def rounding(self) -> Rounding:
        by_column = [rounding_of(values) for values in self.attributes.sampled_columns()]
        # An attribute is as coarse as its coarsest column.
        by_attribute = np.reshape(by_column, (self.height, self.n_attributes, 3)).max(axis=0)
        return Rounding(*np.hstack([by_attribute.T, self.chooser.rounding()]))

    def matvec(self, data: ChoiceBlock, params: np.ndarray) -> np.ndarray:
        values = self.chooser.matvec(data.chooser, params[self.n_attributes :])
        values += params[: self.n_attributes] @ data.attributes
        return values if data.available is None else np.where(data.available, values, -np.inf)

    def count_invalid(self, data: ChoiceBlock, values: np.ndarray) -> int:
        return self.chooser.count_invalid(data.chooser, values if data.available is None else values[data.available])

    def rmatvec(self, data: ChoiceBlock, residual: np.ndarray) -> np.ndarray:
        shared = sum(np.dot(data.attributes[k], residual[k]) for k in self.chooser.active)
        return np.concatenate([shared, self.chooser.rmatvec(data.chooser, residual)])

    def rmatvec_rows(self, data: ChoiceBlock, residual: np.ndarray) -> np.ndarray:
        return np.hstack([_mix(data.attributes, residual).T, self.chooser.rmatvec_rows(data.chooser, residual)])

    def rmatvec_groups(self, data: ChoiceBlock, residual: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        _, shared = blas.group_sums(_mix(data.attributes, residual).T, np.ones(len(groups)), groups, n_groups)
        return np.hstack([shared, self.chooser.rmatvec_groups(data.chooser, residual, groups, n_groups)])

    def gram(self, data: ChoiceBlock, weights: Weights) -> np.ndarray:
        # An attribute's row of the Gram matrix is Σ Z_i' W_i a_i, where a_i is its column of Z_i.
        weighted = times(weights, data.attributes)
        # The base's attributes are zero.
        shared: Any = sum(np.dot(data.attributes[k], weighted[k].T) for k in self.chooser.active)
        cross = np.array([self.chooser.rmatvec(data.chooser, column) for column in weighted.swapaxes(0, 1)])
        attribute_rows = np.hstack([(shared + shared.T) / 2, cross])
        chooser_rows = np.hstack([cross.T, self.chooser.gram(data.chooser, weights)])
        return np.vstack([attribute_rows, chooser_rows])

    def variance(self, data: ChoiceBlock, covariance: np.ndarray) -> np.ndarray:
        """With Z = [A, C] for the attributes and the chooser: A V_aa A' + A V_ac C' + its transpose + C V_cc C'."""
        n_shared = self.n_attributes
        variance = self.chooser.variance(data.chooser, covariance[n_shared:, n_shared:])
        # Half of the first term, and the second, are A times `partners`.
        partners = covariance[:n_shared, :n_shared] @ data.attributes / 2
        for attribute in range(n_shared):
            partners[:, attribute] += self.chooser.matvec(data.chooser, covariance[attribute, n_shared:])
        half = np.einsum("jam,kam->jkm", data.attributes, partners)
        variance += half
        variance += half.swapaxes(0, 1)
        return variance


def _mix(attributes: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The attributes' part of each Z_i' r_i, (n_attributes, m)."""
    return np.einsum("kam,km->am", attributes, residual)
