/* In the program's queue, two markers stand for a launch: one that tells when its turn has come,
 * and one that waits until we have run it. A thread of ours does the work in between. */
#include "guard.h"

#include <stdlib.h>

enum { EXIT_WAIT_MS = 2000, EXIT_PAUSE_MS = 3000, POLL_US = 1000 };

static mutex lanes_lock = MUTEX_INITIALIZER;
static struct lane *lanes;
static struct job *running;
static _Atomic int busy_threads, open_jobs, cancellations;
static _Atomic bool has_exit_handler;
static _Atomic uint64_t paused_until_ns;

/* The driver must not shut down under a thread of ours, so the work pauses. It is not given up: a
 * process that is still there afterwards has an exit handler that waits for the result. */
static void stop_working(void)
{
    paused_until_ns = UINT64_MAX;
    for (int waited_ms = 0; busy_threads && waited_ms < EXIT_WAIT_MS; waited_ms++)
        sleep_us(POLL_US);
    paused_until_ns = now_ns() + EXIT_PAUSE_MS * MS;
}

bool is_exiting(void)
{
    return now_ns() < paused_until_ns;
}

void pause_for_exit(void)
{
    while (is_exiting()) {
        busy_threads--;
        sleep_us(100 * POLL_US);
        busy_threads++;
    }
}

static void forget_parent(void)
{
    lanes_lock = (mutex)MUTEX_INITIALIZER;
    lanes = NULL;
    running = NULL;
    busy_threads = open_jobs = cancellations = 0;
}

void close_lane(struct lane *lane)
{
    if (lane->counters)
        own_clReleaseMemObject(lane->counters);
    if (lane->spare)
        own_clReleaseMemObject(lane->spare);
    if (lane->queue)
        own_clReleaseCommandQueue(lane->queue);
    free(lane);
}

struct lane *open_lane(const struct queue *queue)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return NULL;
    lane->serves = queue->object.serial;
    lane->users = 1;
    lane->queue = own_clCreateCommandQueue(queue->context, queue->device->object.handle,
                                           CL_QUEUE_PROFILING_ENABLE, NULL);
    lane->counters = own_clCreateBuffer(queue->context, CL_MEM_READ_WRITE,
                                        COUNTERS * sizeof(uint32_t), NULL, NULL);
    lane->spare =
        own_clCreateBuffer(queue->context, CL_MEM_READ_WRITE, sizeof(uint32_t), NULL, NULL);
    if (lane->queue && lane->counters && lane->spare)
        return lane;
    close_lane(lane);
    return NULL;
}

/* In an out-of-order queue each job has a lane to itself, since it must not wait for another. */
struct lane *join_lane(const struct queue *queue)
{
    bool is_ordered = !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    lock(&lanes_lock);
    struct lane *lane = is_ordered ? lanes : NULL;
    while (lane && lane->serves != queue->object.serial)
        lane = lane->next;
    if (lane)
        lane->users++;
    unlock(&lanes_lock);
    if (lane || !(lane = open_lane(queue)))
        return lane;
    lock(&lanes_lock);
    lane->next = lanes;
    lanes = lane;
    unlock(&lanes_lock);
    return lane;
}

static void leave_lane(struct lane *lane)
{
    lock(&lanes_lock);
    bool is_last = !--lane->users;
    for (struct lane **link = &lanes; is_last && *link; link = &(*link)->next)
        if (*link == lane) {
            *link = lane->next;
            break;
        }
    unlock(&lanes_lock);
    if (is_last)
        close_lane(lane);
}

void free_job(struct job *job)
{
    if (job->shadow)
        own_clReleaseKernel(job->shadow);
    release_arguments(job);
    cl_event events[] = {job->turn, job->done, job->shown ? job->shown->object.handle : NULL};
    for (size_t i = 0; i < LENGTH(events); i++)
        if (events[i])
            own_clReleaseEvent(events[i]);
    if (job->lane)
        leave_lane(job->lane);
    free(job);
}

static bool write_same_memory(const struct job *one, const struct job *other)
{
    for (cl_uint i = 0; one->device == other->device && i < one->memory_count; i++)
        for (cl_uint j = 0; one->memory[i].is_written && j < other->memory_count; j++)
            if (other->memory[j].is_written &&
                root_of(other->memory[j].entry) == root_of(one->memory[i].entry))
                return true;
    return false;
}

/* Jobs that write to the same memory take turns, or one's copy would undo the other's work. */
static bool claim_memory(struct job *job)
{
    lock(&lanes_lock);
    struct job *rival = running;
    while (rival && !write_same_memory(job, rival))
        rival = rival->next_running;
    if (!rival) {
        job->next_running = running;
        running = job;
    }
    unlock(&lanes_lock);
    return !rival;
}

static void yield_memory(struct job *job)
{
    lock(&lanes_lock);
    struct job **link = &running;
    while (*link != job)
        link = &(*link)->next_running;
    *link = job->next_running;
    unlock(&lanes_lock);
}

/* PoCL crashes if an event is released or failed while a failure is still spreading to it. */
void set_user_event_status(struct call *call)
{
    int is_cancelling = call->clSetUserEventStatus.execution_status < 0;
    cancellations += is_cancelling;
    proceed(call);
    cancellations -= is_cancelling;
}

static void pass_on_cancellation(struct job *job, cl_int status)
{
    for (int none = 0; !atomic_compare_exchange_strong(&cancellations, &none, 1); none = 0)
        sleep_us(POLL_US);
    own_clSetUserEventStatus(job->done, status);
    cancellations--;
}

/* The user event ends well even after a failure, since drivers hang or crash on one that does not.
 * The hooks give the program its error instead. Only its own cancellation is passed on. */
static void run(struct job *job)
{
    own_clWaitForEvents(1, &job->turn);
    cl_int status = final_status(job->turn);
    while (!claim_memory(job))
        sleep_us(POLL_US);
    busy_threads++;
    pause_for_exit();
    if (status && !ring->has_cancelled) {
        count(INTERN(bad_event, .kernel = job->history->record, .status = status));
        fail_context(job->context);
        status = CL_SUCCESS;
    }
    if (!status && !has_failed(job->context)) {
        job->shown->has_begun = true;
        if (!(job->shadow ? run_slices(job) : check_whole_launch(job))) {
            count(INTERN(guarded, .kernel = job->history->record, .event = GUARD_EVENT_FAILED,
                         .refusal = job->refusal));
            fail_context(job->context);
        }
    }
    yield_memory(job);
    /* The program's next allocation may need the room. But the last release of an object may wait
     * for commands that our user event holds up, so that comes later, in `free_job`. */
    release_shared_memory(job);
    job->shown->has_ended = true;
    job->history->jobs_pending--;
    if (status)
        pass_on_cancellation(job, status);
    else
        own_clSetUserEventStatus(job->done, CL_COMPLETE);
}

static void *work(void *argument)
{
    struct lane *lane = argument;
    for (struct job *job = lane->jobs, *next; job; job = next) {
        run(job);
        open_jobs--;
        lock(&lanes_lock);
        lane->jobs = next = job->next;
        unlock(&lanes_lock);
        free_job(job);
        busy_threads--;
    }
    return NULL;
}

bool has_open_jobs(void)
{
    return open_jobs;
}

void submit(struct job *job)
{
    if (!atomic_exchange(&has_exit_handler, true)) {
        atexit(stop_working);
        on_fork_in_child(forget_parent);
    }
    struct lane *lane = job->lane;
    job->history->jobs_pending++;
    open_jobs++;
    NOTE(job, TAKEN_OVER);
    lock(&lanes_lock);
    bool is_idle = !lane->jobs;
    *(is_idle ? &lane->jobs : &lane->newest->next) = job;
    lane->newest = job;
    unlock(&lanes_lock);
    if (is_idle && !start_thread(work, lane))
        work(lane);
}
