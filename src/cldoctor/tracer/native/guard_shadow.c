/* The program never sees the shadow, so its argument counts and binaries stay its own. */
#include "guard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLAN_WAIT_S = 300, MAX_PROBE_ROUNDS = 32 };

struct shadow {
    struct shadow *next;
    cl_device_id device;
    uint32_t files;
    struct shape baked;
    bool has_dry_run;
    cl_program program; /* NULL if it did not build */
};

static mutex shadows_lock = MUTEX_INITIALIZER;

static cl_kernel create_kernel(cl_program program, const char *name)
{
    return program ? own_clCreateKernel(program, name, NULL) : NULL;
}

/* Builds the files that the supervisor wrote under this number. */
static cl_program build(const struct job *job, uint32_t files, const char *prefix)
{
    char path[MAX_PATH_BYTES];
    char *source = read_file(scratch_path(path, "shadow", files), &(size_t){0});
    char *options = read_file(scratch_path(path, "options", files), &(size_t){0});
    cl_program program = NULL;
    if (source && options)
        program = own_clCreateProgramWithSource(job->context, 2, (const char *[]){prefix, source},
                                                NULL, NULL);
    if (program && own_clBuildProgram(program, 1, &job->device, options, NULL, NULL)) {
        own_clReleaseProgram(program);
        program = NULL;
    }
    free(source);
    free(options);
    return program;
}

/* Runs a kernel that reports the compiler's own macros. `answers` stays zero if that fails. */
static void probe(const struct job *job, uint32_t files, int64_t *answers, size_t size)
{
    cl_program program = build(job, files, "\n");
    cl_kernel kernel = create_kernel(program, "cldoctor_macros");
    cl_mem buffer = own_clCreateBuffer(job->context, CL_MEM_COPY_HOST_PTR, size, answers, NULL);
    cl_command_queue queue = own_clCreateCommandQueue(job->context, job->device, 0, NULL);
    const size_t one = 1;
    if (kernel && buffer && queue && !own_clSetKernelArg(kernel, 0, sizeof buffer, &buffer) &&
        !own_clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL))
        own_clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, answers, 0, NULL, NULL);
    if (queue)
        own_clReleaseCommandQueue(queue);
    if (buffer)
        own_clReleaseMemObject(buffer);
    if (kernel)
        own_clReleaseKernel(kernel);
    if (program)
        own_clReleaseProgram(program);
}

/* The question is the kernel's record, and then the results of the last probe, if there was one.
 * commands/guard/planning.py describes the answers. */
struct plan ask_for_plan(const struct job *job)
{
    struct plan plan = {.kind = PLAN_UNPROVEN};
    size_t count = 0;
    for (int round = 0; round < MAX_PROBE_ROUNDS; round++) {
        int64_t *question = calloc(count + 1, sizeof *question);
        if (!question)
            break;
        question[0] = job->history->record;
        if (count)
            probe(job, plan.files, question + 1, count * sizeof *question);
        char *answer = ask_supervisor(&guard_stage, "plan", question,
                                      (count + 1) * sizeof *question, &(size_t){0}, PLAN_WAIT_S);
        free(question);
        unsigned wanted = 0, can_be_cut, is_baked, holds_pointers;
#define MASK " %" SCNx64
        if (answer && sscanf(answer, "shadow %" SCNu32 " %u %u %u" MASK MASK MASK MASK " %1023s",
                             &plan.files, &can_be_cut, &is_baked, &holds_pointers, &plan.objects,
                             &plan.read_only, &plan.samplers, &plan.reals, plan.entry) == 9) {
            plan.kind = can_be_cut ? PLAN_SLICES : PLAN_ONE_SLICE;
            plan.is_baked = is_baked;
            plan.holds_pointers = holds_pointers;
        } else if (answer) {
            sscanf(answer, "probe %" SCNu32 " %u", &plan.files, &wanted);
        }
        free(answer);
        if (!(count = wanted))
            break;
        if (is_in_callback()) /* a probe would wait for the device */
            return (struct plan){.kind = PLAN_UNKNOWN};
    }
    return plan;
}

/* Tells whether the files that the source includes are still those of the program's own build. */
static bool has_same_headers(const struct job *job, const struct program *program)
{
    int64_t question[] = {job->history->record, program->built_ns,
                          store_text(working_directory((char[MAX_PATH_BYTES]){0}))};
    char *answer = ask_supervisor(&guard_stage, "headers", question, sizeof question, &(size_t){0},
                                  PLAN_WAIT_S);
    bool is_same = answer && !strcmp(answer, "same");
    free(answer);
    return is_same;
}

static bool is_same(const struct shadow *one, const struct shadow *other)
{
    return one->device == other->device && one->files == other->files &&
           one->has_dry_run == other->has_dry_run &&
           !memcmp(&one->baked, &other->baked, sizeof one->baked);
}

cl_kernel create_shadow(const struct job *job, const struct plan *plan, struct program *program)
{
    struct shadow wanted = {
        .device = job->device, .files = plan->files, .has_dry_run = job->has_dry_run};
    struct shadow **list = (struct shadow **)&program->object.attached[guard_stage.index];
    if (plan->is_baked)
        wanted.baked = job->shape;
    lock(&shadows_lock);
    struct shadow *shadow = *list;
    while (shadow && !is_same(shadow, &wanted))
        shadow = shadow->next;
    unlock(&shadows_lock);
    if (!shadow && (shadow = malloc(sizeof *shadow))) {
        char prefix[320];
        const uint64_t *offset = (uint64_t *)wanted.baked.offset,
                       *size = (uint64_t *)wanted.baked.size;
#define THREE "{%" PRIu64 "UL, %" PRIu64 "UL, %" PRIu64 "UL}"
        snprintf(prefix, sizeof prefix,
                 "#define CLDOCTOR_SHAPE {" THREE ", " THREE "}\n"
                 "#define CLDOCTOR_IS_BAKED %d\n#define CLDOCTOR_HAS_DRY_RUN %d\n",
                 offset[0], offset[1], offset[2], size[0], size[1], size[2], plan->is_baked,
                 job->has_dry_run);
        *shadow = wanted;
        if (has_same_headers(job, program))
            shadow->program = build(job, plan->files, prefix);
        lock(&shadows_lock);
        shadow->next = *list;
        *list = shadow;
        unlock(&shadows_lock);
    }
    return shadow ? create_kernel(shadow->program, plan->entry) : NULL;
}

void release_shadows(struct object *program)
{
    for (struct shadow *shadow = program->attached[guard_stage.index], *next; shadow;
         shadow = next) {
        next = shadow->next;
        if (shadow->program)
            own_clReleaseProgram(shadow->program);
        free(shadow);
    }
}
