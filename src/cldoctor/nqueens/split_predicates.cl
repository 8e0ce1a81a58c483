// The functions of split_held.cl for NVIDIA, in PTX 8.2. There a logic instruction also tells
// whether its result is zero, so a child with an empty row is dropped at once, for nothing.
// Every write is predicated, where any form in C costs a second instruction that selects.

// Each level's flag is a predicate register. As a variable it would be moved out of one and back.
// `alive` becomes the child's flag: the assembler branches around a write to its own predicate.
INLINE void declare_busy(void) { __asm__ volatile(".reg .pred busy<6>, alive;"); }

// An instruction whose TEXT names the flags of a level's node and of its child.
#define AT_LEVEL(level, TEXT, ...)                                                           \
    switch (level) {                                                                         \
    case 1: __asm__ volatile(TEXT("busy1", "busy0") __VA_ARGS__); break;                     \
    case 2: __asm__ volatile(TEXT("busy2", "busy1") __VA_ARGS__); break;                     \
    case 3: __asm__ volatile(TEXT("busy3", "busy2") __VA_ARGS__); break;                     \
    case 4: __asm__ volatile(TEXT("busy4", "busy3") __VA_ARGS__); break;                     \
    default: __asm__ volatile(TEXT("busy5", "busy4") __VA_ARGS__);                           \
    }

INLINE void set_idle(int level)
{
#define SET(node, child) "mov.pred " node ", 0;"
    AT_LEVEL(level, SET, : :)
}

INLINE bool is_busy(const Held *node, int level)
{
    uint is;
#define GET(node, child) "selp.u32 %0, 1, 0, " node ";"
    AT_LEVEL(level, GET, : "=r"(is))
    return is;
}

INLINE Move begin_move(Held *node, Held *child, int level, bool was_queued)
{
    uint *squares = &node->rows[level - 1], less = *squares - 1;
    Move move = {node, child, level};
#define SQUARE(node, child) "lop3.or.b32 %0|alive, %1, %2, 0xffff, 0x20, " child ";"
#define SUBTRACT(node, child) "@!" child " sub.u32 %0, %0, %1;"
#define TAKE(node, child) "@!" child " lop3.and.b32 %0|" node ", %0, %1, 0, 0xc0, " node ";"
    AT_LEVEL(level, SQUARE, : "=r"(move.square) : "r"(*squares), "r"(less))
    if (was_queued) // it needs no flag, and the seven predicates are scarce
        AT_LEVEL(level, SUBTRACT, : "+r"(*squares) : "r"(move.square))
    else
        AT_LEVEL(level, TAKE, : "+r"(*squares) : "r"(less))
    return move;
}

INLINE void hand_key(const Move *move, uint column, int step)
{
#define KEY(node, child) "@!" child " mad.lo.u32 %0, %2, %3, %1;"
    AT_LEVEL(move->level, KEY, : "+r"(move->child->key)
                               : "r"(move->node->key), "r"(column), "r"(step))
}

INLINE void hand_row(const Move *move, int row, uint factor)
{
    uint *to = &move->child->rows[row], from = move->node->rows[row], product = move->square;
#define CLEAR(node, child) "@!" child " lop3.and.b32 %0|alive, %1, %2, 0xffff, 0x20, alive;"
#define KEEP(node, child) "@!" child " lop3.and.b32 %0|alive, %1, %2, 0xffff0000, 0x80, alive;"
#define SHIFT(node, child) "@!" child " shr.u32 %0, %1, %2;"
    if (is_low(row)) {
        // A small integer is also a denormal float, and as one it is shifted both ways at once.
        __asm__("mul.rz.f32 %0, %0, %1;" : "+r"(product) : "r"(factor));
        AT_LEVEL(move->level, CLEAR, : "+r"(*to) : "r"(from), "r"(product))
    } else if (move->level == 2) { // with the shortest chain from one leaf to the next
        __asm__ volatile("lop3.or.b32 %0|alive, %0, %1, 0xffff0000, 0x80, busy1;"
                         : "+r"(from) : "r"(product * factor));
        AT_LEVEL(2, SHIFT, : "+r"(*to) : "r"(from), "r"(bits_down(row)))
    } else {
        AT_LEVEL(move->level, KEEP, : "+r"(*to) : "r"(from), "r"(product * factor))
        if (row == move->level - 2)
            AT_LEVEL(move->level, SHIFT, : "+r"(*to) : "r"(*to), "r"(bits_down(row)))
    }
}

INLINE void end_move(const Move *move)
{
#define END(node, child) "mov.pred " child ", alive;"
    AT_LEVEL(move->level, END, : :)
}

INLINE void drop_square(Held *node)
{
    __asm__ volatile("lop3.or.b32 %0|busy1, %0, %1, 0, 0xc0, 0;"
                     : "+r"(node->rows[0]) : "r"(node->rows[0] - 1));
}
