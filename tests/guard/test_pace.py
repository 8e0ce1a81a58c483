"""The size of a slice, judged by a model of a GPU that runs work-groups in waves."""

import subprocess
from pathlib import Path

import pytest

LAUNCH_MS = 10_000
RESIDENT = (1, 2, 3, 4, 5, 7, 8, 10, 16, 20, 32)  # groups that one unit runs at once


def built(name, tmp_path_factory):
    model = tmp_path_factory.mktemp(name) / name
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["cc", "-O1", source, "-o", model], check=True, timeout=60)
    return model


@pytest.fixture(scope="module")
def slices_ms(tmp_path_factory):
    model = built("waves", tmp_path_factory)

    def run(resident, wave_ms, least_share, tail_ms=0, failures_in_seven=0):
        arguments = (resident, wave_ms, least_share, tail_ms, failures_in_seven)
        printed = subprocess.check_output([model, *map(str, arguments)], timeout=60)
        return list(map(float, printed.split()))

    return run


@pytest.fixture(scope="module")
def overlapped(tmp_path_factory):
    model = built("overlap", tmp_path_factory)

    def run(*arguments):
        printed = subprocess.check_output([model, *map(str, arguments)], timeout=60)
        *times_ms, stretch = map(float, printed.split())
        return times_ms, stretch

    return run


@pytest.mark.parametrize("least_share", [0, 0.5, 1])
@pytest.mark.parametrize(("wave_ms", "cost"), [(1, 0.005), (20, 0.02), (40, 0.035), (125, 0.13)])
def test_slices_fill_their_waves(slices_ms, wave_ms, cost, least_share):
    for resident in RESIDENT:
        times = slices_ms(resident, wave_ms, least_share)
        assert sum(times) <= LAUNCH_MS * (1 + cost), resident
        assert max(times) <= 250, resident


def test_slices_grow_where_each_has_a_tail(slices_ms):
    times = slices_ms(4, 20, 0, tail_ms=10)
    assert sum(times) <= LAUNCH_MS * 1.07
    assert max(times) <= 250


def test_failures_by_chance_do_not_leave_the_slices_small(slices_ms):
    assert len(slices_ms(4, 20, 1, failures_in_seven=2)) < 4 * len(slices_ms(4, 20, 1))


@pytest.mark.parametrize(("group_ms", "cheap_share"), [(1, 1), (20, 0), (20, 0.5), (40, 0.5)])
def test_slices_that_overlap_keep_the_device_full(overlapped, group_ms, cheap_share):
    for resident in (1, 4, 8, 32):
        times, stretch = overlapped(resident, group_ms, cheap_share)
        assert stretch <= 1.03, resident
        assert max(times) <= 250, resident


@pytest.mark.parametrize(("group_ms", "cheap_share"), [(90, 0), (125, 0.5), (200, 0), (200, 0.5)])
def test_groups_as_long_as_a_slice_do_not_leave_the_device_empty(overlapped, group_ms, cheap_share):
    for resident in (1, 4, 8, 32):
        times, stretch = overlapped(resident, group_ms, cheap_share)
        assert stretch <= 1.35, resident
        assert max(times) <= 3 * group_ms + 1, resident
