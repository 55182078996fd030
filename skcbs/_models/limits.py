"""The largest models that are fitted."""

MOST_CLASSES = 200
MOST_PARAMETERS = 5_000  # of a P x P matrix, which then takes 200 MB. A fit with standard errors holds several.


def check_classes(n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise ValueError(
            f"The model has {n_classes:,} classes, and the limit is {MOST_CLASSES}. Merge the rare classes, or wrap a "
            "classifier that is made for this size in CorrectedClassifier."
        )


def check_square_fits(n_params: int, at_least: bool = False) -> None:
    """Refuse work that needs a P x P matrix, if P is past the limit."""
    if n_params > MOST_PARAMETERS:
        raise ValueError(
            f"The model has {n_params:,}{' or more' * at_least} parameters, and the limit is {MOST_PARAMETERS:,} "
            "wherever a square matrix of them is needed: for standard errors, tests, a bias correction, the check on "
            "cells, or a fit without a ridge. To predict from so many, use WESMLClassifier or PriorCorrectedLogit with "
            "a number such as alpha=1, cov_type=None and, if the latter has cells, check_cells=False. Or wrap a "
            "classifier that is made for this size in CorrectedClassifier."
        )
