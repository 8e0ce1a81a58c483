/* Gives a shadow the arguments that the program gave its own kernel. */
#include "guard.h"

static bool has_bit(uint64_t mask, cl_uint index)
{
    return index < 64 && mask >> index & 1;
}

static bool is_memory(const struct plan *plan, const struct argument *given, cl_uint index)
{
    return given->kind == ARGUMENT_MEMORY && (index >= 64 || has_bit(plan->objects, index));
}

static bool keep_memory(struct job *job, const struct argument *given, bool is_written)
{
    struct memory *memory = live_memory(given);
    if (!memory || memory->type == CL_MEM_OBJECT_PIPE ||
        own_clRetainMemObject(memory->object.handle))
        return false;
    if (memory->is_svm || (memory->has_levels && is_written))
        job->can_be_redone = false;
    job->memory[job->memory_count++] =
        (struct used_memory){memory->object.handle, NULL, memory, extent_of(memory), is_written};
    return true;
}

bool keep_arguments(struct job *job, const struct kernel *kernel, const struct plan *plan)
{
    job->can_be_redone = !plan->holds_pointers;
    for (cl_uint i = 0; i < kernel->argument_count; i++) {
        const struct argument *given = &kernel->arguments[i];
        bool is_written = !has_bit(plan->read_only, i);
        if (given->kind == ARGUMENT_UNSET)
            return false;
        void *handle = given->kind != ARGUMENT_LOCAL && given->size == sizeof handle
                           ? *(void **)given->value
                           : NULL;
        if (is_memory(plan, given, i)) {
            if (!keep_memory(job, given, is_written))
                return false;
        } else if (has_bit(plan->samplers, i)) {
            if (own_clRetainSampler(handle))
                return false;
            job->samplers[job->sampler_count++] = handle;
        } else if (given->kind == ARGUMENT_SVM ||
                   (has_bit(plan->objects, i) && handle && is_written)) {
            /* No copy can be made of what an extension made, or of shared virtual memory, where
             * even a constant may point to something that is written. */
            job->can_be_redone = false;
        }
    }
    return true;
}

void release_shared_memory(struct job *job)
{
    release_copies(job);
    for (cl_uint i = job->memory_count; i--;)
        if (job->memory[i].entry->object.references > 0) {
            own_clReleaseMemObject(job->memory[i].handle);
            job->memory[i] = job->memory[--job->memory_count];
        }
}

void release_arguments(struct job *job)
{
    release_copies(job);
    while (job->memory_count)
        own_clReleaseMemObject(job->memory[--job->memory_count].handle);
    while (job->sampler_count)
        own_clReleaseSampler(job->samplers[--job->sampler_count]);
}

bool set_arguments(struct job *job, const struct kernel *kernel, const struct plan *plan,
                   const cl_mem *stand_in)
{
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i < kernel->argument_count && !status; i++) {
        const struct argument *given = &kernel->arguments[i];
        const void *value = given->kind == ARGUMENT_LOCAL ? NULL : given->value;
        if (stand_in && is_memory(plan, given, i) && given->memory->type == CL_MEM_OBJECT_BUFFER)
            value = stand_in;
        if (given->kind == ARGUMENT_SVM)
            status = own_clSetKernelArgSVMPointer(job->shadow, i + ADDED_ARGUMENTS,
                                                  *(void **)given->value);
        else
            status = own_clSetKernelArg(job->shadow, i + ADDED_ARGUMENTS, given->size, value);
    }
    return !status;
}
