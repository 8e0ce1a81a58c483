"""In a worker: what the split kernel needs to know of the rows that it searches."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from cldoctor.nqueens.split_build import SplitKernel
    from cldoctor.nqueens.split_units import UnitFamily


def rows_left(family: UnitFamily, colour: int, build: SplitKernel) -> NDArray[np.uint32]:
    """Give split_search.cl's `Rows` for each choice of a colour's root rows.

    They are the other rows of that parity, which the other colour searches. It takes them from the
    centre outwards, which prunes soonest.
    """
    import numpy as np

    n, depth, count = family.n, max(build.depths), family.searched[1 - colour]
    masks = np.array(family.root_rows[colour])
    outwards = sorted(range(family.parity ^ colour, n, 2), key=lambda row: abs(2 * row - n + 1))
    inwards = np.array(outwards[::-1], np.int64)
    is_left = masks[:, None] >> inwards // 2 & 1 == 0
    rows = np.zeros((len(masks), depth), np.int64)
    rows[:, :count] = inwards[is_left.nonzero()[1]].reshape(len(masks), count)

    placed, other = np.tril_indices(depth, -1)
    apart = abs(rows[:, placed] - rows[:, other]) // 2
    attacks = np.where(placed < count, 1 << 16 + apart | 1 << 16 | 1 << 16 - apart, 0)
    as_floats = (attacks / 2**16).astype(np.float32).view(np.uint32)
    is_low = build.floats & (other > 0) & (placed < int(max(build.stages[1 - colour])))
    factors = np.where(is_low, as_floats, ~attacks)

    weights = family.second_weights if colour else [1] * len(masks)
    words = np.column_stack([factors, (rows + 1) // 2, (n - rows) // 2, weights])
    return np.pad(words, [(0, 0), (0, -words.shape[1] % 4)]).astype(np.uint32)
