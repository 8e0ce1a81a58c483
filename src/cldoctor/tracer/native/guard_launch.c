/* Decides what becomes of a launch, and takes it over unless it is known to be short. */
#include "guard.h"
#include "user_events.h"

#include <stdlib.h>

enum {
    LEARN_WAIT_MS = 200,
    MAX_WAITS_IN_VAIN = 5,
    GROUPS_PER_UNIT = 32,
    USUAL_GROUP = 256,
    WAVE = 64
};

/* For a program that leaves the choice to the driver. Small groups allow fine slices. */
static void choose_group(struct job *job, size_t most, const size_t most_each[3])
{
    size_t room = volume(job->shape.size) / job->compute_units / GROUPS_PER_UNIT;
    size_t least = job->is_gpu ? WAVE : 1;
    room = room < least ? least : room > USUAL_GROUP ? USUAL_GROUP : room;
    room = room < most ? room : most;
    for (int d = 0; d < 3; d++) {
        job->group[d] = (room < most_each[d] ? room : most_each[d]) ?: 1;
        while (job->shape.size[d] % job->group[d])
            job->group[d]--;
        room /= job->group[d];
    }
}

/* False where the driver may refuse the launch, which it must then do at once and by itself. */
static bool settle_group(struct job *job, const size_t *given)
{
    size_t most = 0, required[3] = {0}, most_each[16] = {1, 1, 1};
    cl_ulong local_bytes = 0, most_local_bytes = 0;
    own_clGetKernelWorkGroupInfo(job->shadow, job->device, CL_KERNEL_WORK_GROUP_SIZE, INTO(most));
    own_clGetKernelWorkGroupInfo(job->shadow, job->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                 INTO(required));
    own_clGetKernelWorkGroupInfo(job->shadow, job->device, CL_KERNEL_LOCAL_MEM_SIZE,
                                 INTO(local_bytes));
    own_clGetDeviceInfo(job->device, CL_DEVICE_LOCAL_MEM_SIZE, INTO(most_local_bytes));
    own_clGetDeviceInfo(job->device, CL_DEVICE_MAX_WORK_ITEM_SIZES, INTO(most_each));
    if (!given && !required[0])
        choose_group(job, most, most_each);
    for (cl_uint d = 0; d < 3; d++) {
        if (given || required[0])
            job->group[d] = d >= job->dimensions ? 1 : given ? given[d] : required[d];
        if (!job->group[d] || job->group[d] > most_each[d] || job->shape.size[d] % job->group[d] ||
            (required[0] && job->group[d] != required[d]))
            return false;
    }
    return local_bytes <= most_local_bytes &&
           (volume(job->group) <= most || (job->has_dry_run && !dry_run(job)));
}

/* NVIDIA's driver accepts larger groups than it says, so only a launch tells whether one is valid.
 * All other launches are spared the branch that this puts in front of the kernel. */
static bool needs_dry_run(const struct job *job, cl_kernel kernel, const size_t *given)
{
    size_t most = 0, group[3] = {0};
    if (!job->is_nvidia)
        return false;
    own_clGetKernelWorkGroupInfo(kernel, job->device, CL_KERNEL_WORK_GROUP_SIZE, INTO(most));
    own_clGetKernelWorkGroupInfo(kernel, job->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                 INTO(group));
    for (cl_uint d = 0; given && d < 3; d++)
        group[d] = d < job->dimensions ? given[d] : 1;
    return volume(group) > most;
}

static void prepare_shadow(struct job *job, struct kernel *kernel, const size_t *group)
{
    struct plan plan = plan_of(job->history);
    if (plan.kind == PLAN_UNKNOWN) {
        plan = ask_for_plan(job);
        keep_plan(job->history, &plan);
    }
    if (plan.kind == PLAN_UNKNOWN)
        NOTE(job, IN_CALLBACK);
    if (plan.kind == PLAN_UNKNOWN || plan.kind == PLAN_UNPROVEN)
        return;
    job->can_be_cut = plan.kind == PLAN_SLICES;
    job->has_dry_run = needs_dry_run(job, kernel->object.handle, group);
    if (!(job->shadow = create_shadow(job, &plan, kernel->program))) {
        NOTE(job, NOT_BUILT);
        return;
    }
    /* A dry run comes before the launch's turn, so it must not touch the program's buffers. */
    if (kernel->has_exec_info || !keep_arguments(job, kernel, &plan) ||
        !set_arguments(job, kernel, &plan, &job->lane->counters) || !settle_group(job, group) ||
        !set_arguments(job, kernel, &plan, NULL)) {
        NOTE(job, UNFIT);
        release_arguments(job);
        own_clReleaseKernel(job->shadow);
        job->shadow = NULL;
    }
}

/* Enqueues a command that only waits. In an out-of-order queue a marker will not do, since it may
 * wait for every earlier command, and OpenCL 1.1 has none with a wait list. */
static cl_int mark(const struct job *job, const struct queue *queue, cl_uint count,
                   const cl_event *awaited, cl_event *event)
{
    static const uint32_t zero;
    cl_command_queue handle = queue->object.handle;
    cl_int status = CL_INVALID_OPERATION;
    if (!(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        status = own_clEnqueueMarkerWithWaitList(handle, count, awaited, event);
    if (status != CL_INVALID_OPERATION)
        return status;
    return own_clEnqueueWriteBuffer(handle, job->lane->spare, CL_FALSE, 0, sizeof zero, &zero,
                                    count, awaited, event);
}

/* Gives the status for the program. The job is under way if that is success. */
static cl_int take_over(struct call *call, struct job *job, const struct queue *queue,
                        launch_arguments launch)
{
    cl_int status = CL_SUCCESS;
    cl_event shown = NULL;
    if (job->shadow)
        status =
            mark(job, queue, launch.num_events_in_wait_list, launch.event_wait_list, &job->turn);
    if (!status)
        job->done = own_clCreateUserEvent(job->context, &status);
    if (status || (status = mark(job, queue, 1, &job->done, &shown)))
        return status;
    if (!(job->shown = (struct event *)add_object(EVENT, shown, NULL))) {
        own_clSetUserEventStatus(job->done, CL_COMPLETE);
        own_clReleaseEvent(shown);
        return CL_OUT_OF_HOST_MEMORY;
    }
    job->shown->type =
        call->function == CALL_clEnqueueTask ? CL_COMMAND_TASK : CL_COMMAND_NDRANGE_KERNEL;
    if (launch.event)
        own_clRetainEvent(*launch.event = shown);
    call->is_taken_over = true;
    submit(job);
    return CL_SUCCESS;
}

/* A program may enqueue thousands of launches before the first has run. They can pass straight
 * through only once one has been timed, so that is worth a short and bounded wait. */
static void wait_to_learn(struct history *history)
{
    uint64_t wait_ns = 2 * slice_ns > LEARN_WAIT_MS * MS ? 2 * slice_ns : LEARN_WAIT_MS * MS;
    uint64_t until_ns = now_ns() + wait_ns;
    while (history->jobs_pending && !history->has_run_long &&
           history->waits_in_vain < MAX_WAITS_IN_VAIN) {
        if (now_ns() > until_ns) {
            history->waits_in_vain++;
            return;
        }
        sleep_us(100);
    }
}

static struct job *new_job(const struct queue *queue, const struct kernel *kernel)
{
    struct job *job = calloc(1, sizeof *job + kernel->argument_count * sizeof *job->memory);
    if (!job || !(job->lane = join_lane(queue))) {
        free(job);
        return NULL;
    }
    job->context = queue->context;
    job->device = queue->device->object.handle;
    job->is_gpu = !(ring->records[queue->device->record].device.type & CL_DEVICE_TYPE_CPU);
    job->is_nvidia = ring->records[queue->device->record].device.vendor_id == NVIDIA;
    own_clGetDeviceInfo(job->device, CL_DEVICE_MAX_COMPUTE_UNITS, INTO(job->compute_units));
    job->compute_units = job->compute_units ?: 1;
    return job;
}

static bool is_valid(launch_arguments launch, struct shape *shape)
{
    if (!launch.global_work_size || launch.work_dim < 1 || launch.work_dim > 3)
        return false;
    for (cl_uint d = 0; d < launch.work_dim; d++) {
        shape->size[d] = launch.global_work_size[d];
        shape->offset[d] = launch.global_work_offset ? launch.global_work_offset[d] : 0;
        if (shape->offset[d] + shape->size[d] <= shape->offset[d]) /* it is empty, or overflows */
            return false;
    }
    return true;
}

static cl_int start_job(struct call *call, struct job *job, struct queue *queue,
                        launch_arguments launch)
{
    if (!job->shadow) {
        *event_argument(call) = &job->turn;
        pass_on(call, queue);
        *event_argument(call) = launch.event;
        if (call->status)
            return call->status;
    }
    job->enqueued_ns = now_ns();
    close_queue(queue);
    cl_int status = take_over(call, job, queue, launch);
    open_queue(queue);
    own_clFlush(launch.command_queue);
    return status;
}

bool take_launch(struct call *call, struct queue *queue)
{
    launch_arguments launch = launch_of(call);
    struct kernel *kernel = find_kernel(launch.kernel);
    struct shape shape = {.size = {1, 1, 1}};
    struct context *context = find_context(queue->context);
    if (!context || !queue->device || !kernel || !kernel->program ||
        kernel->program->context != queue->context || !is_valid(launch, &shape))
        return false;
    struct history *history = launch_history(kernel_record(kernel, queue->device));
    struct sample sample = history ? describe_launch(history, kernel, &shape) : (struct sample){0};
    if (!history || (!slices_everything && expected_ns(history, &sample) < slice_ns)) {
        context->has_passed_launches = true;
        return false;
    }
    struct job *job = new_job(queue, kernel);
    if (!job) {
        call->status = CL_OUT_OF_RESOURCES;
        return true;
    }
    job->history = history;
    job->shape = shape;
    job->dimensions = launch.work_dim;
    uint64_t began_ns = now_ns();
    prepare_shadow(job, kernel, launch.local_work_size);
    add_duration(NOTE(job, PREPARED), now_ns() - began_ns);
    job->sample = describe_launch(history, kernel, &shape); /* its types are known by now */
    if ((call->status = start_job(call, job, queue, launch)))
        free_job(job);
    else if (!slices_everything && !is_in_callback() && !is_held_up(launch.command_queue))
        wait_to_learn(history);
    return true;
}
