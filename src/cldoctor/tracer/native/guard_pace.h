/* Chooses how many work-groups go into a slice. It makes no call, so a model can drive it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { OVERLAP = 4 }; /* slices under way at once, where they overlap */

/* Sizes are in work-groups. Where slices overlap, a size is that of all those under way. */
struct pace {
    double aim_ns;
    uint64_t compute_units, total;
    bool is_gpu, overlaps;
    bool has_rows; /* so a slice is cut down to whole rows or planes */
    uint64_t size;
    double floor_ns;    /* until the device is full, more groups take no longer than this */
    uint64_t best_size; /* the quickest for each group so far; 0 while far from the aim */
    double best_ns;
    uint64_t step; /* by how many groups for each unit the next slice exceeds that */
    bool has_overshot;
    double dearest_ns;           /* for each group, where slices overlap */
    unsigned overlong_in_a_row;
    bool has_long_groups;        /* so smaller slices are no shorter, and must not overlap */
    uint64_t ceiling, successes; /* the ceiling is 0 unless slices have kept failing */
};

struct pace start_pace(double aim_ns, uint64_t compute_units, uint64_t total, bool is_gpu);
uint64_t next_size(const struct pace *pace);
/* Learns from a slice that ran to its end. */
void learn(struct pace *pace, uint64_t size, double duration_ns);
/* Learns from a size that keeps failing, as it would under a watchdog shorter than the aim. */
void back_off(struct pace *pace, uint64_t size);
