"""In a worker: tries the split kernel on a device before a count relies on it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from cldoctor.errors import WrongResults
from cldoctor.nqueens.split_plain import count_units

if TYPE_CHECKING:
    from cldoctor.jobs import Queue
    from cldoctor.nqueens.split import SplitJob


def prove(queue: Queue, job: SplitJob) -> None:
    """Raise `WrongResults` unless one unit of each family agrees with the plain reference."""
    middles = [(start + stop) // 2 for start, stop in pairwise([0, *job.breaks, job.units])]
    units = [range(middle, middle + 1) for middle in middles]
    with ThreadPoolExecutor(1) as beside:  # while the driver builds the kernels
        references = beside.map(partial(count_units, job.n, numbering=job.numbering), units)
        counts = [job.compute(queue, unit) for unit in units]
    for middle, count, expected in zip(middles, counts, references, strict=True):
        if (found := count()) != expected:
            unit = f"unit {middle} of N={job.n}"
            raise WrongResults(f"a trial on {unit} gave {found}, not {expected}")
