"""What the wording of a text label suggests. It only ever raises a doubt, and never picks a label."""

import re
from typing import Any

_NEGATIONS = ("no", "non", "not", "without")
_NON_EVENTS = frozenset({
    *_NEGATIONS, "0", "n", "false", "none", "negative", "neg", "absent", "control", "controls", "ctrl", "ncontrols",
    "noncase", "noncases", "referent", "healthy", "well", "normal", "benign", "unaffected", "free", "alive", "survived",
    "survivor", "censored", "unchosen", "available", "unused",
})  # fmt: skip
_EVENTS = frozenset({
    "1", "y", "true", "yes", "positive", "pos", "present", "case", "cases", "ncases", "event", "patient", "patients",
    "ill", "sick", "disease", "diseased", "cancer", "malignant", "affected", "infected", "dead", "died", "death",
    "deceased", "fraud", "chosen", "used",
})  # fmt: skip
_GRADES = frozenset({"low", "mid", "medium", "high", "good", "bad"})


def leaning(label: Any) -> int:
    """1 if the label reads as an event, as "case" does; -1 if as the lack of one, as "not a case" does; else 0."""
    words = _words(label)
    if len(words) > 1:  # in "type 1" or "hepatitis N" a lone character only names a kind
        words = [word for word in words if len(word) > 1]
    if not _NON_EVENTS.isdisjoint(words):
        return -1
    return int(not _EVENTS.isdisjoint(words))


def reads_less_as_event(label: Any, other: Any) -> bool:
    """Whether the wording says that `other` is the event, and not `label`."""
    negated = [negation + "".join(_words(other)) for negation in _NEGATIONS]
    return leaning(label) < leaning(other) or "".join(_words(label)) in negated


def is_distinctive(label: Any) -> bool:
    """Whether the label names a thing, as "rail" does. Many columns could hold 1, "yes" or "high"."""
    words = _words(label)
    return any(map(str.isalpha, words)) and not leaning(label) and _GRADES.isdisjoint(words)


def _words(label: Any) -> list[str]:
    return re.findall(r"[^\W_]+", label.casefold()) if isinstance(label, str) else []
