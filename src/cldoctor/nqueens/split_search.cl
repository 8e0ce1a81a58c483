// Completes roots: one queen on each of some rows, on the board's odd columns.
//
// A node of level r has r rows left, and places row r - 1 next. It is a list of 16-bit column
// masks, two to a word with the low half first: (key, free squares of row 0), (row 2, row 1),
// (row 4, row 3) and so on. The row to place is always the last low half. The key has the columns
// that the second colour takes, and so those that the first has not taken.
//
// Nodes of the upper levels wait in queues, so that every step has one for each lane. Below the
// lowest queue, where most nodes are, they never leave their lane's registers: see split_held.cl.

#include "split_wave.cl"
#include "split_held.cl"

#define DEPTH (FIRST_DEPTH > SECOND_DEPTH ? FIRST_DEPTH : SECOND_DEPTH)
// The levels of a colour's first and last queue. `first` tells the colours apart throughout.
#define HIGHEST(first) ((first) ? FIRST_DEPTH : SECOND_DEPTH)
#define LOWEST(first) ((first) ? FIRST_LOWEST : SECOND_LOWEST)
#define WORDS(level) ((level) / 2 + 1)
#define NODE_BYTES(level) (4 * WORDS(level))
#define QUEUE_START(level) (8 * WAVE * (((level) + 1) * ((level) + 1) / 4))
#define QUEUE_MIDDLE(level) (QUEUE_START(level) + WAVE * NODE_BYTES(level))
#define UNROLL _Pragma("unroll")

// A search with fewer rows than its depth is padded with rows whose one square attacks nothing.
#define PADDING 0x8000u

// As in split_rows.py: the rows that one colour searches, the last to be placed first.
typedef struct __attribute__((aligned(16))) {
    // For each row and each row before it, what a square of the one is multiplied by.
    uint factors[DEPTH * (DEPTH - 1) / 2];
    uint rising[DEPTH], falling[DEPTH]; // the diagonals of each row's first square
    uint weight;
} Rows;

typedef struct {
    global const uint2 *roots;
    uint root_count;
    global const Rows *rows;
    int row_count, n;
} Task;

// Counts by key. A WHOLE table has a cell for every mask. Then a lane with no queen to place needs
// no test: its key has the wrong number of columns, and names a cell that is never used. Keys
// then count from `start`, so that each is its cell's address.
typedef struct {
    uint start; // an address. After CELLS cells comes a spare one.
    local const ushort *ranks;
    uint key_mask;
} Table;

typedef struct {
    int top; // nothing is left above this level
    int full_mark, queue_end[DEPTH + 1];
    uint factors[DEPTH * (DEPTH - 1) / 2];
    uint node[DEPTH + 1][WORDS(DEPTH)]; // what this lane last took from each queue
    Held held[HELD_LEVELS + 1];
    ulong sum;
} Search;

INLINE uint factor(const Search *s, int from, int to)
{
    return s->factors[from * (from - 1) / 2 + to];
}

// Has, in its high half, the squares of row `to` that a square of row `from` leaves free.
INLINE uint spared(const Search *s, uint square, int from, int to)
{
    return times(square, factor(s, from, to));
}

// A queue's end is kept as an address less QUEUE_MIDDLE, so that one mark tells for every level
// whether it can fill the wave.
INLINE bool is_full(const Search *s, int level) { return s->queue_end[level] >= s->full_mark; }

INLINE int empty_mark(const Search *s, int level)
{
    return s->full_mark - WAVE * NODE_BYTES(level);
}

INLINE uint untried(const Search *s, int level)
{
    uint word = s->node[level][level / 2];
    return level % 2 ? and3(word, word, LOW) : word;
}

INLINE uint has_work(const Search *s, int level)
{
    return (s->queue_end[level] - empty_mark(s, level)) | untried(s, level);
}

// The first colour takes a column out of the key, and the second puts it in.
INLINE int key_step(bool first) { return (first ? -1 : 1) * (1 << (KEY_SHIFT - FIRST_COLUMN)); }

INLINE uint column_of(uint square) { return PADDED ? square & ~PADDING : square; }

// Whether every row has a square left. Taking one from an empty half sets its top bit.
INLINE bool is_alive(int level, const uint *node)
{
    uint borrows = 0;
    UNROLL for (int w = 1; w < WORDS(DEPTH); w++)
        if (w < WORDS(level)) {
            uint less = node[w] - (2 * w < level ? 0x10001 : 1);
            borrows |= PADDED ? less & ~node[w] : less;
        }
    return (node[0] > LOW) & !(borrows & 0x80008000u);
}

// Queues a node if it is alive.
INLINE void push(Search *s, Wave *wave, int level, const uint *node)
{
    bool alive = is_alive(level, node);
    Share place = share(wave, alive);
    uint to = s->queue_end[level] + place.rank * NODE_BYTES(level);
    UNROLL for (int w = 0; w < WORDS(DEPTH); w++)
        if (w < WORDS(level))
            store_if(wave, alive, to + QUEUE_MIDDLE(level), node, w, WORDS(level));
    s->queue_end[level] += place.total * NODE_BYTES(level);
}

// Gives each idle lane a queued node. `plenty` promises that there are enough.
INLINE void pop(Search *s, Wave *wave, int level, bool plenty)
{
    bool idle = !untried(s, level);
    Share place = share(wave, idle);
    int end = s->queue_end[level] - place.rank * NODE_BYTES(level);
    bool served = idle & (plenty | (end > empty_mark(s, level)));
    uint from = end + (QUEUE_MIDDLE(level) - NODE_BYTES(level));
    UNROLL for (int w = 0; w < WORDS(DEPTH); w++)
        if (w < WORDS(level))
            load_if(wave, served, from, s->node[level], w, WORDS(level));
    s->queue_end[level] -= place.total * NODE_BYTES(level);
    if (!plenty)
        s->queue_end[level] = max(s->queue_end[level], empty_mark(s, level));
}

// Places a queen on the next square of this lane's node, which gives `child`.
INLINE void place(Search *s, int level, uint *child, bool first)
{
    int row = level - 1;
    uint *node = s->node[level], square = next_square(node[level / 2]);
    child[0] = and_or(node[0], spared(s, square, row, 0), LOW);
    child[0] += column_of(square) * key_step(first);
    UNROLL for (int w = 1; w < WORDS(DEPTH); w++) {
        if (2 * w >= level)
            continue;
        uint high = spared(s, square, row, 2 * w - 1);
        if (2 * w < row)
            child[w] = node[w] & high_halves(spared(s, square, row, 2 * w), high);
        else
            child[w] = (node[w] & high) >> 16;
    }
    node[level / 2] -= square;
}

// Every lane takes one step from this level's queue to the next.
INLINE void step(Search *s, Wave *wave, int level, bool first, bool plenty)
{
    uint child[WORDS(DEPTH)] = {0};
    pop(s, wave, level, plenty);
    place(s, level, child, first);
    push(s, wave, level - 1, child);
    if (!plenty)
        s->top -= !share(wave, has_work(s, level)).total;
}

// Gives each row of a node from the lowest queue a register.
INLINE void unpack(Held *held, const uint *node, int level)
{
    held->key = node[0] & LOW;
    held->rows[0] = node[0];
    UNROLL for (int row = 1; row < HELD_LEVELS - 1; row++) {
        uint word = row < level ? node[(row + 1) / 2] : 0;
        if (row % 2)
            held->rows[row] = is_low(row) ? word >> 16 : word;
        else
            held->rows[row] = is_low(row) ? word : word << 16;
    }
    held->rows[level - 1] = node[level / 2];
}

// The stages in registers have no branch. A lane moves when its next stage is free. With no
// square to place, it makes a node whose row 0 is empty.
INLINE void place_held(Search *s, int level, bool first)
{
    if (level > LOWEST(first))
        return;
    int row = level - 1;
    Held *node = &s->held[level], *child = &s->held[row];
    Move move = begin_move(node, child, level, level == LOWEST(first));
    hand_key(&move, column_of(move.square), key_step(first));
    UNROLL for (int to = HELD_LEVELS - 1; to >= 0; to--) // the row that is needed soonest first
        if (to < row)
            hand_row(&move, to, factor(s, row, to));
    end_move(&move);
}

// A leaf of the second colour gives its cell's count. One of the first is counted in its cell,
// and gives 1 even if the lane is idle.
INLINE uint place_last(Search *s, Wave *wave, const Table *table, bool first)
{
    Held *node = &s->held[1];
    bool counts = WHOLE || is_busy(node, 1);
    uint squares = node->rows[0], found = first;
    drop_square(node);
    uint cell = first ? node->key - squares + node->rows[0] : node->key + squares - node->rows[0];
    if (!WHOLE)
        cell &= table->key_mask;
    if (RANKS)
        cell = table->ranks[cell & 255] + table->ranks[256 + (cell >> 8)];
    if (!WHOLE)
        cell += table->start;
    if (first)
        increment_if(wave, counts, cell, table->start + 4 * CELLS);
    else
        load_if(wave, counts, cell, &found, 0, 1);
    return found;
}

// One round of the levels in registers. Its stages are the octal digits of a constant.
INLINE void finish(Search *s, Wave *wave, const Table *table, bool first, bool plenty)
{
    int lowest = LOWEST(first);
    pop(s, wave, lowest, plenty);
    unpack(&s->held[lowest], s->node[lowest], lowest);
    uint found = 0;
    ulong stages = first ? FIRST_STAGES : SECOND_STAGES;
    UNROLL for (int shift = 60; shift >= 0; shift -= 3) {
        int level = stages >> shift & 7;
        if (level == 5)
            place_held(s, 5, first);
        else if (level == 4)
            place_held(s, 4, first);
        else if (level == 3)
            place_held(s, 3, first);
        else if (level == 2)
            place_held(s, 2, first);
        else if (level == 1)
            found += place_last(s, wave, table, first);
    }
    s->node[lowest][lowest / 2] = s->held[lowest].rows[lowest - 1];
    s->sum = first ? (uint)s->sum + found : s->sum + found;
}

INLINE bool is_unfinished(const Search *s, bool first)
{
    bool is_busy_below = false;
    UNROLL for (int level = 1; level < HELD_LEVELS; level++)
        is_busy_below |= level < LOWEST(first) && is_busy(&s->held[level], level);
    return is_busy_below | (has_work(s, LOWEST(first)) != 0);
}

INLINE void begin(Search *s, const Table *table, const Task *task, uint queues, bool first)
{
    s->top = HIGHEST(first) + 1;
    s->full_mark = queues - QUEUE_START(LOWEST(first));
    UNROLL for (int level = 0; level <= DEPTH; level++) {
        s->queue_end[level] = empty_mark(s, level);
        s->node[level][0] = WHOLE ? table->start : 0;
    }
    UNROLL for (int level = 1; level < HELD_LEVELS; level++) {
        s->held[level].key = s->node[0][0];
        set_idle(level);
    }
    UNROLL for (int i = 0; i < DEPTH * (DEPTH - 1) / 2; i++)
        s->factors[i] = task->rows->factors[i];
}

// Every lane turns a root into a node of the top level.
INLINE void push_root(Search *s, Wave *wave, const Task *task, uint key, uint index, bool first)
{
    uint2 root = index < task->root_count ? task->roots[index] : (uint2)(0);
    uint node[WORDS(DEPTH)] = {key}, columns = (1u << task->n / 2) - 1;
    UNROLL for (int i = 0; i < DEPTH; i++) {
        uint attacked = root.x >> task->rows->rising[i] | root.y >> task->rows->falling[i];
        uint squares = (columns & ~attacked) << FIRST_COLUMN;
        squares = !PADDED || i < task->row_count ? squares : PADDING;
        if (i < HIGHEST(first))
            node[(i + 1) / 2] |= !i || (i % 2 && i + 1 < HIGHEST(first)) ? squares << 16 : squares;
    }
    node[0] = index < task->root_count ? node[0] : 0;
    push(s, wave, HIGHEST(first), node);
}

INLINE bool has_steps(int level, bool first)
{
    return level > LOWEST(first) && level <= HIGHEST(first);
}

// A level goes on while its queue can fill the wave, or to its end once nothing is left above.
INLINE bool take_step(Search *s, Wave *wave, int level, bool first)
{
    if (is_full(s, level))
        step(s, wave, level, first, true);
    else if (s->top == level)
        step(s, wave, level, first, false);
    else
        return false;
    return true;
}

// Runs what follows after each step of a level, or once if the level has no steps. This is a
// macro because one index that the compiler cannot resolve early puts a whole Search in memory.
#define AFTER_EACH_STEP(level)                                                               \
    for (bool once = true;                                                                   \
         has_steps(level, first) ? take_step(&s, wave, level, first) : once; once = false)

// Returns this lane's sum for the second colour. For the first, it returns a number that this
// lane has added no more than to any cell.
INLINE ulong search(Wave *wave, const Table *table, uint queues, const Task *task, bool first)
{
    Search s = {0};
    begin(&s, table, task, queues, first);
    uint key = WHOLE ? table->start + (first ? table->key_mask : 0) : first ? LOW : 0;
    for (uint next_root = wave->number; s.top > HIGHEST(first);) {
        push_root(&s, wave, task, key, next_root + wave->lane * (GROUP / WAVE), first);
        next_root += GROUP;
        s.top -= next_root >= task->root_count;
        AFTER_EACH_STEP(12) AFTER_EACH_STEP(11) AFTER_EACH_STEP(10)
        AFTER_EACH_STEP(9) AFTER_EACH_STEP(8) AFTER_EACH_STEP(7)
        AFTER_EACH_STEP(6) AFTER_EACH_STEP(5) AFTER_EACH_STEP(4)
        while (is_full(&s, LOWEST(first)))
            finish(&s, wave, table, first, true);
    }
    while (share(wave, is_unfinished(&s, first)).total)
        finish(&s, wave, table, first, false);
    return s.sum;
}
