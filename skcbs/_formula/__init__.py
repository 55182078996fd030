"""Features from an R-style formula. Only `transformer` can be imported without formulaic and pandas."""

from skcbs._formula.transformer import Formula

__all__ = ["Formula"]
