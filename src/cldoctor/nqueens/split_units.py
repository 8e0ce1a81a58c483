"""The colour split's units, in families, slabs and strips. docs/queens-method.md defines them.

A unit is three sets: each colour's root rows, and the even columns of the first colour, which is
the one with the larger roots. Sets are masks over the even or the odd lines. split_numbering.py
says which units are computed.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_Number = TypeVar("_Number", int, "NDArray[np.uint64]")

NEVER = 2**31 - 1
# split.cl's `Strip`. Indices are multiplied by `direction` before they meet the three limits.
STRIP_FIELDS = (
    *("rows", "weight", "start", "stop", "lists", "direction"),
    *("doubled_from", "cells_from", "cells_doubled_from"),
)


@dataclass(frozen=True)
class UnitFamily(ABC):
    """The units whose black roots have `k` queens. A slab is those with one set of columns."""

    n: int
    k: int

    @property
    def evens(self) -> int:
        return (self.n + 1) // 2

    @property
    def odds(self) -> int:
        return self.n // 2

    @property
    def parity(self) -> int:
        """Of the first colour's root rows: black's are even, and white's odd."""
        return int(2 * self.k < self.evens)

    @property
    def root_sizes(self) -> tuple[int, int]:
        return max(self.k, self.evens - self.k), min(self.k, self.evens - self.k)

    @property
    def searched(self) -> tuple[int, int]:
        """How many queens each colour has on odd columns."""
        first = self.evens - self.k if self.parity else self.k - self.n % 2
        return first, self.odds - first

    @property
    def possible(self) -> bool:
        """Whether the first colour's queens can have diagonals of their own.

        About the centre, a queen's diagonals have (r+c)² + (r-c)² = 2r² + 2c². Diagonals of one
        colour lie two apart, which bounds the left sum below; the outermost lines bound the right.
        """
        queens = self.root_sizes[0] + self.searched[0]
        lines = sorted((2 * line - self.n + 1) ** 2 for line in range(self.n))
        return 2 * queens * (queens**2 - 1) <= 3 * sum(lines[self.n - queens :])

    @property
    @abstractmethod
    def sets(self) -> list[int]:
        """Black's even rows, or columns, in the order that picks one of each symmetric few."""

    @property
    @abstractmethod
    def root_rows(self) -> tuple[list[int], list[int]]:
        """Each colour's choices of root rows."""

    @property
    def second_weights(self) -> list[int]:
        return [1] * len(self.root_rows[1])

    @property
    @abstractmethod
    def keys(self) -> list[int]:
        """The second colour's choices of odd columns, in the order that decides their weights."""

    @property
    @abstractmethod
    def slab_sizes(self) -> list[int]:
        """How many units each slab has."""

    @abstractmethod
    def whole_slab(self, slab: int) -> NDArray[np.void]:
        """Make all the strips of a slab."""

    def columns(self, slab: int) -> tuple[int, int]:
        """Each colour's even columns."""
        black, white = self.sets[slab], self.sets[slab] ^ all_lines(self.evens)
        return (white, black) if self.parity else (black, white)

    def strips(self, slab: int, units: range) -> NDArray[np.void]:
        """The strips that hold `units` of a slab, counted from its first."""
        import numpy as np

        strips = self.whole_slab(slab)
        sizes = (strips["stop"] - strips["start"]).astype(np.int64)
        firsts = np.cumsum(sizes) - sizes
        strips["stop"] = strips["start"] + np.clip(units.stop - firsts, 0, sizes)
        strips["start"] = strips["start"] + np.clip(units.start - firsts, 0, sizes)
        return strips[strips["start"] < strips["stop"]]


def new_strips(rows: range, **fields: ArrayLike) -> NDArray[np.void]:
    """Make a strip for each of the first colour's `rows`. By default nothing is doubled."""
    import numpy as np

    strips = np.zeros(len(rows), [(name, np.int32) for name in STRIP_FIELDS])
    usual = {"rows": rows, "direction": 1, "doubled_from": NEVER, "cells_doubled_from": NEVER}
    for name, value in (usual | fields).items():
        strips[name] = value
    return strips


def pieces(sizes: list[int], units: range) -> Iterator[tuple[int, range]]:
    """Cut `units` where parts of these sizes meet: each part's index, and its own numbers."""
    first = 0
    for index, size in enumerate(sizes):
        if first >= units.stop:
            return
        if units.start < first + size:
            yield index, range(max(0, units.start - first), min(size, units.stop - first))
        first += size


def subsets(lines: int, size: int) -> list[int]:
    """Shuffled, so that neighbouring ranges cost about the same."""
    masks = (sum(chosen) for chosen in combinations([1 << line for line in range(lines)], size))
    return sorted(masks, key=lambda mask: shuffling_key(mask) % 2**64)


def shuffling_key(number: _Number) -> _Number:
    return (number + 1) ** 3 * 0x9E3779B97F4A7C15


def all_lines(lines: int) -> int:
    return (1 << lines) - 1


def mirror(mask: int, lines: int) -> int:
    return int(f"{mask:0{lines}b}"[::-1], 2)
