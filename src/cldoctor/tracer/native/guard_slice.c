/* A slice is a box of work-groups, launched at its true global offset. So a work-item's own ids
 * are right as they are, and launch/part.cl supplies the rest. */
#include "guard.h"

/* As `cldoctor_launch` in launch/part.cl. */
struct part {
    struct shape whole;
    size_t groups[3], first_group[3];
};

static _Atomic uint32_t salts;

uint32_t new_salt(void)
{
    return 2 * ++salts + 1;
}

uint64_t volume(const size_t count[3])
{
    return (uint64_t)count[0] * count[1] * count[2];
}

/* Each work-item's last act is to add a stamp to a counter, as launch/proof.cl says. */
static bool is_proven(const uint32_t *counters, uint64_t groups, uint64_t group_size,
                      uint32_t first_stamp)
{
    for (uint64_t i = 0; i < STAMP_COUNTERS; i++) {
        uint64_t stamping = groups / STAMP_COUNTERS + (i < groups % STAMP_COUNTERS);
        if (counters[i] != (uint32_t)(group_size * stamping * (first_stamp + stamping - 1)))
            return false;
    }
    return true;
}

static cl_int enqueue(struct job *job, struct slice *slice, uint32_t salt, cl_event *event)
{
    size_t offset[3], size[3];
    struct part part = {.whole = job->shape};
    slice->first_stamp = salt;
    for (int d = 0; d < 3; d++) {
        part.groups[d] = job->shape.size[d] / job->group[d];
        part.first_group[d] = slice->box.first[d];
        offset[d] = job->shape.offset[d] + slice->box.first[d] * job->group[d];
        size[d] = slice->box.count[d] * job->group[d];
        slice->first_stamp += 2 * offset[d];
    }
    return own_clSetKernelArg(job->shadow, 0, sizeof(cl_mem), &slice->counters)
               ?: own_clSetKernelArg(job->shadow, 1, sizeof salt, &salt)
               ?: own_clSetKernelArg(job->shadow, 2, sizeof part, &part)
               ?: own_clEnqueueNDRangeKernel(slice->queue, job->shadow, job->dimensions, offset,
                                             size, job->group, 0, NULL, event);
}

/* With no salt, the kernel returns at once. */
cl_int dry_run(struct job *job)
{
    struct slice slice = {
        .queue = job->lane->queue, .counters = job->lane->counters, .box.count = {1, 1, 1}};
    return enqueue(job, &slice, 0, NULL);
}

/* Some drivers give a marker no times, or those of its end. The host's clock then tells how long
 * the launch had been waiting. */
static cl_ulong time_queued(const struct job *job, cl_ulong start, uint64_t began_ns)
{
    cl_ulong queued = 0, waited_ns = began_ns - job->enqueued_ns + 1;
    own_clGetEventProfilingInfo(job->turn, CL_PROFILING_COMMAND_QUEUED, INTO(queued));
    return queued && queued < start ? queued : start > waited_ns ? start - waited_ns : 0;
}

/* Gives the device's time for a command, or 0 where that makes no sense. */
static uint64_t note_times(struct job *job, cl_event event, uint64_t began_ns)
{
    cl_ulong start = 0, end = 0;
    if (own_clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, INTO(start)) ||
        own_clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, INTO(end)) || end <= start)
        return 0;
    if (!job->shown->start_ns) {
        job->shown->queued_ns = time_queued(job, start, began_ns);
        job->shown->start_ns = start;
    }
    if (end > job->shown->end_ns)
        job->shown->end_ns = end;
    return end - start;
}

bool begin_slice(struct job *job, struct slice *slice)
{
    static const uint32_t zeros[COUNTERS];
    slice->event = NULL;
    slice->began_ns = now_ns();
    job->refusal = own_clEnqueueWriteBuffer(slice->queue, slice->counters, CL_FALSE, 0,
                                            sizeof zeros, zeros, 0, NULL, NULL)
                       ?: enqueue(job, slice, new_salt(), &slice->event);
    if (job->refusal)
        slice->event = NULL;
    return !job->refusal;
}

/* A read that fails has not waited for its slice, which could then write to memory that has been
 * put back. This does not poll, since a lost device may never end the event. */
static bool has_stopped(cl_event event)
{
    cl_int status = CL_RUNNING;
    own_clWaitForEvents(1, &event);
    own_clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, INTO(status));
    return status <= CL_COMPLETE;
}

uint64_t end_slice(struct job *job, struct slice *slice)
{
    if (!slice->event)
        return 0;
    uint32_t counters[COUNTERS] = {0};
    bool has_run =
        !own_clEnqueueReadBuffer(slice->queue, slice->counters, CL_TRUE, 0, sizeof counters,
                                 counters, 0, NULL, NULL) &&
        is_proven(counters, volume(slice->box.count), volume(job->group), slice->first_stamp);
    if (!has_run && !has_stopped(slice->event))
        job->can_be_redone = false;
    uint64_t earlier_end_ns = job->shown->end_ns;
    uint64_t on_device_ns = note_times(job, slice->event, slice->began_ns);
    uint64_t added_ns = job->shown->end_ns - earlier_end_ns;
    bool has_company = slice->load > volume(slice->box.count);
    slice->shared_ns = has_company && added_ns < on_device_ns ? on_device_ns - added_ns : 0;
    uint64_t duration_ns = on_device_ns ?: now_ns() - slice->began_ns + 1;
    own_clReleaseEvent(slice->event);
    ring->progress_ns = now_ns();
    if (duration_ns > LONG_FACTOR * slice_ns && slice->load <= job->compute_units &&
        job->can_be_cut)
        add_duration(NOTE(job, LONG_GROUP), duration_ns);
    if (has_run)
        add_duration(NOTE(job, SLICE), duration_ns);
    return has_run ? duration_ns : 0;
}

/* Nothing proves such a launch. All that can be told is whether the device still answers. */
bool check_whole_launch(struct job *job)
{
    uint64_t duration_ns = note_times(job, job->turn, job->enqueued_ns);
    add_duration(NOTE(job, UNPROVEN), duration_ns);
    if (duration_ns)
        remember(job->history, job->sample, duration_ns);
    return ask_device(job->lane) == ANSWERS;
}
