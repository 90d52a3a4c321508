"""A formula: a straight-line program of elementwise NumPy calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opalg.caching import cached_property


class Step(NamedTuple):
    """One call, and the slots that hold its operands."""

    operation: Callable[..., Any]
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Formula:
    """Slots hold the inputs, then the constants, then the result of each step in turn.

    Constants stand apart from the steps, so formulas that differ only in their constants
    share one compiled loop.
    """

    inputs: int
    constants: tuple[complex, ...]
    steps: tuple[Step, ...]
    output: int

    def __call__(self, inputs: Sequence[Any]) -> Any:
        """Run the steps on arrays, or on tracers to make this formula part of another."""
        slots = [*inputs, *self.constants]
        with np.errstate(all="ignore"):
            for step, spent in zip(self.steps, self._spent_slots, strict=True):
                slots.append(step.operation(*[slots[slot] for slot in step.operands]))
                for slot in spent:
                    slots[slot] = None
        return slots[self.output]

    @cached_property
    def is_complex(self) -> bool:
        """Whether real inputs give complex values."""
        return bool(np.iscomplexobj(self([np.ones(1)] * self.inputs)))

    @cached_property
    def _spent_slots(self) -> list[list[int]]:
        """For each step, the slots that no later step reads, so their arrays can be freed."""
        last_use = {slot: index for index, step in enumerate(self.steps) for slot in step.operands}
        spent: list[list[int]] = [[] for _ in self.steps]
        for slot, index in last_use.items():
            spent[index].append(slot)
        return spent
