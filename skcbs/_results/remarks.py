"""Why a number has no p-value."""

import numpy as np


class Remark:
    """The values of `Estimates.remarks`. They are plain text, since users compare and store them."""

    NONE = ""
    SEPARATED = "separated"
    ALIASED = "aliased"
    NOT_IDENTIFIED = "not identified"
    FIXED = "fixed"


# Numbers with these remarks are good estimates, and have an interval.
USABLE = (Remark.NONE, Remark.FIXED)

FOOTNOTES = {
    Remark.SEPARATED: "separated: the data set no limit on this, so its value comes from a weak prior.",
    Remark.ALIASED: "aliased: the data cannot tell this apart from other terms.",
    Remark.NOT_IDENTIFIED: "not identified: an intercept cannot be estimated without the population's shares.",
    Remark.FIXED: "fixed: the design or the model leaves this no sampling error.",
}

FOOTNOTES_IN_SETS = FOOTNOTES | {
    Remark.NOT_IDENTIFIED: "not identified: a term that is the same for all the rows of each set cannot be estimated."
}

# The same for the reader of a paper, who is not shown the value from the prior.
PAPER_FOOTNOTES = {
    Remark.SEPARATED: "No estimate: the outcomes are separated, so the likelihood has no finite maximum.",
    Remark.ALIASED: "No estimate: aliased with other terms.",
    Remark.NOT_IDENTIFIED: "No estimate: not identified under this sampling design.",
    Remark.FIXED: "Fixed by the design or the model, with no sampling error.",
}


def no_remarks(size: int) -> np.ndarray:
    """An array to write remarks into."""
    return np.full(size, Remark.NONE, dtype=object)
