"""Fits the split kernel to a device and a family of units."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from pathlib import Path
from typing import Literal

from cldoctor.errors import InputError
from cldoctor.nqueens.split_units import UnitFamily
from cldoctor.nqueens.split_waves import ONE_ITEM, WHOLE_GROUP, Waves

# A cell for every mask of columns; for every mask less its last column, which follows from the
# others; or only for the masks with the right number of columns.
Table = Literal["whole", "half", "ranked"]

_RANKS = 384
_FLOAT_N = 26  # on larger boards a square's attacks span more than a float's 24 bits
SMALL_N = 18  # below it compiling takes longer than counting, so one build serves all

# By the least share of the queens that a colour has: its round on a GPU, and on a CPU. A colour
# with fewer queens leaves more squares free, and so more leaves to a node.
_STAGES = (
    (0.62, "54321", "321321"),
    (0.59, "5432154321", "321321"),
    (0.57, "54321432154321", "321321"),
    (0.525, "543212154321132114321", "3212132121"),
    (0.46, "432121321214321213211", "3212132121"),
    (0.44, "3211213211211", "32112113211211"),
    (0.38, "321121132112113211211", "32112113211211"),
    (0.0, "321111211321112111121", "32111121111"),
)
# A first colour with this share gains less from a whole table than its room costs.
_FEW_LEAVES, _FEW_LEAVES_IF_ROOMY = 0.57, 0.6


@dataclass(frozen=True)
class SplitKernel:
    """The kernel's compile-time constants. Small boards share them, and so a compilation."""

    depths: tuple[int, int]
    stages: tuple[str, str]  # the levels of each colour's round; the highest has the last queue
    table: Table
    cells: int
    padded: bool
    group: int
    waves: Waves
    floats: bool  # whether it multiplies squares as floats

    @property
    def wave(self) -> int:
        return self.waves.width or self.group

    @property
    def local_bytes(self) -> int:
        ranks_bytes = 2 * _RANKS if self.table == "ranked" else 0
        return 4 * self.cells + self.group // self.wave * self._queues_bytes + ranks_bytes + 64

    @property
    def options(self) -> list[str]:
        values: dict[str, object] = {"CELLS": self.cells, "GROUP": self.group, "WAVE": self.wave}
        for name, depth, stages in zip(("FIRST", "SECOND"), self.depths, self.stages, strict=True):
            values |= {f"{name}_DEPTH": depth, f"{name}_LOWEST": max(stages)}
            values[f"{name}_STAGES"] = f"0{stages}UL"
        values |= {
            "RANKS": _RANKS if self.table == "ranked" else 0,
            "WHOLE": int(self.table == "whole"),
            "PADDED": int(self.padded),
            "FLOATS": int(self.floats),
            "QUEUES_BYTES": self._queues_bytes,
        }
        return [*(f"-D{name}={value}" for name, value in values.items()), *self.waves.options]

    @property
    def _queues_bytes(self) -> int:
        """A queue holds two waves of nodes, and a node has a word for every two rows."""
        return max(
            sum(8 * self.wave * (level // 2 + 1) for level in range(int(max(stages)), depth + 1))
            for depth, stages in zip(self.depths, self.stages, strict=True)
        )


def source(name: str = "split.cl") -> str:
    """With its includes filled in, since drivers differ on include paths and on caching them."""
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda found: source(found[1]), text)


def fit(family: UnitFamily, waves: Waves, most_items: int, local_bytes: int) -> SplitKernel:
    """Give the fastest build within a device's limits on a work-group and its local memory."""
    for build in _builds(family, waves, most_items):
        if build.local_bytes <= local_bytes:
            return build
    raise InputError(
        f"N={family.n} needs {build.local_bytes} bytes of local memory, "
        f"and the device has {local_bytes}",
        "Use --method backtrack.",
    )


def cells(family: UnitFamily, table: Table) -> int:
    if table == "ranked":
        return comb(family.odds, family.searched[1])
    return int(2 ** max(family.odds - 1 if table == "half" else family.odds, 8))


def _builds(family: UnitFamily, waves: Waves, most_items: int) -> Iterator[SplitKernel]:
    """Yield the fastest build, and then ever smaller ones."""
    padded = family.n < SMALL_N or min(family.searched) < 3
    depths = max(family.searched[0], 3), max(family.searched[1], 3)
    stages = _stages(family, 0, depths[0], waves), _stages(family, 1, depths[1], waves)
    if family.n < SMALL_N:
        depths, stages = (6, 4), ("3211", "3211")
    tables: list[Table] = ["ranked" if family.odds > 13 else "half"]
    few_leaves = _FEW_LEAVES_IF_ROOMY if waves.is_roomy else _FEW_LEAVES
    if not (padded or family.odds > 13 or _share(family, 0) >= few_leaves):
        tables.insert(0, "whole")
    floats = "-DPREDICATES" in waves.options and not padded and family.n <= _FLOAT_N
    step = waves.width or 1
    for table in tables:
        group = min(most_items, _items(family, table, waves)) // step * step
        while group:
            size = cells(family, table)
            yield SplitKernel(depths, stages, table, size, padded, group, waves, floats)
            group = 0 if table == "whole" else group // 2 // step * step
    if step > 1:
        yield from _builds(family, WHOLE_GROUP, most_items)


def _items(family: UnitFamily, table: Table, waves: Waves) -> int:
    """Each wave adds a tail in which lanes idle, but a large table leaves room for few groups."""
    if waves.width < 2:
        return waves.width or 64
    is_cramped = table == "whole" and not waves.is_roomy
    count = 1 if family.odds < 12 else 4 if family.odds > 12 else 3 if is_cramped else 2
    return count * max(waves.width, 32)


def _share(family: UnitFamily, colour: int) -> float:
    return (family.root_sizes[colour] + family.searched[colour]) / family.n


def _stages(family: UnitFamily, colour: int, depth: int, waves: Waves) -> str:
    _, on_gpu, on_cpu = next(row for row in _STAGES if _share(family, colour) >= row[0])
    return "".join(s for s in (on_cpu if waves == ONE_ITEM else on_gpu) if int(s) <= depth)
