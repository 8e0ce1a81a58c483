// A wave is WAVE work-items, its lanes, that take the same branches and share their queues.
// Only this file and split_held.cl, with what they include, differ between devices.
//
//   join_wave          finds this work-item's wave and lane
//   share              numbers the lanes for which a condition holds, and orders local accesses
//   address            turns an offset into the wave's `memory` into what the next three take
//   load_if, store_if  move word `w` of a node that has `words` of them
//   increment_if       adds one to a cell, or else perhaps to the `spare` one
//   times              multiplies by a square, which has one bit or none
//   high_halves        makes one word of the high halves of two

#define INLINE inline __attribute__((always_inline))

typedef struct {
    uint lane, number; // of this work-item in its wave, and of the wave in its group
    local uchar *memory;
    volatile local uint *counters; // two, which `share` may use in turn
    uint turn, seen, seen_before;
} Wave;

typedef struct {
    int rank, total;
} Share;

#ifdef NVIDIA_WAVES
#include "split_nvidia.cl"
#else

#if defined(SUB_GROUP_WAVES)

#pragma OPENCL EXTENSION cl_khr_subgroup_ballot : enable

INLINE void join_wave(Wave *wave)
{
    wave->lane = get_sub_group_local_id();
    wave->number = get_sub_group_id();
}

INLINE Share share(Wave *wave, bool holds)
{
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    uint4 ballot = sub_group_ballot(holds);
    if (WAVE <= 32)
        return (Share){popcount(ballot.x & ((1u << wave->lane) - 1)), popcount(ballot.x)};
    return (Share){sub_group_ballot_exclusive_scan(ballot), sub_group_ballot_bit_count(ballot)};
}

#elif defined(AMD_WAVES)

INLINE void join_wave(Wave *wave)
{
    wave->lane = get_local_id(0) % WAVE;
    wave->number = __builtin_amdgcn_readfirstlane((uint)get_local_id(0) / WAVE);
}

INLINE Share share(Wave *wave, bool holds)
{
    const int not_equal = 33;
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    __builtin_amdgcn_wave_barrier();
    ulong votes = __builtin_amdgcn_uicmp(holds, 0, not_equal);
    uint rank = __builtin_amdgcn_mbcnt_lo((uint)votes, 0);
    if (WAVE > 32)
        rank = __builtin_amdgcn_mbcnt_hi(votes >> 32, rank);
    return (Share){rank, __builtin_popcountl(votes)};
}

#else

// The work-group is one wave, whatever the hardware's own width. On a CPU it has one lane.
INLINE void join_wave(Wave *wave) { wave->lane = get_local_id(0); }

// A counter is next raised after the following barrier, when every lane has read it.
INLINE Share share(Wave *wave, bool holds)
{
#if WAVE == 1
    return (Share){0, holds};
#else
    volatile local uint *counter = wave->counters + wave->turn;
    uint start = wave->seen_before, rank = holds ? atomic_inc(counter) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    wave->turn ^= 1;
    wave->seen_before = wave->seen;
    wave->seen = *counter;
    return (Share){rank - start, wave->seen - start};
#endif
}

#endif

// AMD's chips shift four times as fast as they multiply. Only padding uses a mask's last bit.
INLINE uint times(uint square, uint factor)
{
#if defined(AMD_WAVES) && !PADDED
    return factor << __builtin_ctz(square | 1u << 31);
#else
    return square * factor;
#endif
}

INLINE uint address(Wave *wave, uint offset) { return offset; }

INLINE void load_if(Wave *wave, uint holds, uint from, uint *node, int w, int words)
{
    if (holds)
        node[w] = ((local uint *)(wave->memory + from))[w];
}

INLINE void store_if(Wave *wave, uint holds, uint to, const uint *node, int w, int words)
{
    if (WAVE == 1 || holds)
        ((local uint *)(wave->memory + to))[w] = node[w];
}

INLINE void increment_if(Wave *wave, uint holds, uint at, uint spare)
{
    if (WAVE == 1)
        ++*(local uint *)(wave->memory + (holds ? at : spare));
    else if (holds)
        atomic_inc((local uint *)(wave->memory + at));
}

#define LOGIC(name, formula, truth_table)                                                    \
    INLINE uint name(uint a, uint b, uint c) { return formula; }

INLINE uint high_halves(uint low, uint high) { return (high & 0xffff0000u) | low >> 16; }

#endif

LOGIC(and3, a & b & c, 0x80)
LOGIC(without, a & ~b & c, 0x20)
LOGIC(and_or, a & (b | c), 0xe0)
