#include "guard_pace.h"

enum {
    MAX_GROWTH = 2,    /* since later work-groups may be dearer than those that were timed */
    IDLE_FACTOR = 50,  /* a slice this many times shorter than the aim may have had no work */
    IDLE_SLICES = 128, /* and the next then holds at most one part in this many of the launch */
    FIRST_STEPS = 8,   /* the first trial is one part in this many larger */
    RECOVERY = 16,     /* slices after which the ceiling doubles, as failures may be chance */
};

static const double NOISE = 1.25;      /* times within this factor count as the same */
/* Of slices that overlap: their growth until the device is full, and how soon dear groups fade. */
static const double FILLING_GROWTH = 1.4, MEMORY = 0.995;
static const double LEAST_GAIN = 1.002; /* in speed, for which a slice may be larger */
/* In parts of the aim. Some whole number of waves always lies between the first two. */
static const double NEAR_FROM = 0.75, NEAR_TO = 1.5, LONGEST = 1.75;

struct pace start_pace(double aim_ns, uint64_t compute_units, uint64_t total, bool is_gpu)
{
    return (struct pace){aim_ns, compute_units, total, is_gpu, .size = compute_units};
}

uint64_t next_size(const struct pace *pace)
{
    return pace->ceiling && pace->ceiling < pace->size ? pace->ceiling : pace->size;
}

static void judge_trial(struct pace *pace, uint64_t size, double ns)
{
    bool was_free = ns < 1.05 * pace->best_ns;
    if (size / ns > LEAST_GAIN * pace->best_size / pace->best_ns &&
        (was_free || ns <= LONGEST * pace->aim_ns)) {
        pace->best_size = size;
        pace->best_ns = ns;
        if (was_free && !pace->has_overshot)
            pace->step *= 2;
    } else {
        pace->has_overshot = true;
        pace->step /= 2;
    }
}

/* A GPU runs groups in waves, and a last wave that leaves it half empty takes as long as a full
 * one. OpenCL does not tell a wave's size. So a slice that is near the aim grows for as long as
 * that makes it quicker for each group. False if it is not near the aim. */
static bool fill_waves(struct pace *pace, uint64_t size, double ns)
{
    bool is_row_end = size < pace->best_size;
    if (size <= pace->best_size && ns < NOISE * pace->best_ns &&
        (is_row_end || NOISE * ns > pace->best_ns))
        return true;
    if (pace->best_size && size > pace->best_size && ns < 2 * NOISE * pace->best_ns) {
        judge_trial(pace, size, ns);
    } else if (ns >= NEAR_FROM * pace->aim_ns &&
               (ns <= NEAR_TO * pace->aim_ns || ns < NOISE * pace->floor_ns)) {
        pace->best_size = size;
        pace->best_ns = ns;
        pace->step = size / pace->compute_units / FIRST_STEPS ?: 1;
        pace->has_overshot = false;
    } else {
        pace->best_size = 0;
        return false;
    }
    pace->size = pace->best_size + pace->step * pace->compute_units;
    return true;
}

/* Slices that overlap leave no wave half empty, so they need only keep the device full. It is not
 * yet full while they take no longer than the fewest groups do. They shrink only once they are too
 * long, and then stay small enough for such dear groups for a while. */
static double overlapped_growth(struct pace *pace, uint64_t size, double ns)
{
    double growth = pace->aim_ns / ns, most_ns = LONGEST * pace->aim_ns;
    bool is_full = ns >= NOISE * pace->floor_ns;
    pace->best_size = 0; /* should they stop overlapping, the search for whole waves begins anew */
    pace->overlong_in_a_row = is_full && ns > most_ns ? pace->overlong_in_a_row + 1 : 0;
    pace->has_long_groups |= pace->overlong_in_a_row > 2 * OVERLAP;
    if (!is_full && growth < FILLING_GROWTH)
        return FILLING_GROWTH;
    pace->dearest_ns *= MEMORY;
    if (ns > most_ns && ns / size > pace->dearest_ns)
        pace->dearest_ns = ns / size;
    growth = growth > 1 ? growth : 1;
    double dear_ns = pace->dearest_ns * size;
    return dear_ns * growth > most_ns ? most_ns / dear_ns : growth;
}

void learn(struct pace *pace, uint64_t size, double ns)
{
    if (pace->ceiling && pace->ceiling < pace->total && ++pace->successes % RECOVERY == 0)
        pace->ceiling *= 2;
    if (size <= pace->compute_units || ns < pace->floor_ns)
        pace->floor_ns = ns;
    if (!pace->overlaps && pace->is_gpu && fill_waves(pace, size, ns))
        return;
    double growth = pace->overlaps ? overlapped_growth(pace, size, ns) : pace->aim_ns / ns;
    double wanted = size * growth;
    if (growth > MAX_GROWTH) {
        wanted = size * MAX_GROWTH;
        if (growth > IDLE_FACTOR && wanted > pace->total / IDLE_SLICES)
            wanted = pace->total / IDLE_SLICES;
        if (wanted < pace->size) /* the slice was the end of a row */
            return;
    }
    uint64_t for_each_unit = wanted / pace->compute_units + 0.5;
    bool is_stuck = growth > 1 && growth <= MAX_GROWTH &&
                    for_each_unit * pace->compute_units == size;
    if (pace->is_gpu && is_stuck) /* by rounding, and too far below the aim to fill its waves */
        for_each_unit++;
    if (pace->has_rows && growth > MAX_GROWTH && for_each_unit * pace->compute_units < wanted)
        for_each_unit++; /* or nearly two rows would be cut down to one for ever */
    pace->size = (for_each_unit ?: 1) * pace->compute_units;
}

void back_off(struct pace *pace, uint64_t size)
{
    pace->ceiling = (size + 1) / 2;
    pace->successes = 0;
}
