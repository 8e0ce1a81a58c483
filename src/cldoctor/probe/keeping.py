"""Chooses devices, and keeps the workers that listed them, whose drivers have already started."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cldoctor.model import Failure
from cldoctor.probe.opening import Platforms
from cldoctor.probe.selection import Selection, select_devices
from cldoctor.sandbox.pool import WorkerPool
from cldoctor.sandbox.worker import Worker


def select_with_workers(
    pool: WorkerPool, selectors: Sequence[str], list_one: Callable[[str], Platforms]
) -> tuple[Selection, dict[str, Worker]]:
    """Give the selection, and by device id a worker for each driver's first chosen device."""
    listers: dict[str, Worker] = {}

    def list_drivers(libraries: list[str]) -> dict[str, Platforms | Failure]:
        # The first worker may have had a head start, and a GPU's driver needs that most.
        for library in sorted(libraries, key=lambda library: "pocl" in library.lower()):
            listers[library] = pool.start()
            listers[library].submit(list_one, library)
        return {library: listers[library].result() for library in libraries}

    selection = select_devices(selectors, timeout_s=pool.timeout_s, lister=list_drivers)
    kept = {d.id: listers.pop(d.library) for d in selection.devices if d.library in listers}
    for worker in listers.values():
        pool.stop(worker)
    return selection, kept
