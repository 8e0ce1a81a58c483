"""What `cldoctor guard` costs, for long launches of several kernels and a stream of short ones.

    python benchmarks/guard.py [--seconds S] [--rounds N] [--slice S]

It uses the first GPU, or else the first device. Each figure is the least of several alternating
runs with and without `guard`, by the program's own clock, from its first launch to its result.
So it includes reading and building the kernel a second time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import hashlib, json, sys, time, numpy, pyopencl as cl
name, (group, groups, rounds, launches) = sys.argv[1], map(int, sys.argv[2:])
devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
device = max(devices, key=lambda device: device.type & cl.device_type.GPU)
profiled = cl.command_queue_properties.PROFILING_ENABLE
queue = cl.CommandQueue(cl.Context([device]), properties=profiled)
program = cl.Program(queue.context, '''
uint place(void) { return get_group_id(0) * get_local_size(0) + get_local_id(0); }
kernel void stir(global uint *x, int rounds) {
    uint s = x[place()] + get_num_groups(0) + place();
    for (int i = 0; i < rounds; i++) s = s * s + i;
    x[place()] = s + place(); }
kernel void pull(global float *x, int rounds) {
    local float near[16];
    if (get_local_id(0) < 16) near[get_local_id(0)] = get_local_id(0) + get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    float at = x[place()] + place(), force = 0;
    for (int i = 0; i < rounds; i++) {
        float apart = near[i & 15] - at, r = rsqrt(apart * apart + 1);
        force += apart * r * r * r; }
    x[place()] = force; }
kernel void escape(global uint *x, int rounds) {
    float a = get_global_id(0) % 4093 / 1637.f - 2, b = get_global_id(0) / 4093 % 1021 / 900.f;
    float re = 0, im = 0, t;
    int i = 0;
    for (; i < rounds && re * re + im * im < 4; i++)
        t = re * re - im * im + a, im = 2 * re * im + b, re = t;
    x[get_global_id(0)] = i; }''').build()
kernel, group = getattr(program, name), group if device.type & cl.device_type.GPU else 16
x = numpy.zeros(groups * device.max_compute_units * group, "u4")
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x)
kernel.set_args(buffer, numpy.int32(rounds))
began = time.perf_counter()
for number in range(launches):
    event = cl.enqueue_nd_range_kernel(queue, kernel, x.shape, (group,))
    if number % 1000 == 999:
        queue.finish()
cl.enqueue_copy(queue, x, buffer)
print(json.dumps({"device": device.name, "work_s": time.perf_counter() - began,
                  "launch_s": (event.profile.end - event.profile.start) / 1e9,
                  "digest": hashlib.sha256(x).hexdigest()}))
"""
# A kernel, its work-group, and the groups for each compute unit. NVIDIA allows groups of 256 only
# by its own account, so a larger one is first tried with a dry run.
LONG = [("stir", 256, 4096), ("stir", 512, 2048), ("pull", 256, 4096), ("escape", 64, 16384)]
SHORT = ("stir", 512, 4)


def measure(shape, guard_options=None):
    command = [sys.executable, "-c", PROGRAM, *map(str, shape)]
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "report.json")
        guard = [sys.executable, "-m", "cldoctor", "guard", "--timeout", "30", "--report", report]
        command = [*guard, *guard_options, "--", *command] if guard_options else command
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if done.returncode:
            sys.exit(f"the program failed; does `cldoctor` find a device?\n{done.stderr}")
        row = json.loads(report.read_text())["guarded"][0] if guard_options else {}
    return json.loads(done.stdout) | row


def rounds_for(shape, seconds):
    """Find the loop count for which one launch takes `seconds`."""
    name, group, groups = shape
    fewer, rounds = max(groups // 16, min(groups, 4)), 1000
    wanted_s = seconds * fewer / groups
    while (took_s := measure((name, group, fewer, rounds, 2))["launch_s"]) < wanted_s / 8:
        rounds = round(rounds * min(wanted_s / took_s / 2, 1000))
    return max(1, round(rounds * wanted_s / took_s))


def compare(label, shape, options):
    given = ["--slice", str(options.slice)]
    pairs = [(measure(shape), measure(shape, given)) for _ in range(options.rounds)]
    if len({run["digest"] for pair in pairs for run in pair}) > 1:
        sys.exit(f"{label}: the results differ")
    alone, guarded = (min(side, key=lambda run: run["work_s"]) for side in zip(*pairs, strict=True))
    print(
        f"{label} on {alone['device']}, each of {alone['launch_s'] * 1e3:.3f} ms:\n"
        f"  {alone['work_s']:.3f} s alone and {guarded['work_s']:.3f} s guarded "
        f"({guarded['work_s'] / alone['work_s'] - 1:+.1%}), with equal results; "
        f"{guarded['slices']} slices, {guarded['passed']} launches passed straight through, "
        f"longest {max(run['longest_s'] for _, run in pairs) * 1e3:.1f} ms",
        flush=True,
    )
    if guarded["launches"] == 1:
        break_down(alone, guarded)


def break_down(alone, guarded):
    parts = {
        "rewriting and building": guarded["preparing_s"],
        "more time on the device": guarded["slices_s"] - alone["launch_s"],
    }
    parts["copies and waits"] = guarded["work_s"] - alone["work_s"] - sum(parts.values())
    for label, seconds in parts.items():
        print(f"  {label:26}{seconds:+8.3f} s {seconds / alone['work_s']:+7.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=10, help="of each run")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--slice", type=float, default=0.1, help="as for guard")
    options = parser.parse_args()
    for shape in LONG:
        label = f"One launch of {shape[0]} in groups of {shape[1]}"
        compare(label, (*shape, rounds_for(shape, options.seconds), 1), options)
    launches = round(options.seconds / 100e-6)
    compare(f"{launches} launches", (*SHORT, rounds_for(SHORT, 100e-6), launches), options)


if __name__ == "__main__":
    main()
