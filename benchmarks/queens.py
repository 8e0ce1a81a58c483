"""Time `cldoctor queens` as a user runs it: the whole process, with a checkpoint.

    python benchmarks/queens.py          the GPU figures
    python benchmarks/queens.py cpu      split beside backtrack at N=17
    python benchmarks/queens.py split:22 estimate:27 units:28

With `--beside SRC`, each count is also made by the cldoctor in that directory, such as an earlier
release's src. `units:N` compares sampled units of the tuned kernel with the plain reference, and
`ballots:N` does so for the kernel that uses cl_khr_subgroup_ballot, on a CPU too. On NVIDIA,
`portable:N` times the other devices' kernels beside the tuned one.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import psutil

from cldoctor.jobs import run_job
from cldoctor.nqueens import known, split_build
from cldoctor.nqueens.split import SplitJob
from cldoctor.nqueens.split_plain import count_units
from cldoctor.nqueens.split_waves import OLDER_NVIDIA, WHOLE_GROUP, Waves, sub_groups

SUITES = {
    "gpu": "backtrack:20 split:20 split:21 split:22 split:23 split:24 portable:22 "
    "estimate:24 estimate:27 estimate:28 estimate:29 units:27 units:28 units:29",
    "cpu": "backtrack:17 split:17",
}
DEADLINE_S = 600
UNITS_PER_FAMILY = 4
SHORT_S, SHORT_RUNS = 2.5, 5  # a shorter count is repeated, and the median shown
# NVIDIA's driver lacks cl_khr_subgroup_ballot. These stand in for the functions that are called.
SUB_GROUPS = """
#define get_sub_group_local_id() (get_local_id(0) % 32)
#define get_sub_group_id() warp_number()
#define sub_group_ballot(holds) (uint4)(warp_ballot(holds), 0, 0, 0)
#define sub_group_barrier(fence) __asm__ volatile("bar.warp.sync -1;" ::: "memory")
#define sub_group_ballot_exclusive_scan(ballot) 0
#define sub_group_ballot_bit_count(ballot) 0
inline __attribute__((always_inline)) uint warp_number(void) {
    uint number = get_local_id(0) / 32;
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(number));
    return number; }
inline __attribute__((always_inline)) uint warp_ballot(uint holds) {
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1; }"
                     : "+r"(holds));
    return holds; }
"""
PORTABLE = {
    "NVIDIA before driver 535": OLDER_NVIDIA,
    "sub-group ballots": Waves(32, ("-DSUB_GROUP_WAVES",)),
    "plain OpenCL C 1.2": WHOLE_GROUP,
}


class SubGroupJob(SplitJob):
    def _prepare(self, queue, waves, *more):
        super()._prepare(queue, sub_groups(queue), *more)


class PortableJob(SplitJob):
    def __init__(self, n, waves):
        super().__init__(n)
        self.waves = waves

    def _prepare(self, queue, waves, *more):
        text = SUB_GROUPS + split_build.source()
        split_build.source = lambda: text
        super()._prepare(queue, replace(self.waves, is_roomy=waves.is_roomy), *more)


class Samples:
    """Single units of a split job, spread over its families. A result maps units to counts."""

    identity = "samples"

    def __init__(self, n: int, job=SplitJob) -> None:
        self.job = job(n)
        families = [range(*ends) for ends in pairwise([0, *self.job.breaks, self.job.units])]
        self.picks = [random.choice(family) for family in families * UNITS_PER_FAMILY]
        self.units = len(self.picks)

    def setup(self, queue):
        self.job.setup(queue)

    def compute(self, queue, units):
        picks = self.picks[units.start : units.stop]
        waits = {unit: self.job.compute(queue, range(unit, unit + 1)) for unit in picks}
        return lambda: {unit: wait() for unit, wait in waits.items()}

    def combine(self, first, second):
        return first | second


def device_memory_mb() -> float:
    try:
        import pynvml

        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used / 1e6
    except Exception:
        return float("nan")


def run(*args: object, source: str = "") -> tuple[dict, float, str]:
    """The command's JSON, wall time and peak memory."""
    command = [sys.executable, "-m", "cldoctor", "queens", *map(str, args), "--json"]
    path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
    idle_mb, host_mb, device_mb = device_memory_mb(), 0.0, 0.0
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": path})
    while time.perf_counter() - start < DEADLINE_S:
        try:
            output, _ = process.communicate(timeout=0.25)
        except subprocess.TimeoutExpired:
            device_mb = max(device_memory_mb() - idle_mb, device_mb)
            family = [process, *process.children(recursive=True)]
            sizes = [member.as_dict(["memory_info"])["memory_info"] for member in family]
            host_mb = max(host_mb, sum(size.rss for size in sizes if size) / 1e6)
        else:
            wall_s = time.perf_counter() - start
            return json.loads(output), wall_s, f"host {host_mb:.0f} MB, device {device_mb:.0f} MB"
    process.kill()
    raise SystemExit(f"{command} did not end in {DEADLINE_S} s")


def count(method: str, n: int, source: str = "") -> str:
    run(n, "--method", method, "--estimate", source=source)  # fills the driver's kernel cache
    times_s = []
    while not times_s or (times_s[0] < SHORT_S and len(times_s) < SHORT_RUNS):
        with tempfile.TemporaryDirectory() as folder:
            options = ["--method", method, "--checkpoint", Path(folder, "queens.db")]
            result, wall_s, memory = run(n, *options, source=source)
        times_s.append(wall_s)
    device = result["devices"][0]
    return (
        f"{statistics.median(times_s):6.2f} s, {memory}, kernels {device['busy_s']:.2f} s, "
        f"longest launch {device['longest_launch_s'] * 1e3:.0f} ms, "
        f"{result['solutions']} {'exact' if result['matches_known'] else 'NOT EXACT'} "
        f"on {device['name']}"
    )


def estimate(n: int) -> str:
    result, wall_s, memory = run(n, "--estimate")
    seconds, error_s = result["estimate"]["seconds"], result["estimate"]["error_s"]
    longest_ms = result["devices"][0]["longest_launch_s"] * 1e3
    return (
        f"{wall_s:6.2f} s, {memory}, longest launch {longest_ms:.0f} ms, "
        f"predicts {seconds:.1f} s ({seconds / 3600:.2f} h) ± {error_s / seconds:.0%}"
    )


def portable(n: int) -> str:
    tuned_s = run_job(SplitJob(n)).devices[0].busy_s
    lines = [f"tuned kernels {tuned_s:.2f} s"]
    for name, waves in PORTABLE.items():
        result = run_job(PortableJob(n, waves))
        busy_s = result.devices[0].busy_s
        exact = "exact" if result.value == known.SOLUTIONS[n] else "NOT EXACT"
        lines.append(f"{name}: {busy_s:.2f} s, {busy_s / tuned_s:.2f} times as long, {exact}")
    return "\n    ".join(lines)


def ballots(n: int) -> str:
    return units(n, SubGroupJob)


def units(n: int, job=SplitJob) -> str:
    tuned = run_job(Samples(n, job)).value
    with ProcessPoolExecutor() as pool:
        plain = list(pool.map(count_units, [n] * len(tuned), [range(u, u + 1) for u in tuned]))
    agreeing = sum(a == b for a, b in zip(tuned.values(), plain, strict=True))
    return f"{agreeing} of {len(plain)} agree, {sum(map(bool, plain))} of them not zero"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=["gpu"])
    parser.add_argument("--beside", metavar="SRC")
    options = parser.parse_args()
    for task in " ".join(SUITES.get(word, word) for word in options.tasks).split():
        kind, n = task.split(":")
        measure = {one.__name__: one for one in (estimate, units, ballots, portable)}.get(kind)
        print(f"{kind:9} N={n}", measure(int(n)) if measure else count(kind, int(n)), flush=True)
        if options.beside and not measure:
            print(f"{'beside':9} N={n}", count(kind, int(n), options.beside), flush=True)


if __name__ == "__main__":
    main()
