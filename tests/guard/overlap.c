/* Runs the pacer against a model of a GPU on which slices overlap. It prints the time of each slice
 * in ms, and last how long the launch took for each ms that its work-groups needed.
 * Usage: overlap RESIDENT GROUP_MS CHEAP_SHARE
 *
 * Each unit runs RESIDENT groups at once, and a free place takes the next group in line. Dear
 * groups take GROUP_MS and cheap ones a twentieth of that. Stretches of mostly dear groups take
 * turns with stretches in which CHEAP_SHARE of them are cheap. */
#include "../../src/cldoctor/tracer/native/guard_pace.c"

#include <stdio.h>
#include <stdlib.h>

enum { UNITS = 8, MOST_PLACES = 32 * UNITS };

static double free_at[MOST_PLACES], needed_ms, group_ms, cheap_share;
static uint64_t places, done;

/* Gives the time at which the last of these groups ends. */
static double run_groups(uint64_t count, double now)
{
    double end = now;
    for (uint64_t stop = done + count; done < stop; done++) {
        double *place = free_at;
        for (uint64_t i = 1; i < places; i++)
            place = free_at[i] < *place ? free_at + i : place;
        double share = done / (8 * places) % 2 ? cheap_share : cheap_share / 4;
        double ms = (done * 2654435761u >> 8) % 1000 < 1000 * share ? group_ms / 20 : group_ms;
        *place = (*place > now ? *place : now) + ms;
        end = *place > end ? *place : end;
        needed_ms += ms / places;
    }
    return end;
}

int main(int argc, char **argv)
{
    places = atoi(argv[1]) * UNITS, group_ms = atof(argv[2]), cheap_share = atof(argv[3]);
    uint64_t total = 10000 / group_ms / (1 - 0.6 * cheap_share) * places, load = 0;
    struct pace pace = start_pace(100e6, UNITS, total, true);
    double now = run_groups(UNITS, 0);
    learn(&pace, UNITS, now * 1e6);
    pace.overlaps = true;
    struct {
        uint64_t size, load;
        double began, ends;
    } slices[OVERLAP], *one;
    for (uint64_t begun = 0, ended = 0; done < total || ended < begun;) {
        pace.overlaps &= !pace.has_long_groups || ended < begun;
        if (done < total && begun - ended < (pace.has_long_groups ? 1 : OVERLAP)) {
            one = &slices[begun++ % OVERLAP];
            one->size = next_size(&pace) / (pace.overlaps ? OVERLAP : 1);
            one->size = one->size < total - done ? one->size : total - done;
            one->load = load += one->size;
            one->began = now;
            one->ends = run_groups(one->size, now);
        } else {
            one = &slices[ended++ % OVERLAP];
            now = one->ends > now ? one->ends : now;
            load -= one->size;
            learn(&pace, one->load, (one->ends - one->began) * 1e6);
            printf("%f\n", one->ends - one->began);
        }
    }
    printf("%f\n", now / needed_ms);
    return 0;
}
