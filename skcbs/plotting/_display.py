"""What the displays share."""

from collections.abc import Collection
from typing import Any

GUIDE = {"color": "0.55", "linestyle": ":", "linewidth": 1, "zorder": 0}


class Display:
    def _use(self, ax: Any, size: tuple[float, float] = (6, 4)) -> Any:
        """Keep these axes, or those of a new figure of this size in inches."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def without_intercepts(terms: list[Any], intercepts: Collection[str]) -> list[Any]:
    """The terms that are shown by default: all but the intercepts, unless there are no others."""
    return [term for term in terms if term not in intercepts] or terms


def as_text(label: Any) -> str | None:
    """matplotlib would read what lies between two dollar signs as mathematics."""
    return None if label is None else str(label).replace("$", r"\$")
