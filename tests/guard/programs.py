"""pyopencl programs for `guard` to run. Usage: programs.py NAME [ARGUMENT]"""

import gc
import hashlib
import random
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

CONTEXT = cl.Context(cl.get_platforms()[0].get_devices()[:1])
PROFILED = cl.command_queue_properties.PROFILING_ENABLE
STEP = """kernel void step_(global uint *cells, int rounds) {
    uint s = cells[get_global_id(0)] + get_group_id(0);
    for (int i = 0; i < rounds; i++) s = s * s + i;
    cells[get_global_id(0)] += s | 1; }"""
IDS = [f"get_{name}({d})" for d in range(4) for name in ("global_id", "group_id", "local_id")]
IDS += [f"get_{name}({d})" for d in range(3) for name in ("global_size", "num_groups")]
IDS += [*(f"get_global_offset({d})" for d in range(3)), "get_work_dim()"]
PLAIN_MACROS = [f"-D{name}=1" for name in ("d", "size", "shape", "group", "salt")]
PLACE = "(get_global_id({d}) - get_global_offset({d}))"
FORMS = [  # of a helper, and of the kernel's header
    ("uint f(uint s) {{ return {0}; }}", "kernel void k(global uint *x, local uint *t)"),
    (
        "uint g(void);\n#define G g()\nuint f(uint s) {{ return s * 3 + G; }}\n"
        "uint g(void) {{ uint s = 1; return {0}; }}",
        "kernel void k(global uint *x, local uint *t)",
    ),
    (
        "#define MAKE(name) uint name##f(uint s) {{ return {0}; }}\nMAKE(my)\n#define f myf",
        "kernel void k(global uint *x, local uint *t)",
    ),
    (
        "#if __OPENCL_VERSION__ > 100\nuint f(uint s) {{ return {0}; }}\n#endif\n"
        "#define HEAD kernel void k(global uint *x, local uint *t)",
        "HEAD",
    ),
]


def zeros(count):
    return cl.Buffer(CONTEXT, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(count, "u4"))


def digest(queue, buffer, wait_for=None):
    data = np.zeros(buffer.size, "u1")
    cl.enqueue_copy(queue, data, buffer, wait_for=wait_for)
    return hashlib.sha256(data).hexdigest()[:16]


def steps(rounds, count=6):
    queue, cells = cl.CommandQueue(CONTEXT), zeros(1024)
    kernel = cl.Program(CONTEXT, STEP).build().step_
    for _ in range(int(count)):
        kernel(queue, (1024,), (4,), cells, np.int32(rounds))
    print(digest(queue, cells))


def generated(seed, count):
    choose, queue = random.Random(int(seed)), cl.CommandQueue(CONTEXT)

    def mixed():
        return " ^ ".join(f"(s + (uint){one}) * {choose.randrange(99)}u" for one in IDS)

    for number in range(int(count)):
        helper, header = FORMS[number % len(FORMS)]
        x, y, z = (PLACE.format(d=d) for d in range(3))
        source = f"""{helper.format(mixed())}\n{header} {{
            uint s = t[get_local_id(0)] = get_group_id(0);
            if (get_global_id(0) % 7 == 3) return;
            x[{x} + get_global_size(0) * ({y} + get_global_size(1) * {z})] += f({mixed()}); }}"""
        kernel = cl.Program(CONTEXT, source).build(PLAIN_MACROS).k
        group = [choose.randint(1, 3) for _ in range(choose.randint(1, 3))]
        for _ in range(2):
            size = [each * choose.randint(2, 7) for each in group]
            offset = [choose.choice([0, choose.randrange(1000)]) for _ in group]
            out = zeros(int(np.prod(size)))
            kernel(queue, size, group, out, cl.LocalMemory(16), global_offset=offset)
            print(size, group, offset, digest(queue, out))


def habits():
    """Print what a program can see of its launches, besides their results."""
    program = cl.Program(CONTEXT, STEP).build()
    for order in (0, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE):
        queue, kernel = (
            cl.CommandQueue(CONTEXT, properties=order | PROFILED),
            cl.Kernel(program, "step_"),
        )
        gate, cells, called = cl.UserEvent(CONTEXT), zeros(64), threading.Event()
        apart = zeros(64)  # OpenCL lets nothing be released while a user event is unset
        first = kernel(queue, (64,), (4,), cells, np.int32(5), wait_for=[gate])
        second = kernel(queue, (64,), (4,), cells, np.int32(6), wait_for=[first])
        second.set_callback(cl.command_execution_status.COMPLETE, lambda _, done=called: done.set())
        if order:  # it need not wait for the others
            kernel(queue, (64,), (4,), apart, np.int32(7)).wait()
        time.sleep(0.1)
        print("held back", first.command_execution_status > 0, called.is_set())
        gate.set_status(0)
        print(digest(queue, cells, [second]), called.wait(10), kernel.num_args)
        times = [first.profile.queued, first.profile.start, first.profile.end, second.profile.end]
        print(cl.command_type.to_string(first.command_type), times == sorted(set(times)))
    try:
        kernel(queue, (64,), (5,), cells, np.int32(1))
    except cl.Error as error:
        print(error.code)
    print(b"cldoctor_salt" in program.binaries[0])
    digests = {}

    def work(number):
        own, data = cl.CommandQueue(CONTEXT), zeros(64)
        kernel = cl.Kernel(program, "step_")
        for _ in range(5):
            kernel(own, (64,), (4,), data, np.int32(number))
        digests[number] = digest(own, data)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for method in (threading.Thread.start, threading.Thread.join):
        list(map(method, threads))
    print(sorted(digests.items()))


def paints():
    source = """kernel void paint(write_only image2d_t picture, global uint *count) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(picture, at, at.x * get_num_groups(1) + get_group_id(1));
        atomic_inc(count); }"""
    queue, count, pixels = cl.CommandQueue(CONTEXT), zeros(1), np.zeros((32, 32, 4), "u4")
    picture = cl.image_from_array(CONTEXT, pixels, 4, "w")
    kernel = cl.Program(CONTEXT, source).build().paint
    for _ in range(6):
        kernel(queue, (32, 32), (2, 2), picture, count)
    cl.enqueue_copy(queue, pixels, picture, origin=(0, 0), region=(32, 32))
    print(pixels.sum(), digest(queue, count))


def from_binary(rounds):
    queue, cells = cl.CommandQueue(CONTEXT), zeros(1024)
    built = cl.Program(CONTEXT, STEP).build()
    kernel = cl.Program(CONTEXT, CONTEXT.devices, built.binaries).build().step_
    kernel(queue, (1024,), (4,), cells, np.int32(rounds))
    print(digest(queue, cells))


def objects():
    """Use what a launch can be given, and let go of it all before the launch has run."""
    source = """kernel void look(read_only image2d_t picture, sampler_t how, global uint *seen) {
        seen[get_global_id(0)] += read_imageui(picture, how, (int2)(get_global_id(0), 0)).x;
        if (get_global_id(0) == 63) printf("%d groups\\n", (int)get_num_groups(0)); }"""
    queue, gate, seen = cl.CommandQueue(CONTEXT), cl.UserEvent(CONTEXT), zeros(64)
    own = cl.CommandQueue(CONTEXT)
    kernel = cl.Kernel(cl.Program(CONTEXT, source).build(), "look")
    picture = cl.image_from_array(CONTEXT, np.arange(1, 65, dtype="u4").reshape(2, 8, 4), 4)
    how = cl.Sampler(CONTEXT, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    kernel.set_args(picture, how, seen)
    event = cl.enqueue_nd_range_kernel(own, kernel.clone(), (64,), (4,), wait_for=[gate])
    del kernel, picture, how, own
    gc.collect()
    others = [cl.Sampler(CONTEXT, False, cl.addressing_mode.CLAMP, 0x1140) for _ in range(99)]
    gate.set_status(0)
    cl.enqueue_copy(queue, pixels := np.zeros(64, "u4"), seen, wait_for=[event])
    print(*pixels)
    del others


def virtual_memory():
    queue, shared = cl.CommandQueue(CONTEXT), cl.csvm_empty(CONTEXT, 64, "u4")
    cl.enqueue_copy(queue, cl.SVM(shared), np.arange(64, dtype="u4"))
    cl.Program(CONTEXT, STEP).build().step_(queue, (64,), (4,), cl.SVM(shared), np.int32(3))
    with cl.SVM(shared).map_ro(queue) as mapped:
        print(mapped.sum())


def variants(directory):
    """Build one source twice, and change the file that it includes in between."""
    source = '#include "value.h"\nkernel void k(global uint *x) { x[get_global_id(0)] = VALUE; }'
    queue, programs = cl.CommandQueue(CONTEXT), []
    for value in (1, 2):
        Path(directory, "value.h").write_text(f"#define VALUE {value}\n")
        programs.append(cl.Program(CONTEXT, source).build(["-I", directory]))
    for program in reversed(programs):
        cl.Kernel(program, "k")(queue, (64,), (4,), cells := zeros(64))
        print(digest(queue, cells))


def options_by_device():
    source = "kernel void k(global uint *x) { x[get_global_id(0)] = VALUE; }"
    platform = [(cl.context_properties.PLATFORM, cl.get_platforms()[0])]
    context = cl.Context(dev_type=cl.device_type.ALL, properties=platform)
    program, devices = cl._cl._Program(context, source), context.devices[::-1]
    for number, device in enumerate(devices):
        program._build(f"-DVALUE={number}".encode(), [device])
    for device in devices:
        queue, cells = cl.CommandQueue(context, device), cl.Buffer(context, 1, 256)
        cl.Kernel(program, "k")(queue, (64,), (4,), cells)
        print(digest(queue, cells))


def cancels():
    queue, gate, cells = cl.CommandQueue(CONTEXT), cl.UserEvent(CONTEXT), zeros(64)
    kernel = cl.Program(CONTEXT, STEP).build().step_
    event = kernel(queue, (64,), (4,), cells, np.int32(5), wait_for=[gate])
    gate.set_status(-1)
    try:
        event.wait()
    except cl.Error as error:
        print(error.code)
    queue = cl.CommandQueue(CONTEXT)
    kernel(queue, (64,), (4,), cells, np.int32(5))
    print(event.command_execution_status < 0, digest(queue, cells))


def one_step():
    """Do what is left of `cancels` without its cancelled launch."""
    queue, cells = cl.CommandQueue(CONTEXT), zeros(64)
    cl.Program(CONTEXT, STEP).build().step_(queue, (64,), (4,), cells, np.int32(5))
    print(digest(queue, cells))


def shares():
    """Have two launches at a time add to the same cells, in a queue that lets them."""
    source = """kernel void add(global uint *x) {
        for (volatile int i = 0; i < 20000; i++) {}
        atomic_inc(x + get_global_id(0)); }"""
    order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue, cells = cl.CommandQueue(CONTEXT, properties=order), zeros(1024)
    kernel, gate = cl.Program(CONTEXT, source).build().add, cl.UserEvent(CONTEXT)
    events = [kernel(queue, (1024,), (4,), cells, wait_for=[gate]) for _ in range(6)]
    gate.set_status(0)
    print(digest(queue, cells, events))


def tallies(slow_group, *groups):
    """Count the work-groups that end. One of them may take far longer than all the others."""
    source = """kernel void tally(global uint *count, int slow) {
        for (volatile int i = 0; get_group_id(0) == slow && i < 300000000; i++) {}
        atomic_inc(count); }"""
    queue, count, size = cl.CommandQueue(CONTEXT), zeros(1), list(map(int, groups))
    kernel = cl.Program(CONTEXT, source).build().tally
    kernel(queue, size, [1] * len(size), count, np.int32(slow_group))
    cl.enqueue_copy(queue, counted := np.zeros(1, "u4"), count)
    print(*counted)


def lengthens(by, longest):
    """Follow short launches with a long one, which only a float or a buffer tells from them."""
    source = """kernel void k(global uint *x, float tolerance) {
        for (volatile int i = 0; i < x[2] + 1 / tolerance; i++) {}
        x[get_global_id(0)]++; }"""
    queue, cells = cl.CommandQueue(CONTEXT), zeros(3)
    kernel = cl.Program(CONTEXT, source).build().k
    for rounds in [1] * 9 + [int(longest)]:
        if by == "buffer":
            cl.enqueue_copy(queue, cells, np.uint32([rounds]), dst_offset=8)
        kernel(queue, (2,), (1,), cells, np.float32(1 / rounds if by == "float" else 1)).wait()
    print(digest(queue, cells))


def lists_devices():
    platform = next(one for one in cl.get_platforms() if one.name == "Mixed")
    properties = [(cl.context_properties.PLATFORM, platform)]
    from_type = cl.Context(dev_type=cl.device_type.ALL, properties=properties)
    print(
        [
            [one.name.partition("-")[0] for one in listed]
            for listed in (platform.get_devices(), from_type.devices)
        ]
    )


try:
    globals()[sys.argv[1]](*sys.argv[2:])
except cl.Error as error:
    sys.exit(str(error))
