"""The version, and the guard that ties a pickle to it."""

from typing import Any

# It changes with every release, since any release may change what a fit holds.
__version__ = "0.2.0"

_KEY = "_skcbs_version"


class VersionedPickle:
    """A base class whose pickles load only in the version that wrote them."""

    def __getstate__(self) -> dict[str, Any]:
        return {_KEY: _Stamp(), **vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if _KEY not in state:
            _check_version("0.1.0")  # the one version that wrote no stamp
        self.__dict__.update({name: value for name, value in state.items() if name != _KEY})


class _Stamp:
    """Checks the version as it is loaded. It comes first, before any class that another version may lack."""

    def __reduce__(self) -> tuple:
        return _check_version, (__version__,)


def _check_version(version: str) -> None:
    if version != __version__:
        raise ValueError(
            f"This pickle was written by skcbs {version}, and this is version {__version__}. A pickle belongs to the "
            "version that wrote it: load it with that one, or fit the model again."
        )
