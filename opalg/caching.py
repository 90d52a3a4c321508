"""A cached property that takes no lock.

Python 3.11's holds one for all instances while it computes. Threads would wait for each other's
results, and a worker that was forked at that moment would wait for ever.
"""

from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:
    import functools

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            instance.__dict__[self.attrname] = value = self.func(instance)
            return value
