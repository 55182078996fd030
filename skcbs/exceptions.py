"""The errors and warnings of skcbs."""

__all__ = ["DesignError", "DesignWarning", "IdentificationError", "SeparationWarning"]


class DesignError(ValueError):
    """The design is malformed, contradicts the data, or does not support what was asked."""


class IdentificationError(ValueError):
    """The design and the model together cannot tell what was asked."""


class DesignWarning(UserWarning):
    """The data suggest that the design or the estimator is not the one that suits them."""


class SeparationWarning(UserWarning):
    """The data do not determine some coefficients: their terms separate the classes, or repeat other terms."""
