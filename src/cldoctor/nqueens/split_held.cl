// A node that is held in a lane's registers, and the move that makes its next child. A move has no
// branch, and changes nothing unless the child's place is free.
//
//   is_busy, set_idle  whether a node may still give a leaf. If not, another takes its place.
//   begin_move         takes the node's next square
//   hand_key           gives the child its key
//   hand_row           gives the child one of its rows
//   end_move           makes the child busy
//   drop_square        takes the next square of a node of level 1

#define HELD_LEVELS 5
#define LOW 0xffffu
#define HIGH 0xffff0000u
// The bit of a key's first column. At 2, a key is its cell's distance into the table in bytes.
#define KEY_SHIFT (RANKS ? 0 : 2)
// The same for a row. A float has no bits to spare.
#define FIRST_COLUMN (FLOATS ? 0 : KEY_SHIFT)

// The row to place is in its word's low half, and the others are where their products are. The
// other half may hold anything, but for the row to place of a node that was never queued.
typedef struct {
    uint key, rows[HELD_LEVELS];
} Held;

typedef struct {
    Held *node, *child;
    int level;
    bool moves;
    uint square;
} Move;

// Row 0 keeps to integers, whose product with no square leaves it empty.
INLINE bool is_low(int row) { return FLOATS && row; }

// How far a row goes from the high half when its turn comes. Row 0 then lines up with the key.
INLINE int bits_down(int row) { return row ? 16 : 16 - KEY_SHIFT + FIRST_COLUMN; }

// Zero if there is none, and then every product with it is a row with no square.
INLINE uint next_square(uint word) { return and3(word, -word, LOW); }

#ifdef PREDICATES
#include "split_predicates.cl"
#else

INLINE void declare_busy(void) {}
INLINE void set_idle(int level) {}
INLINE bool is_busy(const Held *node, int level) { return node->rows[level - 1]; }

INLINE Move begin_move(Held *node, Held *child, int level, bool was_queued)
{
    uint *squares = &node->rows[level - 1];
    Move move = {node, child, level, !is_busy(child, level - 1), next_square(*squares)};
    *squares = move.moves ? *squares - move.square : *squares;
    return move;
}

INLINE void hand_key(const Move *move, uint column, int step)
{
    move->child->key = move->moves ? move->node->key + column * step : move->child->key;
}

INLINE void hand_row(const Move *move, int row, uint factor)
{
    uint left = move->node->rows[row] & times(move->square, factor);
    left = row == move->level - 2 ? left >> bits_down(row) : left;
    move->child->rows[row] = move->moves ? left : move->child->rows[row];
}

INLINE void end_move(const Move *move) {}

INLINE void drop_square(Held *node) { node->rows[0] = and3(node->rows[0], node->rows[0] - 1, ~0u); }

#endif
