"""The levels of a categorical factor: which they are, and what becomes of a new one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skcbs._formula.column_types import ColumnType, type_of
from skcbs._formula.columns import Column, Kind
from skcbs._inputs.messages import listing


def learn_levels(column: Column, declared: Any, name: str) -> ColumnType:
    """The levels that ``C`` or the dtype declares, in that order; or else those that occur, sorted."""
    if declared is not None:
        levels = tuple(pd.Index(list(declared), tupleize_cols=False))
        if len(set(levels)) < len(levels):
            raise ValueError(f"The levels of {name!r} must differ; got {listing(levels)}.")
        return ColumnType(Kind.CATEGORY, levels=levels)
    if column.kind is Kind.CATEGORY:
        return type_of(column)
    levels = tuple(pd.Categorical(pd.unique(column.present())).categories)
    _refuse_stray_spaces(levels, name)
    return ColumnType(Kind.CATEGORY, levels=levels)


def known_codes(column: Column, fitted: ColumnType, name: str, fallback: int | None) -> np.ndarray:
    """Each row's position in the fitted levels, or -1 if it is missing. A new level is refused, or gets `fallback`."""
    codes, n_levels = column.values.codes, len(fitted.levels)
    is_new = codes >= n_levels
    if not is_new.any():
        return codes
    new_levels = column.values.categories[np.unique(codes[is_new])]
    _refuse_respellings(new_levels, fitted.levels, name)
    if fallback is None:
        raise ValueError(
            f"X has levels that the formula was not fitted to: {{{listing(new_levels)}}} in {name!r}. A sample can "
            "miss a rare level. Pool rare levels, or pass handle_unknown='reference' to treat them as the reference."
        )
    return np.where(is_new, fallback, codes)


def _spelling(level: Any) -> Any:
    return level.strip().casefold() if isinstance(level, str) else level


def _refuse_stray_spaces(levels: Sequence[Any], name: str) -> None:
    """Case alone can carry meaning, as in the genotypes AA, Aa and aa. Surrounding spaces do not."""
    for level in levels:
        if isinstance(level, str) and level != level.strip():
            twins = [other for other in levels if _spelling(other) == _spelling(level)]
            if len(twins) > 1:
                raise ValueError(
                    f"{name!r} has the levels {listing(twins)}, which look like one level typed in several ways. "
                    "Spell them alike, or if they do differ, make the column categorical."
                )


def _refuse_respellings(new_levels: Sequence[Any], levels: Sequence[Any], name: str) -> None:
    """Under handle_unknown="reference", "Male" would otherwise be given the features of "female"."""
    fitted = {_spelling(level): level for level in levels}
    for level in new_levels:
        if _spelling(level) in fitted:
            raise ValueError(
                f"{name!r} has the level {level!r}, which the formula was not fitted to, and which differs from "
                f"{fitted[_spelling(level)]!r} only by case or spaces. Spell it as in fit, or if it is another level, "
                "recode it."
            )
