"""Reads what the guard stage did from the ring, as a table and as facts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cldoctor.commands.guard.result import GuardedKernel
from cldoctor.model import Fact, fact
from cldoctor.opencl.api import error_name
from cldoctor.text import counted
from cldoctor.tracer import summary
from cldoctor.tracer.generated import GuardedRecord, GuardEvent, KernelRecord
from cldoctor.tracer.ring import Ring

_LONG_FACTOR = 5  # a launch this many times the aim for a slice is worth a warning
_REASONS = {
    GuardEvent.NOT_BUILT: "the driver did not build its rewritten source",
    GuardEvent.UNFIT: "its work-groups are uneven or too large, or an argument cannot be passed on",
    GuardEvent.IN_CALLBACK: "it was first launched by an event's callback, where nothing may wait",
    GuardEvent.PROVEN_WHOLE: "it is a single work-group",
}

Events = Mapping[int, GuardedRecord]


def read_guarded(
    ring: Ring, why_whole: Mapping[int, str], slice_s: float
) -> tuple[list[GuardedKernel], list[Fact]]:
    events: dict[int, dict[int, GuardedRecord]] = defaultdict(lambda: defaultdict(GuardedRecord))
    for record in ring.records(GuardedRecord).values():
        events[record.kernel][record.event] = record
    rows = []
    facts: list[Fact] = []
    for number, kernel in ring.records(KernelRecord).items():
        if kernel.count:
            rows.append(row := _row(ring, number, events[number], why_whole.get(number, "")))
            facts += _facts(row, events[number], kernel.longest_ns / 1e9, _LONG_FACTOR * slice_s)
    return sorted(rows, key=lambda row: (-row.slices, -row.longest_s)), facts


def _row(ring: Ring, number: int, events: Events, planned: str) -> GuardedKernel:
    kernel, device = ring.record(KernelRecord, number), summary.device_of(ring, number)
    whole = events[GuardEvent.PROVEN_WHOLE].count + events[GuardEvent.UNPROVEN].count
    proven_ns = events[GuardEvent.SLICED].total_ns + events[GuardEvent.PROVEN_WHOLE].total_ns
    lost = min(1, events[GuardEvent.LOST].count)
    pieces = (GuardEvent.SLICE, GuardEvent.LONG_GROUP, GuardEvent.UNPROVEN)
    seen = next((text for event, text in _REASONS.items() if events[event].count), "")
    return GuardedKernel(
        kernel=summary.kernel_name(ring, number),
        device=device.label if device else "",
        launches=kernel.count,
        passed=kernel.count - events[GuardEvent.TAKEN_OVER].count - lost,
        sliced=events[GuardEvent.SLICED].count,
        whole=whole,
        failed=events[GuardEvent.FAILED].count + lost,
        slices=events[GuardEvent.SLICE].count,
        redone=events[GuardEvent.REDONE].count,
        longest_s=max(kernel.longest_ns, *(events[one].longest_ns for one in pieces)) / 1e9,
        why_whole=planned or seen,
        preparing_s=events[GuardEvent.PREPARED].total_ns / 1e9,
        slices_s=proven_ns / 1e9,
        copies_s=events[GuardEvent.COPIED].total_ns / 1e9,
    )


def _facts(row: GuardedKernel, events: Events, passed_s: float, long_s: float) -> Iterator[Fact]:
    about = {"step": row.kernel, "device": row.device}
    ran = f"kernel {row.kernel} kept the device busy for"
    if row.failed:
        if events[GuardEvent.LOST].count:
            how = "the device stopped answering after a launch that was taken for short"
        elif refusal := events[GuardEvent.FAILED].refusal:
            how = f"the driver refused its slices with {error_name(refusal)}"
        elif events[GuardEvent.NO_COPY].count:
            how = "a slice did not run to its end, and there was no copy to redo it from"
        elif events[GuardEvent.UNPROVEN].count and not row.slices and not row.redone:
            how = f"the device stopped answering after a launch of {row.longest_s:.3g} s"
        else:
            how = "a slice did not run to its end, however often it was tried"
        yield fact("guard-failed", f"kernel {row.kernel}: {how}", **about)
    elif row.redone:
        text = f"kernel {row.kernel}: {counted(row.redone, 'slice')} failed, and {row.slices} ran"
        yield fact("guard-redid", text, **about)
    whole = (events[GuardEvent.PROVEN_WHOLE], events[GuardEvent.UNPROVEN])
    whole_s = max(one.longest_ns for one in whole) / 1e9
    group_s = events[GuardEvent.LONG_GROUP].longest_ns / 1e9
    if whole_s > long_s or (row.failed and row.why_whole):
        yield fact("guard-uncut", f"It ran whole, since {row.why_whole}.", seconds=whole_s, **about)
    elif group_s > long_s:
        text = f"One work-group of {ran} {group_s:.3g} s, and no slice can be smaller."
        yield fact("guard-uncut", text, seconds=group_s, **about)
    if passed_s > long_s:
        text = f"Earlier launches like it were short, but {ran} {passed_s:.3g} s."
        yield fact("guard-uncut", text, seconds=passed_s, surprise=True, **about)
