"""The design file: JSON that every later release must read. `json_values` has the spelling of the parameters."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

from skcbs._deployment.json_values import UNREADABLE, decode, encode
from skcbs._designs.base import Design
from skcbs._sampling.base import Sampler
from skcbs.exceptions import DesignError

_FORMAT = "skcbs design"
# It rises whenever a release writes what an earlier one would not understand, such as a new parameter.
_VERSION = 1


def save_design(design: Any, path: str | PathLike[str]) -> None:
    """Write a design to a JSON file, to be kept beside its sample.

    Unlike a pickle, the file opens in every later version of skcbs. Cells and labels keep their types.

    Parameters
    ----------
    design : design
        The design to store, such as a sampler's ``design_`` or ``rates_``.
    path : str or path-like
        The file to write. One that is already there is replaced.

    See Also
    --------
    load_design : Reads the file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from skcbs import SamplingRates, load_design, save_design
    >>> with TemporaryDirectory() as folder:
    ...     save_design(SamplingRates({False: 0.01, True: 1.0}), Path(folder, "design.json"))
    ...     load_design(Path(folder, "design.json"))
    SamplingRates(rates={False: 0.01, True: 1.0})
    """
    if isinstance(design, Sampler):
        raise DesignError("A sampler is a rule for drawing, and not a design. Draw, and save its design_ or rates_.")
    if not isinstance(design, Design):
        raise DesignError(
            f"design must be a design, such as sampler.design_ or model.design_; got {type(design).__name__}."
        )
    content = {"format": _FORMAT, "version": _VERSION, **encode(design)}
    Path(path).write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="ascii")


def load_design(path: str | PathLike[str]) -> Any:
    """Read a design that `save_design` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path-like
        The JSON file to read.

    Returns
    -------
    design
        It is equal to the one that was saved.

    Raises
    ------
    DesignError
        If the file is not a design file, is damaged, or is of a later version of the format.

    See Also
    --------
    save_design : Writes the file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from skcbs import PopulationShares, load_design, save_design
    >>> with TemporaryDirectory() as folder:
    ...     save_design(PopulationShares(0.01), Path(folder, "design.json"))
    ...     load_design(Path(folder, "design.json")) == PopulationShares(0.01)
    True
    """
    text = Path(path).read_bytes()
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)
    except UNREADABLE as error:
        raise _damaged(path, f"it is not valid JSON ({error})") from error
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise DesignError(f'{path} is not a design file: it lacks "format": "{_FORMAT}". save_design writes one.')
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(path, f"its version is {version!r}")
    if version > _VERSION:
        raise DesignError(
            f"{path} is in version {version} of the design format, and this skcbs reads up to version {_VERSION}. "
            "Upgrade skcbs."
        )
    if "design" not in content:
        raise _damaged(path, "it holds no design")
    try:
        return decode({"design": content["design"]})
    except UNREADABLE as error:
        raise _damaged(path, str(error).rstrip(".")) from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Python's parser would keep the last of two entries with one name, and say nothing."""
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("an object has a name twice")
    return content


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def _damaged(path: Any, cause: str) -> DesignError:
    return DesignError(f"The design file {path} is damaged: {cause}. Restore it, or save the design again.")
