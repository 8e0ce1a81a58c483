"""The colour split as a job: the number of all solutions of one board."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import comb, factorial
from typing import TYPE_CHECKING

from cldoctor.errors import WrongResults
from cldoctor.nqueens import split_build
from cldoctor.nqueens.split_build import SplitKernel
from cldoctor.nqueens.split_numbering import NEWEST, families
from cldoctor.nqueens.split_rows import rows_left
from cldoctor.nqueens.split_units import STRIP_FIELDS, UnitFamily, pieces
from cldoctor.nqueens.split_waves import ROOMY_NVIDIA, Waves, ballots, plain_waves

if TYPE_CHECKING:
    import numpy as np
    import pyopencl as cl
    from numpy.typing import NDArray

    from cldoctor.jobs import Queue

    Slab = tuple[int, NDArray[np.void]]  # its index, and some of its strips
    _Kernels = dict[SplitKernel, dict[str, cl.Kernel]]

_TOTALS = 64  # as in split.cl
_TROUBLE = {
    1: "the roots outgrew their buffer",
    2: "a counter may have overflowed",
    4: "the device's sub-groups are not as wide as its driver said",
}
_POOL_ROOTS = 2**26
_MOST_STRIPS = 2**15
_MOST_LISTS = 2**18
_MOST_ITEMS = 256
_LONG_N = 23  # from here every kernel is tried first; below, those that have met few real cards
_TRIAL_N = 24  # the plain reference needs a few hundredths of a second for a unit
_BUSY_SHARE = 1 / 16


class SplitJob:
    """A `cautious` job uses the kernel that needs nothing beyond OpenCL C 1.2."""

    def __init__(
        self,
        n: int,
        work_group_size: int | None = None,
        cautious: bool = False,
        numbering: int = NEWEST,
    ) -> None:
        self.n, self._work_group_size, self._cautious = n, work_group_size, cautious
        self.numbering = 1 if n % 2 else numbering
        self._families = families(n, numbering)
        self._sizes = [sum(family.slab_sizes) for family in self._families]
        *self.breaks, self.units = accumulate(self._sizes or [0])
        self.identity = f"queens split {self.numbering} n={n}"
        self.fell_back = False

    def setup(self, queue: Queue) -> None:
        waves = plain = plain_waves(queue.device)
        if self.n >= split_build.SMALL_N and (describe := ballots(queue.device)):
            self.fell_back = self._cautious
            waves = plain if self._cautious else describe(queue)
        self._prepare(queue, waves, _Buffers(queue, self._families), {})
        if self.n >= _LONG_N or waves not in (ROOMY_NVIDIA, plain):
            from cldoctor.nqueens.split_proof import prove

            trial = self
            if self.n > _TRIAL_N:
                trial = SplitJob(_TRIAL_N, self._work_group_size)
                trial._prepare(queue, waves, self._buffers, self._kernels)
            prove(queue, trial)

    def compute(self, queue: Queue, units: range) -> Callable[[], int]:
        parts = []
        for index, own in pieces(self._sizes, units):
            counter = self._counter(queue, index)
            parts += [counter.launch(queue, batch) for batch in counter.batches(own)]
            if len(own) > self._sizes[index] * _BUSY_SHARE and index + 1 < len(self._sizes):
                self._counter(queue, index + 1)  # built while the device is at work
        return lambda: sum(_total(part()) for part in parts)

    def combine(self, first: int, second: int) -> int:
        return first + second

    def _prepare(self, queue: Queue, waves: Waves, buffers: _Buffers, kernels: _Kernels) -> None:
        self.min_units = queue.device.max_compute_units
        self._builds = [self._build(family, waves, queue.device) for family in self._families]
        self._buffers, self._kernels = buffers, kernels
        self._counters: dict[int, _Counter] = {}

    def _build(self, family: UnitFamily, waves: Waves, device: cl.Device) -> SplitKernel:
        most_items = min(self._work_group_size or _MOST_ITEMS, device.max_work_group_size)
        return split_build.fit(family, waves, most_items, device.local_mem_size)

    def _counter(self, queue: Queue, index: int) -> _Counter:
        if index not in self._counters:
            build = self._builds[index]
            if build not in self._kernels:
                self._kernels[build] = queue._build_plain(split_build.source(), build.options)
            family, kernels = self._families[index], self._kernels[build]
            self._counters[index] = _Counter(queue, family, build, kernels, self._buffers)
        return self._counters[index]


class _Buffers:
    """What every launch fills anew."""

    def __init__(self, queue: Queue, every: list[UnitFamily]) -> None:
        needs = (_pool_need(f, len(f.sets) * len(f.root_rows[0]), len(f.sets)) for f in every)
        most = min(_POOL_ROOTS, queue.device.max_mem_alloc_size // 8)
        self.pool_roots = min(max(needs, default=1), most)
        self.pool = queue.buffer(8 * self.pool_roots)
        self.strips = queue.buffer(4 * len(STRIP_FIELDS) * _MOST_STRIPS)
        self.requests = queue.buffer(4 * _MOST_LISTS)
        self.lists = queue.buffer(8 * _MOST_LISTS)
        self.tally = queue.buffer(8 * (_TOTALS + 1))


class _Counter:
    """Launches the units of one family."""

    def __init__(
        self,
        queue: Queue,
        family: UnitFamily,
        build: SplitKernel,
        kernels: dict[str, cl.Kernel],
        buffers: _Buffers,
    ) -> None:
        import numpy as np

        self._family, self._group = family, build.group
        self._kernels, self._buffers = kernels, buffers
        self._masks = [np.array(masks, np.uint32) for masks in family.root_rows]
        keys = np.array(family.keys)
        key_mask = 2**family.odds - 1 >> (1 if build.table == "half" else 0)
        cells = keys.argsort().argsort() if build.table == "ranked" else keys & key_mask
        ranks = _ranks(family.searched[1]) if build.table == "ranked" else [0]
        self._constants = (
            *(queue.upload(rows_left(family, colour, build)) for colour in (0, 1)),
            queue.upload(cells.astype(np.uint16)),
            np.uint32(len(cells)),
            queue.upload(4 * np.array(ranks, np.uint16)),
            np.uint32(key_mask),
            *map(np.int32, (family.n, family.searched[0])),
        )

    def batches(self, units: range) -> Iterator[list[Slab]]:
        """As many strips at a time as the buffers hold."""
        batch: list[Slab] = []
        for slab, own in pieces(self._family.slab_sizes, units):
            strips = self._family.strips(slab, own)
            while len(strips):
                room = self._room(sum(len(held) for _, held in batch), len(batch) + 1)
                if room <= 0 and batch:
                    yield batch
                    batch = []
                else:
                    batch.append((slab, strips[: max(room, 1)]))
                    strips = strips[max(room, 1) :]
        yield batch

    def launch(self, queue: Queue, batch: list[Slab]) -> Callable[[], NDArray[np.uint64]]:
        import numpy as np

        family, buffers = self._family, self._buffers
        first, second = [], []
        listed = sum(len(strips) for _, strips in batch)
        for slab, strips in batch:
            start, stop = int(strips["start"].min()), int(strips["stop"].max())
            columns = family.columns(slab)
            first.append(self._masks[0][strips["rows"]] | columns[0] << 16)
            second.append(self._masks[1][start:stop] | columns[1] << 16)
            strips["lists"] = listed - start
            listed += stop - start
        strips = np.concatenate([strips.view(np.int32) for _, strips in batch]).view(strips.dtype)
        queue.write(buffers.strips, strips)
        queue.write(buffers.requests, np.concatenate(first + second).astype(np.uint32))
        queue.write(buffers.tally, np.zeros(_TOTALS + 1, np.uint64))
        walkers = min(self._group, 32)
        queue.launch(
            self._kernels["list_roots"],
            listed * walkers,
            walkers,
            *(buffers.requests, np.uint32(len(strips)), np.int32(family.n)),
            *(np.int32(family.parity), buffers.pool, np.uint32(buffers.pool_roots)),
            *(buffers.lists, buffers.tally),
        )
        longest = int((strips["stop"] - strips["start"]).max())
        queue.launch(
            self._kernels["count_units"],
            (longest * self._group, len(strips)),
            (self._group, 1),
            *(buffers.strips, *self._constants, buffers.pool, buffers.lists, buffers.tally),
        )
        return queue.read(buffers.tally, np.uint64, _TOTALS + 1)

    def _room(self, strips: int, slabs: int) -> int:
        """How many more strips fit in a launch."""
        roots = self._buffers.pool_roots - _pool_need(self._family, strips, slabs)
        lists = _MOST_LISTS - slabs * len(self._masks[1])
        return min(roots // _pool_need(self._family, 1, 0), min(lists, _MOST_STRIPS) - strips)


def _pool_need(family: UnitFamily, strips: int, slabs: int) -> int:
    """Several times the average number of roots. The kernel reports a pool that is too small."""
    first, second = (
        int(factorial(size) * (1 - 1 / max(family.evens, 12)) ** comb(max(size - 1, 0), 2)) + 1
        for size in family.root_sizes
    )
    return strips * first + slabs * len(family.root_rows[1]) * second


def _ranks(size: int) -> NDArray[np.int64]:
    """Numbers the masks with `size` bits: the low byte's entry plus the high byte's, from 256."""
    import numpy as np

    bits = [byte.bit_count() for byte in range(256)]
    low = [bits[:byte].count(bits[byte]) for byte in range(256)]
    return np.array([*low, *accumulate((bits.count(size - b) for b in bits[:127]), initial=0)])


def _total(tally: NDArray[np.uint64]) -> int:
    *totals, last = tally.tolist()
    if causes := [cause for bit, cause in _TROUBLE.items() if last >> 32 & bit]:
        raise WrongResults(" and ".join(causes))
    return int(sum(totals))
