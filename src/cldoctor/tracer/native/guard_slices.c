/* Cuts a launch into slices. A slice that fails may have done part of its work, so the launch then
 * goes back to the last copy. */
#include "guard.h"
#include "guard_pace.h"

enum {
    BACKUP_SHARE = 500, /* a copy may take one part in this many of the time */
    DRAIN_SHARE = 5,    /* ending slices that overlap wastes about one part in this many of one */
    CHANCE_TRIES = 2,   /* a slice that fails more often than this is made smaller */
    FORCED_SLICES = 4,
};

/* Sizes are in work-groups, which are taken row by row. */
struct progress {
    struct job *job;
    size_t groups[3];
    uint64_t total, begun, most, failed_size;
    uint64_t busy_ns, copy_due_ns;
    struct pace pace;
    struct slice slices[OVERLAP]; /* the first runs in the lane's queue */
};

static _Atomic bool has_seen_failure;

/* The largest box of at most `size` groups that begins where `done` groups, row by row, end. */
static struct box next_box(const size_t groups[3], uint64_t done, uint64_t size)
{
    struct box box = {
        {done % groups[0], done / groups[0] % groups[1], done / groups[0] / groups[1]}, {1, 1, 1}};
    for (int d = 0; d < 3; d++) {
        uint64_t left = groups[d] - box.first[d];
        box.count[d] = size < left ? size : left;
        if (box.count[d] < groups[d])
            break;
        size /= groups[d];
    }
    return box;
}

/* OpenCL leaves it to the driver whether two queues may write to one buffer at once. NVIDIA's
 * allows it, and then one slice fills the room that the last groups of another leave. */
static bool may_overlap(const struct progress *progress)
{
    return progress->job->is_nvidia && progress->job->is_gpu && !has_seen_failure &&
           !progress->pace.has_long_groups;
}

static bool open_queues(struct progress *progress)
{
    struct job *job = progress->job;
    for (struct slice *one = progress->slices; one < progress->slices + OVERLAP; one++) {
        if (!one->queue)
            one->queue = own_clCreateCommandQueue(job->context, job->device,
                                                  CL_QUEUE_PROFILING_ENABLE, NULL);
        if (!one->counters)
            one->counters = own_clCreateBuffer(job->context, CL_MEM_READ_WRITE,
                                               COUNTERS * sizeof(uint32_t), NULL, NULL);
        if (!one->queue || !one->counters)
            return false;
    }
    return true;
}

static void close_queues(struct progress *progress)
{
    for (struct slice *one = progress->slices + 1; one < progress->slices + OVERLAP; one++) {
        if (one->counters)
            own_clReleaseMemObject(one->counters);
        if (one->queue)
            own_clReleaseCommandQueue(one->queue);
    }
}

static bool is_copy_due(const struct progress *progress)
{
    return progress->job->can_be_redone &&
           (has_seen_failure || progress->busy_ns >= progress->copy_due_ns);
}

static void copy(struct progress *progress)
{
    struct job *job = progress->job;
    uint64_t began_ns = now_ns();
    job->can_be_redone = back_up(job);
    uint64_t cost_ns = now_ns() - began_ns;
    add_duration(NOTE(job, COPIED), cost_ns);
    cost_ns += may_overlap(progress) ? slice_ns / DRAIN_SHARE : 0;
    progress->copy_due_ns = progress->busy_ns + BACKUP_SHARE * cost_ns;
}

/* `others` are the work-groups that are still under way. */
static bool begin_next(struct progress *progress, struct slice *slice, uint64_t others)
{
    bool overlaps = progress->pace.overlaps;
    uint64_t size = next_size(&progress->pace) / (overlaps ? OVERLAP : 1) ?: 1;
    size = !progress->job->can_be_cut ? progress->total
           : size < progress->most    ? size
                                      : progress->most;
    slice->box = next_box(progress->groups, progress->begun, size);
    slice->load = others + volume(slice->box.count);
    progress->begun += volume(slice->box.count);
    if (!begin_slice(progress->job, slice))
        return false;
    if (overlaps)
        own_clFlush(slice->queue);
    return true;
}

static bool finish(struct progress *progress, struct slice *slice)
{
    uint64_t duration_ns = end_slice(progress->job, slice);
    if (!duration_ns) {
        progress->failed_size = volume(slice->box.count);
        return false;
    }
    learn(&progress->pace, slice->load, duration_ns);
    progress->busy_ns += duration_ns - slice->shared_ns;
    if (progress->busy_ns > slice_ns)
        progress->job->history->has_run_long = true;
    return true;
}

/* Runs one slice, or overlapping ones until there is a reason to leave the device idle. The first
 * of a launch runs alone, since it brings the buffers to the device. False if any has failed. */
static bool run_stretch(struct progress *progress)
{
    bool overlaps = progress->begun && may_overlap(progress) && open_queues(progress);
    progress->pace.overlaps = overlaps;
    bool is_well = true;
    for (uint64_t begun = 0, ended = 0, load = 0;;) {
        bool goes_on = overlaps && is_well && progress->begun < progress->total &&
                       may_overlap(progress) && !is_copy_due(progress) && !is_exiting();
        if (!begun || (goes_on && begun - ended < OVERLAP)) {
            struct slice *slice = &progress->slices[begun++ % OVERLAP];
            is_well = begin_next(progress, slice, load);
            load = slice->load;
        } else if (ended < begun) {
            struct slice *slice = &progress->slices[ended++ % OVERLAP];
            is_well &= finish(progress, slice);
            load -= volume(slice->box.count);
        } else {
            return is_well;
        }
    }
}

static bool run_to_end(struct progress *progress)
{
    struct job *job = progress->job;
    uint64_t done_at_copy = 0;
    for (int tries = 0; progress->begun < progress->total;) {
        pause_for_exit();
        if (!tries && is_copy_due(progress)) {
            copy(progress);
            done_at_copy = progress->begun;
        }
        if (run_stretch(progress)) {
            tries = 0;
            continue;
        }
        has_seen_failure = true;
        if (!job->can_be_redone)
            NOTE(job, NO_COPY);
        if (!job->can_be_redone || ++tries == MAX_TRIES || !restore(job))
            return false;
        NOTE(job, REDONE);
        progress->begun = done_at_copy;
        if (tries > CHANCE_TRIES)
            back_off(&progress->pace, progress->failed_size);
    }
    return true;
}

bool run_slices(struct job *job)
{
    struct progress progress = {
        .job = job, .slices = {{.queue = job->lane->queue, .counters = job->lane->counters}}};
    for (int d = 0; d < 3; d++)
        progress.groups[d] = job->shape.size[d] / job->group[d];
    uint64_t total = progress.total = volume(progress.groups);
    progress.most = slices_everything ? (total - 1) / FORCED_SLICES + 1 : total;
    progress.pace = start_pace(slice_ns, job->compute_units, total, job->is_gpu);
    progress.pace.has_rows = total > progress.groups[0];
    if (!slices_everything && expected_ns(job->history, &job->sample) < slice_ns)
        progress.pace.size = total;
    bool has_ended = run_to_end(&progress);
    close_queues(&progress);
    if (!has_ended)
        return false;
    remember(job->history, job->sample, progress.busy_ns);
    add_duration(job->can_be_cut && total > 1 ? NOTE(job, SLICED) : NOTE(job, PROVEN_WHOLE),
                 progress.busy_ns);
    return true;
}
