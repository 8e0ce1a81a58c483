"""`guard` gives a program its exact result or an error, and the program cannot tell."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from c_programs import compile_program
from running import cldoctor, ids

from cldoctor.testing import Fault, install_driver, times_fired
from cldoctor.tracer.interposer import Interposer

HERE = Path(__file__).parent
PYTHON = [sys.executable, HERE / "programs.py"]
LAUNCH, COPY = "clEnqueueNDRangeKernel", "clEnqueueCopyBuffer"
MARKER = "clEnqueueMarkerWithWaitList"
# With so long an aim, no pause of a busy machine makes a launch look long.
PATIENT = ["--no-hide-failing", "--slice", 20]
SLICE_ALL = [*PATIENT, "--slice-all"]
OVERLAPPING = {"gpu": "GeForce RTX 3060 Ti", "vendor_id": 0x10DE}  # a device whose slices overlap


@pytest.fixture(autouse=True)
def _two_compute_units(monkeypatch):
    """The number of slices, and the length of a launch, would otherwise depend on the machine."""
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "2")


@pytest.fixture(scope="module")
def queens(tmp_path_factory):
    return compile_program(HERE / "queens.c", tmp_path_factory.mktemp("queens") / "queens")


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return compile_program(HERE / "counter.c", tmp_path_factory.mktemp("counter") / "counter")


@pytest.fixture
def guarded(tmp_path):
    def run(*command, options=PATIENT):
        report = tmp_path / "report.json"
        done = cldoctor("guard", "--timeout", 30, "--report", report, *options, "--", *command)
        assert report.exists(), done.stderr
        return done, json.loads(report.read_text())

    return run


def alone(*command):
    return subprocess.check_output(list(map(str, command)), text=True, timeout=150)


def same_when_sliced(guarded, *command):
    done, report = guarded(*command, options=SLICE_ALL)
    assert (done.stdout, report["findings"]) == (alone(*command), []), done.stderr
    assert all(row["sliced"] == row["launches"] for row in report["guarded"]), done.stderr
    return report


def test_a_first_launch_is_cut_and_gives_the_exact_answer(vendors, queens, guarded):
    install_driver(vendors)
    done, report = guarded(queens, 10)
    assert (done.returncode, done.stdout, report["findings"]) == (0, "724\n", [])
    assert report["guarded"][0]["slices"] > 2


def test_a_device_that_does_nothing_gives_an_error_and_no_answer(vendors, queens, guarded):
    install_driver(vendors, Fault(LAUNCH, "skip", skip=2))
    done, report = guarded(queens, 10)
    assert (done.returncode, done.stdout, ids(report)) == (5, "error -5\n", ["guard-launch-failed"])


@pytest.mark.slow
def test_short_launches_pass_straight_through(vendors, guarded):
    install_driver(vendors)
    done, report = guarded(*PYTHON, "steps", 10, 2000)
    assert done.stdout == alone(*PYTHON, "steps", 10, 2000)
    assert report["guarded"][0]["passed"] == 1999


@pytest.mark.slow
def test_events_wait_lists_threads_and_queries_keep_their_meaning(vendors, guarded):
    install_driver(vendors)
    same_when_sliced(guarded, *PYTHON, "habits")


@pytest.mark.slow
def test_a_launch_keeps_what_the_program_has_released(vendors, guarded):
    """A run alone is no reference here, since PoCL then reads the sampler that it has freed."""
    install_driver(vendors)
    done, report = guarded(*PYTHON, "objects", options=SLICE_ALL)
    reds = " ".join(str(1 + 4 * min(x, 7)) for x in range(64))
    assert sorted(done.stdout.splitlines()) == sorted(["16 groups", reds]), done.stderr
    assert (report["findings"], report["guarded"][0]["sliced"]) == ([], 1)


@pytest.mark.slow
def test_a_launch_on_shared_virtual_memory_is_sliced(vendors, guarded):
    install_driver(vendors)
    same_when_sliced(guarded, *PYTHON, "virtual_memory")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("habit", "faults", "printed"),
    [
        ("exit", [], "2 2\n"),
        ("leave", [], ""),
        ("callback", [], "2 2\n"),
        ("fork", [], "2 2\n"),
        ("threads", [Fault("clFlush", "delay", delay_s=0.5, skip=2, times=1)], "17 17\n"),
        ("plain", [Fault(MARKER, "error", code=-59)], "1 1\n"),  # as OpenCL 1.1 has no such call
    ],
)
def test_a_launch_runs_whole_and_in_its_turn(vendors, counter, guarded, habit, faults, printed):
    install_driver(vendors, *faults)
    done, report = guarded(counter, habit, options=SLICE_ALL)
    assert (done.returncode, done.stdout, report["findings"]) == (0, printed, []), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "printed"),
    [
        (Fault(COPY, "half", times=1), "1 1\n"),
        (Fault(COPY, "skip", skip=1, times=1), "1 1\n"),
        (Fault(COPY, "skip", skip=1), "error\n"),
        (Fault("clWaitForEvents", "error", times=1), "1 1\n"),
        (Fault(MARKER, "failed-event", times=1), "error\n"),
    ],
)
def test_a_second_fault_never_gives_a_wrong_answer(vendors, counter, guarded, fault, printed):
    install_driver(vendors, Fault(LAUNCH, "half", skip=1, times=1), fault)
    assert guarded(counter, "plain")[0].stdout == printed


@pytest.mark.slow
@pytest.mark.parametrize("command", [["guard", "--no-hide-failing"], ["verify"]])
def test_nothing_waits_in_a_callback(vendors, command, tmp_path, monkeypatch):
    install_driver(vendors)
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")  # the thread that calls back is the only one
    program = compile_program(HERE / "callback.c", tmp_path / "callback")
    done = cldoctor(*command, "--timeout", 30, "--", program)
    assert (done.returncode, done.stdout) == (0, "64\n"), done.stderr
    assert "event's callback" in " ".join(done.stderr.split())


@pytest.mark.slow
def test_a_launch_that_the_driver_refuses_is_reported_with_its_error(vendors, counter, guarded):
    install_driver(vendors, Fault(LAUNCH, "error", code=-4))
    done, report = guarded(counter, "plain")
    assert (done.stdout, ids(report)) == ("error\n", ["guard-launch-failed"])
    assert "CL_MEM_OBJECT_ALLOCATION_FAILURE" in report["findings"][0]["evidence"][0]


@pytest.mark.slow
def test_a_kernel_is_not_rebuilt_from_a_header_that_has_changed(vendors, guarded, tmp_path):
    install_driver(vendors)
    done, _ = guarded(*PYTHON, "variants", tmp_path, options=SLICE_ALL)
    assert len(set(done.stdout.split())) == 2
    assert "k ran whole, since a file that it includes has changed" in done.stderr


@pytest.mark.slow
def test_each_device_gets_the_options_of_its_own_build(vendors, guarded, monkeypatch):
    install_driver(vendors)
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    assert len(set(guarded(*PYTHON, "options_by_device")[0].stdout.split())) == 2


@pytest.mark.slow
def test_a_cancelled_launch_leaves_its_context_usable(vendors, guarded):
    install_driver(vendors)
    assert guarded(*PYTHON, "cancels")[0].stdout == f"-14\nTrue {alone(*PYTHON, 'one_step')}"


@pytest.mark.slow
def test_a_float_can_make_a_launch_long(vendors, guarded):
    install_driver(vendors)
    _, report = guarded(*PYTHON, "lengthens", "float", 10**7, options=["--no-hide-failing"])
    assert report["guarded"][0]["sliced"] >= 2


@pytest.mark.slow
def test_a_device_lost_in_an_unchecked_launch_gives_an_error(vendors, guarded):
    install_driver(vendors, Fault(LAUNCH, "watchdog", delay_s=0.1))
    options = ["--no-hide-failing", "--slice", 0.02]
    done, report = guarded(*PYTHON, "lengthens", "buffer", 5 * 10**8, options=options)
    assert (done.stdout, ids(report)[0]) == ("", "guard-launch-failed"), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("device", [{}, OVERLAPPING])
def test_generated_kernels_see_the_whole_launch(vendors, guarded, device):
    install_driver(vendors, **device)
    assert len(same_when_sliced(guarded, *PYTHON, "generated", 1, 4)["guarded"]) == 4


@pytest.mark.slow
@pytest.mark.parametrize("program", [("steps", 40_000), ("paints",), ("shares",)])
def test_halved_slices_are_done_again(vendors, guarded, program):
    install_driver(vendors)
    exact = alone(*PYTHON, *program)
    library = install_driver(vendors, Fault(LAUNCH, "half", chance=1 / 7, seed=3))
    done, report = guarded(*PYTHON, *program, options=SLICE_ALL)
    assert (done.returncode, done.stdout, ids(report)) == (0, exact, ["guard-redid-slices"])
    assert report["guarded"][0]["redone"] == times_fired(library)[0] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "findings"),
    [
        (Fault(LAUNCH, "half", skip=3, times=1), ["guard-redid-slices"]),
        (Fault(LAUNCH, "skip", skip=2, times=3), ["guard-redid-slices"]),
        (Fault(LAUNCH, "error", skip=4, times=1), ["guard-redid-slices"]),
        (Fault("clCreateCommandQueue", "error", skip=2, times=2), []),
    ],
)
def test_a_fault_among_slices_that_overlap_loses_nothing(vendors, guarded, fault, findings):
    install_driver(vendors)
    exact = alone(*PYTHON, "steps", 4000)
    library = install_driver(vendors, fault, **OVERLAPPING)
    done, report = guarded(*PYTHON, "steps", 4000, options=SLICE_ALL)
    assert (done.returncode, done.stdout, ids(report)) == (0, exact, findings), done.stderr
    assert times_fired(library)[0] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "printed", "finding"),
    [
        ([], "16\n", "guard-redid-slices"),
        ([Fault("clWaitForEvents", "error", skip=1, times=1)], "", "guard-launch-failed"),
    ],
)
def test_a_slice_is_not_undone_while_it_runs(vendors, guarded, faults, printed, finding):
    """Two reads check the copy. The fifth is of the third slice, which holds the slow group."""
    unread = Fault("clEnqueueReadBuffer", "error", skip=4, times=1)
    install_driver(vendors, unread, *faults, **OVERLAPPING)
    done, report = guarded(*PYTHON, "tallies", 3, 16)
    assert (done.stdout, ids(report)) == (printed, [finding]), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("device", [{}, OVERLAPPING])
@pytest.mark.parametrize("groups", [(15, 4000), (5, 3, 4000)])
def test_slices_grow_beyond_one_row_or_plane(vendors, guarded, monkeypatch, device, groups):
    install_driver(vendors, **device)
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "13")  # its nearest multiple is under two rows
    done, report = guarded(*PYTHON, "tallies", -1, *groups)
    assert done.stdout == "60000\n", done.stderr
    assert report["guarded"][0]["slices"] < 1000


@pytest.mark.slow
@pytest.mark.parametrize("habit", ["exit", "leave"])
def test_a_program_may_exit_under_slices_that_overlap(vendors, counter, guarded, habit):
    install_driver(vendors, **OVERLAPPING)
    done, report = guarded(counter, habit, options=SLICE_ALL)
    assert (done.returncode, report["findings"]) == (0, []), done.stderr
    assert done.stdout == ("2 2\n" if habit == "exit" else "")


@pytest.mark.slow
def test_a_binary_runs_whole_and_the_summary_says_why(vendors, guarded):
    install_driver(vendors)
    options = ["--no-hide-failing", "--slice", 0.0005]
    done, report = guarded(*PYTHON, "from_binary", 100_000, options=options)
    assert (done.returncode, ids(report)) == (0, ["guard-could-not-cut"]), done.stderr
    assert "step_ ran whole, since it has no source" in done.stderr


@pytest.mark.slow
def test_a_failing_driver_is_hidden_and_tested_only_once(vendors, queens, guarded):
    install_driver(vendors, name="good")
    bad = install_driver(vendors, Fault("clGetPlatformIDs", "crash"), name="bad")
    for _ in range(2):
        done, report = guarded(queens, 8, options=["--slice", 20])
        assert (done.stdout, report["hidden"], times_fired(bad)) == ("92\n", [str(bad)], [1])


def test_one_device_of_a_driver_can_be_hidden(vendors, monkeypatch, capfd):
    library = install_driver(vendors, platform="Mixed")
    monkeypatch.setenv("POCL_DEVICES", "basic pthread")
    with Interposer([*PYTHON, "lists_devices"]) as interposer:
        interposer.prepare(hide=[f"{library}#0:0"])
        interposer.run(timeout_s=60)
    assert capfd.readouterr().out == "[['pthread'], ['pthread']]\n"


@pytest.mark.slow
@pytest.mark.parametrize("language", ["c", "python"])
def test_a_silent_watchdog_spoils_the_answer_only_without_guard(vendors, queens, guarded, language):
    command = [queens, 15] if language == "c" else [*PYTHON, "steps", 4_000_000, 2]
    install_driver(vendors)
    exact = "2279184\n" if language == "c" else alone(*command)
    install_driver(vendors, Fault(LAUNCH, "watchdog", delay_s=0.8))
    assert alone(*command) != exact
    done, report = guarded(*command, options=["--no-hide-failing", "--slice", 0.02])
    assert (done.returncode, done.stdout) == (0, exact), done.stderr
    assert report["guarded"][0]["redone"] == 0
