"""In a worker: the ways in which a device's work-items can form the split kernel's waves."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyopencl as cl

    from cldoctor.jobs import Queue

_POCL_ON_A_CPU = re.compile(r"pocl hstr: (pthread|basic|cpu)", re.IGNORECASE)
_NVIDIA_WITH_PTX_8_2 = 535
_INTEL = 0x8086
_INTEL_WIDTH = 16  # every Intel GPU has it
_WIDTHS = (8, 16, 32, 64)
_ASK_WIDTH = "kernel void width(global uint *out) {\n*out = get_max_sub_group_size();\n}"


@dataclass(frozen=True)
class Waves:
    """A branch of split_wave.cl. With no `width`, a wave is the whole work-group."""

    width: int = 0
    options: tuple[str, ...] = ()
    is_roomy: bool = False  # a compute unit has over 200 KB of local memory, which no query tells


ONE_ITEM = Waves(1)
WHOLE_GROUP = Waves()
OLDER_NVIDIA = Waves(32, ("-DNVIDIA_WAVES",))
NVIDIA = Waves(32, (*OLDER_NVIDIA.options, "-DPREDICATES"))
ROOMY_NVIDIA = replace(NVIDIA, is_roomy=True)


def plain_waves(device: cl.Device) -> Waves:
    """Give the waves that need nothing beyond OpenCL C 1.2."""
    import pyopencl as cl

    # One work-item is the fastest group on a CPU, and PoCL 3 miscompiles larger ones.
    is_cpu = device.type & cl.device_type.CPU or _POCL_ON_A_CPU.search(device.version)
    return ONE_ITEM if is_cpu else WHOLE_GROUP


def ballots(device: cl.Device) -> Callable[[Queue], Waves] | None:
    """Give the function that describes a GPU's own waves, if its driver has ballots."""
    if plain_waves(device) == ONE_ITEM:
        return None
    extensions = device.extensions.split()
    # The warp instructions need PTX 6, which every driver for compute capability 7 has.
    if "cl_nv_device_attribute_query" in extensions and device.compute_capability_major_nv >= 7:
        return lambda _: _nvidia_waves(device)
    # AMD's drivers mark the compiler that is built on LLVM, which has ballots of its own, as LC.
    if "cl_amd_device_attribute_query" in extensions and ",LC)" in device.driver_version:
        return lambda _: amd_waves(device.wavefront_width_amd)
    return sub_groups if "cl_khr_subgroup_ballot" in extensions else None


def _nvidia_waves(device: cl.Device) -> Waves:
    release = re.match(r"\d+", device.driver_version)
    if not release or int(release[0]) < _NVIDIA_WITH_PTX_8_2:
        return OLDER_NVIDIA
    return ROOMY_NVIDIA if device.compute_capability_major_nv in (9, 10) else NVIDIA


def amd_waves(width: int) -> Waves:
    return Waves(width, ("-DAMD_WAVES",))


def sub_groups(queue: Queue) -> Waves:
    """Ask for sub-groups of a fixed width, or else find out what width the compiler picks."""
    import numpy as np

    standard = "-cl-std=CL2.0" if queue.device.version.startswith("OpenCL 2") else "-cl-std=CL3.0"
    options = (standard, "-DSUB_GROUP_WAVES")
    can_choose = "cl_intel_required_subgroup_size" in queue.device.extensions
    if can_choose and queue.device.vendor_id == _INTEL:
        return Waves(_INTEL_WIDTH, (*options, "-DREQUIRE_WAVE"))
    answer, items = queue.buffer(4), min(max(_WIDTHS), queue.device.max_work_group_size)
    queue.launch(queue._build_plain(_ASK_WIDTH, standard)["width"], items, items, answer)
    width = int(queue.read(answer, np.uint32, 1)()[0])
    return Waves(width, options) if width in _WIDTHS else WHOLE_GROUP
