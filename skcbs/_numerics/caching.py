"""A cached property that is safe across a fork."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """`functools.cached_property` without a lock, as it is from Python 3.12.

        Python 3.11 holds one lock for all instances while a value is computed. Fits on other threads wait for it, and
        a child that is forked at that moment waits for ever.
        """

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
