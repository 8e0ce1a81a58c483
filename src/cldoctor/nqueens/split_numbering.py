"""Chooses and numbers the units that stand for all the others under the board's symmetries.

The numbering is part of the checkpoint format. docs/queens-method.md derives the weights, and
calls the places of black's even rows, odd rows, even columns and odd columns a, b, c and d.
"""

from __future__ import annotations

from functools import cached_property
from math import comb
from typing import TYPE_CHECKING

from cldoctor.nqueens.split_units import (
    UnitFamily,
    all_lines,
    mirror,
    new_strips,
    shuffling_key,
    subsets,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

NEWEST = 3  # of the numberings. No release had 2, and odd boards have had only 1.


class OddFamily(UnitFamily):
    """Black's even rows and columns are each the lesser of their mirror images, and in order."""

    @cached_property
    def sets(self) -> list[int]:
        return [mask for mask in subsets(self.evens, self.k) if mask <= mirror(mask, self.evens)]

    @cached_property
    def root_rows(self) -> tuple[list[int], list[int]]:
        white = subsets(self.odds, self.evens - self.k)
        return (white, self.sets) if self.parity else (self.sets, white)

    @cached_property
    def second_weights(self) -> list[int]:
        return self._mirror_weights if self.parity else super().second_weights

    @cached_property
    def keys(self) -> list[int]:
        return subsets(self.odds, self.searched[1])

    @cached_property
    def slab_sizes(self) -> list[int]:
        count, whites = len(self.sets), len(self.root_rows[1 - self.parity])
        return [whites * (count - c if self.parity else c + 1) for c in range(count)]

    def whole_slab(self, slab: int) -> NDArray[np.void]:
        weight, stop = self._mirror_weights[slab], len(self.root_rows[1])
        if self.parity:
            whites = range(len(self.root_rows[0]))
            return new_strips(whites, weight=weight, start=slab, stop=stop, doubled_from=slab + 1)
        strips = new_strips(range(slab + 1), weight=self._mirror_weights[: slab + 1], stop=stop)
        strips["weight"] *= weight
        strips["weight"][:-1] *= 2
        return strips

    @cached_property
    def _mirror_weights(self) -> list[int]:
        return [1 if mask == mirror(mask, self.evens) else 2 for mask in self.sets]


class _EvenFamily(UnitFamily):
    """All four of black's sets are places in one list."""

    @property
    def step(self) -> int:
        """Two where a set's complement is in the same list, next to it. The two then tie."""
        return 2 if 4 * self.k == self.n else 1

    @cached_property
    def sets(self) -> list[int]:
        sets = subsets(self.evens, self.k)
        if self.step == 2:
            return [mask ^ flip for mask in sets if mask & 1 for flip in (0, all_lines(self.evens))]
        return sets

    @cached_property
    def root_rows(self) -> tuple[list[int], list[int]]:
        return self.sets, [mirror(mask, self.odds) ^ all_lines(self.odds) for mask in self.sets]

    @property
    def keys(self) -> list[int]:
        return self.root_rows[1]


class FirstEvenFamily(_EvenFamily):
    """Numbering 1, kept so that its checkpoints resume: a is the least of the four."""

    @cached_property
    def slab_sizes(self) -> list[int]:
        count, step = len(self.sets), self.step
        strips = [c // step + 1 for c in range(count)]
        return [s * count - step * s * (s - 1) // 2 for s in strips]

    def whole_slab(self, slab: int) -> NDArray[np.void]:
        rows = range(0, slab + 1, self.step)
        strips = new_strips(rows, weight=2, start=rows, stop=len(self.sets), cells_from=rows)
        strips["doubled_from"] = strips["rows"] + self.step
        strips["cells_doubled_from"][:-1] = rows[1:]
        return strips


class EvenFamily(_EvenFamily):
    """Numbering 3, with an eighth fewer units: a and b are both low, or else c is the greatest."""

    @cached_property
    def sets(self) -> list[int]:
        """Put the cheap sets where they serve most often as a and c, which give the roots.

        Outer lines cost more, since their queens attack fewer squares. The dear sets are low, and
        rise towards the dearest. The others then fall towards the cheapest.
        """
        if self.step == 2:  # what one colour saves, the other spends
            return super().sets
        squares = [(4 * line - self.n + 1) ** 2 for line in range(self.evens)]
        by_cost = sorted(
            subsets(self.evens, self.k),
            key=lambda mask: sum(one for line, one in enumerate(squares) if mask >> line & 1),
        )
        high = len(by_cost) - self.low
        return by_cost[high:] + by_cost[:high][::-1]

    @cached_property
    def low(self) -> int:
        """Count the low places. Half would give the fewest units, and 45% gives the least work."""
        count = comb(self.evens, self.k)
        return count // 4 * 2 if self.step == 2 else count * 9 // 20

    @cached_property
    def slab_sizes(self) -> list[int]:
        low, step = self.low, self.step
        low_rows = low * (low + step) // (2 * step)
        return [
            low_rows + ((c + step) ** 2 - low**2 if self._can_be_greatest(c) else 0)
            for c in range(comb(self.evens, self.k))
        ]

    def whole_slab(self, slab: int) -> NDArray[np.void]:
        import numpy as np

        strips = self._low_rows(slab - slab % self.step)
        if self._can_be_greatest(slab):
            strips = np.concatenate([strips, self._greatest_columns(slab)])
        return strips[np.argsort(shuffling_key(np.arange(len(strips), dtype=np.uint64)))]

    def _can_be_greatest(self, c: int) -> bool:
        return c >= self.low and c % self.step == 0

    def _low_rows(self, c: int) -> NDArray[np.void]:
        """Make the strips with a <= b, both low. Where c and d are low too, a is the least."""
        import numpy as np

        low, rows = self.low, range(0, self.low, self.step)
        strips = new_strips(rows, weight=2, start=rows, stop=low, cells_doubled_from=0)
        a = strips["rows"]
        strips["doubled_from"] = a + self.step
        if c < low:
            strips["cells_from"] = np.where(a <= c, a, low)
            strips["cells_doubled_from"] = np.where(a < c, a + self.step, low)
        return strips

    def _greatest_columns(self, c: int) -> NDArray[np.void]:
        """Make the strips in which nothing exceeds c, and a and b are not both low."""
        stop = c + self.step
        strips = new_strips(range(stop), weight=2, stop=stop, direction=-1)
        strips["start"][: self.low] = self.low
        strips["doubled_from"][:c] = strips["cells_doubled_from"] = 1 - c
        strips["cells_from"] = 1 - stop
        return strips


def families(n: int, numbering: int = NEWEST) -> list[UnitFamily]:
    """On an even board a mirror swaps the colours, so black can be taken to have more queens."""
    kind = OddFamily if n % 2 else EvenFamily if numbering == NEWEST else FirstEvenFamily
    least = 1 if n % 2 else (n + 2) // 4
    every = (kind(n, k) for k in range(least, (n + 1) // 2 + 1))
    return [family for family in every if family.possible]
