"""Features from an R-style formula. Only `transformer` can be imported without formulaic and pandas."""
