"""Text values that are probably one value, typed in several ways."""

import unicodedata
from collections.abc import Callable

import numpy as np

from skcbs._inputs.messages import listing, warn
from skcbs.exceptions import DesignWarning

# An empty field of a file, what astype(str) makes of a missing value, and how databases export one.
_MISSING_AS_TEXT = frozenset(["", "nan", "NaN", "<NA>", "NULL"])


def check_labels(labels: np.ndarray) -> None:
    """Refuse mistyped labels. Each would be a class of its own, and the rarest class is taken for the cases."""
    if not _is_text(labels):
        return
    blank = blank_values(labels)
    if blank:
        raise ValueError(
            f"y has the label {listing(blank)}, which is how a missing value reads as text. Drop those rows, or give "
            "them a name."
        )
    twins = _twins(labels, _folded)
    if twins:
        raise ValueError(
            f"y has labels that differ only by case or spaces: {listing(twins)}. Spell them alike, as "
            "y.str.lower().str.split().str.join(' ') does. If they are different classes, give them different names."
            + _accents_advice(twins)
        )


def check_names(levels: np.ndarray, what: str) -> None:
    """Notice cells or clusters that a slip of typing has split in two."""
    if not _is_text(levels) or _are_plainly_distinct(levels) or not _twins(levels, _folded):
        return
    twins = _twins(levels, _respaced)
    if twins:
        raise ValueError(
            f"{what} has values that differ only by spaces: {listing(twins)}. Spell them alike, as "
            ".str.split().str.join(' ') does." + _accents_advice(twins)
        )
    # Genotypes and generated ids do differ by case alone.
    warn(
        f"{what} has values that differ only by case, such as {listing(_twins(levels, _folded))}, and they are taken "
        "to be different. If they are the same, spell them alike, as .str.lower() does.",
        DesignWarning,
    )


def blank_values(levels: np.ndarray) -> list[str]:
    """The levels that are a missing value, read as text."""
    if not _is_text(levels) or _MISSING_AS_TEXT.isdisjoint(map(str.strip, levels.tolist())):
        return []
    return [level for level in levels.tolist() if level.strip() in _MISSING_AS_TEXT]


def _accents_advice(twins: list[str]) -> str:
    if all(unicodedata.is_normalized("NFC", text) for text in twins):
        return ""
    return " An accent is encoded in two ways here, which .str.normalize('NFC') mends."


def _is_text(levels: np.ndarray) -> bool:
    return len(levels) > 0 and isinstance(levels[0], str)


def _respaced(text: str) -> str:
    """Single spaces between words and none around them, with each accented letter in one of its encodings."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _folded(text: str) -> str:
    return _respaced(text).casefold()


def _are_plainly_distinct(levels: np.ndarray) -> bool:
    """Whether `_folded` keeps the levels apart. Folding them as one text is many times faster for thousands of ids."""
    joined = "\0".join(levels.tolist())
    folded = _folded(joined).replace(" \0", "\0").replace("\0 ", "\0")
    if folded == joined:
        return True
    pieces = folded.split("\0")
    return len(set(pieces)) == len(pieces)


def _twins(levels: np.ndarray, tidy: Callable[[str], str]) -> list[str]:
    """The first two levels that `tidy` makes equal, if any."""
    seen: dict[str, str] = {}
    for level in levels.tolist():
        twin = seen.setdefault(tidy(level), level)
        if twin != level:
            return [twin, level]
    return []
