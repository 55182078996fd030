"""What a sampler makes of frequency weights: a row of whole frequency f stands for f units, drawn one by one."""

from dataclasses import replace

import numpy as np

from skcbs._designs.rows import Rows, one_class_error
from skcbs._inputs.labels import Codes, encode


def rows_with_units(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """The rows whose frequency is not 0, and their positions (None for all). They must hold two classes or more."""
    kept = None
    if rows.frequency is not None and not rows.frequency.all():
        kept = np.flatnonzero(rows.frequency)
        classes_left, outcome = encode(rows.outcome[kept], "y")
        rows = replace(rows, classes=rows.classes[classes_left], outcome=outcome, frequency=rows.frequency[kept])
        if rows.cells is not None:
            cells_left, codes = encode(rows.cells.codes[kept], "cells")
            levels = [rows.cells.levels[cell] for cell in cells_left]
            rows = replace(rows, cells=Codes(levels, codes))
    if len(rows.classes) < 2:
        raise one_class_error(rows)
    return rows, kept


def input_positions(chosen: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
    """Turn positions among the rows that `rows_with_units` kept into positions in the input."""
    return chosen if kept is None else kept[chosen]


def whole_units(frequency: np.ndarray | None) -> np.ndarray | None:
    """Frequencies as integers, if they all are. Else None: rows are drawn, and not the units that they stand for."""
    if frequency is None or (frequency % 1).any():
        return None
    return frequency.astype(np.int64)


def rows_taken(taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the number of units that each row gave: the positions of the rows that gave any, and their numbers."""
    positions = np.flatnonzero(taken)
    return positions, taken[positions]
