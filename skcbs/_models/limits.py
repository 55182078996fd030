"""The largest models that are fitted."""

MOST_CLASSES = 200
MOST_PARAMETERS = 5_000_000  # each has a name, and an entry in a dozen vectors
MOST_IN_SQUARE = 5_000  # parameters of a P x P matrix, which then takes 200 MB. A fit with errors holds several.

_WRAP = "wrap a classifier that is made for this size in CorrectedClassifier"


def check_classes(n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise ValueError(
            f"The model has {n_classes:,} classes, and the limit is {MOST_CLASSES}. Merge the rare classes, or {_WRAP}."
        )


def check_parameters(n_params: int, *, needs_square: bool, is_lower_bound: bool = False) -> None:
    """Refuse too many parameters. Far fewer are allowed where the work needs a P x P matrix."""
    if n_params <= (MOST_IN_SQUARE if needs_square else MOST_PARAMETERS):
        return
    count = f"{n_params:,} or more" if is_lower_bound else f"{n_params:,}"
    if n_params > MOST_PARAMETERS:
        raise ValueError(
            f"The model has {count} parameters, and the limit is {MOST_PARAMETERS:,}. Use fewer columns, or {_WRAP}."
        )
    raise ValueError(
        f"The model has {count} parameters, and the limit is {MOST_IN_SQUARE:,} wherever a square matrix of them is "
        "needed: for standard errors, effects, tests, a bias correction, or a fit without a given penalty. To predict "
        "from so many, use WESMLClassifier(alpha=1, cov_type=None), or PriorCorrectedLogit with those and "
        f"check_cells=False. Or {_WRAP}."
    )
