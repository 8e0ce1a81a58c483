// The colour split: see docs/queens-method.md. split_build.py defines the macros:
//
//   GROUP, WAVE                  work-items in a group, and in one of its waves
//   FIRST_DEPTH, SECOND_DEPTH    rows that each colour searches; if PADDED, at least that many
//   FIRST_LOWEST, SECOND_LOWEST  the lowest level that has a queue
//   FIRST_STAGES, SECOND_STAGES  each colour's round of the levels from there down
//   CELLS, RANKS                 entries of the table, and of a list that numbers its cells or 0
//   WHOLE                        whether the table has a cell for every mask
//   FLOATS                       whether held rows are multiplied as floats, which needs PREDICATES
//   QUEUES_BYTES                 what the queues of one wave take

#include "split_search.cl"

#define TOTALS 64 // 64-bit sums, so that groups seldom contend for one
#define TABLE_BYTES ((CELLS + 4 + 3) / 4 * 16) // with the spare cell, a flag and two counters
#define POOL_FULL 1
#define OVERFLOW 2
#define OTHER_WAVES 4

typedef struct {
    uint totals[TOTALS][2];
    uint pool_used, trouble;
} Tally;

// As in split_units.py: units that differ only in the second colour's root rows.
typedef struct {
    int rows, weight, start, stop, lists, direction;
    int doubled_from, cells_from, cells_doubled_from;
} Strip;

// Walks this work-item's part of the peaceful placements on some rows and even columns, and
// counts them. A root is the two masks of the diagonals that it takes. `out` may be null.
uint walk_roots(uint rows, uint columns, int n, int parity, global uint2 *out)
{
    int rising[16], falling[16], count = 0;
    for (int i = 0; i < 16; i++)
        if (rows >> i & 1) {
            rising[count] = i;
            falling[count++] = (n - 1 - 2 * i - parity) / 2;
        }
    uint untried[16], found = 0, branches = 0, x = 0, y = 0;
    for (int row = 0;;) {
        // The work-items take turns at the branches two rows down.
        bool mine = row != min(2, count) || branches++ % get_local_size(0) == get_local_id(0);
        uint squares = 0;
        if (mine && row < count)
            squares = columns & ~(x >> rising[row] | y >> falling[row]);
        if (mine && row == count) {
            if (out)
                out[found] = (uint2)(x, y);
            found++;
        }
        while (!squares && row) {
            squares = untried[--row];
            uint lifted = next_square(squares);
            columns ^= lifted, x ^= lifted << rising[row], y ^= lifted << falling[row];
            squares ^= lifted;
        }
        if (!squares)
            return found;
        uint square = next_square(squares);
        columns ^= square, x ^= square << rising[row], y ^= square << falling[row];
        untried[row++] = squares;
    }
}

// One group a list. A request has the rows in its low half and the columns in its high half.
kernel void list_roots(global const uint *requests, uint first_colour_lists, int n, int parity,
                       global uint2 *pool, uint pool_size, global uint2 *lists, global Tally *tally)
{
    local uint size, start;
    uint list = get_group_id(0), rows = requests[list] & 0xffff, columns = requests[list] >> 16;
    parity ^= list >= first_colour_lists;
    if (!get_local_id(0))
        size = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint offset = atomic_add(&size, walk_roots(rows, columns, n, parity, 0));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!get_local_id(0)) {
        start = atomic_add(&tally->pool_used, size);
        if ((ulong)start + size > pool_size) {
            atomic_or(&tally->trouble, POOL_FULL);
            start = size = 0;
        }
        lists[list] = (uint2)(start, size);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (size)
        walk_roots(rows, columns, n, parity, pool + start + offset);
}

INLINE uint cell_weight(global const Strip *strip, int place)
{
    place *= strip->direction;
    return (place >= strip->cells_from) + (place >= strip->cells_doubled_from);
}

void add_to_total(global Tally *tally, ulong sum, uint weight)
{
    ulong product = sum * weight;
    volatile global uint *total = tally->totals[get_group_id(0) % TOTALS];
    uint low = (uint)product, high = product >> 32;
    high += atomic_add(total, low) > ~low;
    if (sum >> 56 || (high && atomic_add(total + 1, high) > ~high))
        atomic_or(&tally->trouble, OVERFLOW);
}

// One group a unit. `cells` lists the table's cells in the order that decides their weights.
#ifdef REQUIRE_WAVE
__attribute__((intel_reqd_sub_group_size(WAVE)))
#endif
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void count_units(global const Strip *strips, global const Rows *first_rows,
                 global const Rows *second_rows, global const ushort *cells, uint cell_count,
                 global const ushort *ranks, uint key_mask, int n, int first_count,
                 global const uint2 *pool, global const uint2 *lists, global Tally *tally)
{
    local uint4 memory[(TABLE_BYTES + GROUP / WAVE * QUEUES_BYTES + 15) / 16];
    local uint *counts = (local uint *)memory, *any_count = counts + CELLS + 1;
    local ushort local_ranks[RANKS + 1];
    uint id = get_local_id(0);
    global const Strip *strip = strips + get_group_id(1); // a copy would hold registers throughout
    int other = strip->start + get_group_id(0);
    if (other >= strip->stop)
        return;

    Wave wave = {.memory = (local uchar *)memory, .counters = counts + CELLS + 2};
    join_wave(&wave);
    declare_busy();
    uint queues = address(&wave, TABLE_BYTES + wave.number * QUEUES_BYTES);
    Table table = {address(&wave, 0), local_ranks, key_mask << KEY_SHIFT};
    for (int i = id; i < RANKS; i += GROUP)
        local_ranks[i] = ranks[i];
    for (int i = 0; i < TABLE_BYTES / 16; i += GROUP)
        if (i + id < TABLE_BYTES / 16)
            memory[i + id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share(&wave, true).total != WAVE) { // the queues would overflow, or never empty
        atomic_or(&tally->trouble, OTHER_WAVES);
        return;
    }

    uint2 list = lists[get_group_id(1)];
    Task first = {pool + list.x, list.y, second_rows + other, first_count, n};
    bool overflow = search(&wave, &table, queues, &first, true) > INT_MAX / GROUP;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint bits = 0;
    for (uint place = id; place < cell_count; place += GROUP)
        bits |= counts[cells[place]] *= cell_weight(strip, place);
    if (WHOLE && !id)
        counts[0] = 0; // the key of a lane that has had no node yet, in either colour
    if (bits)
        atomic_or(any_count, 1);
    if (overflow || bits >> 28) // a round adds up to 16 cells in 32 bits
        atomic_or(&tally->trouble, OVERFLOW);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!*any_count)
        return;

    list = lists[strip->lists + other];
    Task second = {pool + list.x, list.y, first_rows + strip->rows, n / 2 - first_count, n};
    ulong sum = search(&wave, &table, queues, &second, false);
    barrier(CLK_LOCAL_MEM_FENCE);
    local ulong *sums = (local ulong *)memory;
    sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!id) {
        for (uint i = 1; i < GROUP; i++)
            sum += sums[i];
        uint weight = strip->weight * second_rows[other].weight;
        add_to_total(tally, sum, weight << (other * strip->direction >= strip->doubled_from));
    }
}
