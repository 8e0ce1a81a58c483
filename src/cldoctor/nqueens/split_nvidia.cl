// The functions of split_wave.cl for NVIDIA's warps, in PTX.

// Left to itself, the compiler branches around each access and works its address out anew.
#define IF(operand) "{ .reg .pred p; setp.ne.u32 p, " operand ", 0; @p "

// The shuffle tells the compiler that a whole warp has this value, and hides where it came from.
INLINE uint from_lane_0(uint value)
{
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}

INLINE uint address(Wave *wave, uint offset) { return from_lane_0((size_t)wave->memory + offset); }

INLINE void join_wave(Wave *wave)
{
    wave->lane = get_local_id(0) % WAVE;
    wave->number = from_lane_0(get_local_id(0) / WAVE);
}

INLINE Share share(Wave *wave, bool holds)
{
    uint votes, below;
    __asm__("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.warp.sync -1;"
                     "vote.sync.ballot.b32 %0, p, -1; }"
                     : "=r"(votes) : "r"((uint)holds) : "memory");
    return (Share){popcount(votes & below), popcount(votes)};
}

INLINE void load_if(Wave *wave, uint holds, uint from, uint *node, int w, int words)
{
    if (words % 2)
        __asm__ volatile(IF("%1") "ld.shared.u32 %0, [%2]; }"
                         : "+r"(node[w]) : "r"(holds), "r"(from + 4 * w) : "memory");
    else if (words == 4 && !w)
        __asm__ volatile(IF("%4") "ld.shared.v4.u32 {%0, %1, %2, %3}, [%5]; }"
                         : "+r"(node[0]), "+r"(node[1]), "+r"(node[2]), "+r"(node[3])
                         : "r"(holds), "r"(from) : "memory");
    else if (words != 4 && w % 2)
        __asm__ volatile(IF("%2") "ld.shared.v2.u32 {%0, %1}, [%3]; }"
                         : "+r"(node[w - 1]), "+r"(node[w]) : "r"(holds), "r"(from + 4 * (w - 1))
                         : "memory");
}

INLINE void store_if(Wave *wave, uint holds, uint to, const uint *node, int w, int words)
{
    if (words % 2)
        __asm__ volatile(IF("%1") "st.shared.u32 [%2], %0; }"
                         : : "r"(node[w]), "r"(holds), "r"(to + 4 * w) : "memory");
    else if (words == 4 && !w)
        __asm__ volatile(IF("%4") "st.shared.v4.u32 [%5], {%0, %1, %2, %3}; }"
                         : : "r"(node[0]), "r"(node[1]), "r"(node[2]), "r"(node[3]), "r"(holds),
                           "r"(to) : "memory");
    else if (words != 4 && w % 2)
        __asm__ volatile(IF("%2") "st.shared.v2.u32 [%3], {%0, %1}; }"
                         : : "r"(node[w - 1]), "r"(node[w]), "r"(holds), "r"(to + 4 * (w - 1))
                         : "memory");
}

// An atomic cannot be predicated, but increments of one address are merged for nothing.
INLINE void increment_if(Wave *wave, uint holds, uint at, uint spare)
{
    __asm__ volatile("red.shared.add.u32 [%0], 1;" : : "r"(holds ? at : spare) : "memory");
}

INLINE uint times(uint square, uint factor) { return square * factor; }

// One instruction each, which the optimiser would otherwise split to share their parts.
#define LOGIC(name, formula, truth_table)                                                    \
    INLINE uint name(uint a, uint b, uint c)                                                 \
    {                                                                                        \
        __asm__("lop3.b32 %0, %0, %1, %2, " #truth_table ";" : "+r"(a) : "r"(b), "r"(c));    \
        return a;                                                                            \
    }

INLINE uint high_halves(uint low, uint high)
{
    uint both;
    __asm__("prmt.b32 %0, %1, %2, 0x7632;" : "=r"(both) : "r"(low), "r"(high));
    return both;
}
