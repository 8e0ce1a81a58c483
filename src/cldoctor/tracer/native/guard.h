/* The stage behind `cldoctor guard`. docs/guard.md describes the method.
 *
 * guard.c            the hooks, which show the program one ordinary launch
 * guard_launch.c     takes a launch over
 * guard_history.c    tells whether a launch is known to be short
 * guard_shadow.c     builds the rewritten copy of a program
 * guard_arguments.c  gives that copy the launch's arguments
 * guard_order.c      keeps the program's commands before or after a launch
 * guard_jobs.c       runs the launches that were taken over, each when its turn comes
 * guard_slices.c     cuts one launch into slices, and does those again that fail
 * guard_slice.c      runs one slice, and proves it
 * guard_pace.c       chooses the size of a slice
 * guard_backup.c     keeps the copy from which a failed slice is done again
 * guard_failure.c    notices a lost device, and remembers it
 */
#pragma once

#include "stage.h"

#define MS UINT64_C(1000000) /* in nanoseconds */

enum { ADDED_ARGUMENTS = 3, MAX_SAMPLES = 8, MAX_VALUES = 16, MAX_NAME_BYTES = 1024 };
enum {
    MAX_TRIES = 12,  /* with no progress in between */
    LONG_FACTOR = 4, /* this many times the aim for a slice is long enough for a watchdog */
};

extern struct stage guard_stage;
extern uint64_t slice_ns;      /* the aim for a slice */
extern bool slices_everything; /* however short it is */

struct shape {
    size_t offset[3], size[3];
};

/* What a launch's time may depend on, and how long it took. */
struct sample {
    double duration_ns, work_items, values[MAX_VALUES], reals[MAX_VALUES];
};

/* What the supervisor made of a kernel's source. */
struct plan {
    enum { PLAN_UNKNOWN, PLAN_UNPROVEN, PLAN_ONE_SLICE, PLAN_SLICES } kind;
    bool is_baked;       /* the shape must be compiled in */
    bool holds_pointers; /* in its arguments' data, to memory of which no copy can be made */
    uint32_t files;      /* the number of the files with the source and options */
    uint64_t objects;    /* a bit for each argument that is a buffer or an image */
    uint64_t read_only;  /* and for each of those that it cannot write to */
    uint64_t samplers;
    uint64_t reals; /* floats and doubles */
    char entry[MAX_NAME_BYTES];
};

/* Of one kernel on one device. It is never freed. */
struct history {
    uint32_t record;
    struct plan plan;
    _Atomic uint64_t reals; /* as in the plan */
    struct sample samples[MAX_SAMPLES];
    unsigned sample_count;
    uint64_t longest_passed_ns;
    _Atomic unsigned jobs_pending, waits_in_vain;
    _Atomic bool has_run_long;
};

/* A launch that has been taken over. It holds a reference to each handle but `context`. */
struct job {
    struct job *next, *next_running;
    struct lane *lane;
    struct history *history;
    struct sample sample;
    cl_context context;
    cl_device_id device;
    cl_kernel shadow; /* with its arguments set; NULL if the driver has the launch as it came */
    cl_event turn; /* complete when the slices may start, or when the driver's launch has ended */
    cl_event done;    /* a user event */
    struct event *shown;
    uint64_t enqueued_ns;
    cl_int refusal; /* of the latest slice, by the driver */
    cl_uint dimensions, compute_units;
    struct shape shape;
    size_t group[3];
    bool is_gpu, is_nvidia, can_be_cut, can_be_redone, has_dry_run;
    cl_uint sampler_count, memory_count;
    cl_sampler samplers[64];
    struct used_memory {
        cl_mem handle, copy;
        struct memory *entry;
        struct extent extent;
        bool is_written;
    } memory[];
};

/* Runs the jobs of one of the program's queues, in order, on a queue of its own. */
struct lane {
    struct lane *next;
    uint64_t serves; /* the serial of the program's queue */
    cl_command_queue queue;
    cl_mem counters, spare; /* a write to the spare can stand in for a marker */
    struct job *jobs, *newest; /* it has a thread for as long as it has jobs */
    int users;
};

struct box {
    size_t first[3], count[3]; /* in work-groups */
};

struct slice {
    cl_command_queue queue;
    cl_mem counters;
    struct box box;
    uint64_t load; /* the work-groups under way when it began, its own among them */
    cl_event event;
    uint32_t first_stamp;
    uint64_t began_ns;
    uint64_t shared_ns; /* of its time, with slices that have ended before it */
};

#define NOTE(job, what)                                                                            \
    count(INTERN(guarded, .kernel = (job)->history->record, .event = GUARD_EVENT_##what))

/* guard_launch.c. False if the launch is to go straight to the driver. */
bool take_launch(struct call *call, struct queue *queue);

/* guard_history.c */
struct history *launch_history(uint32_t record);
struct sample describe_launch(const struct history *history, const struct kernel *kernel,
                              const struct shape *shape);
/* The most that the launch should take, judging by earlier ones; infinite if there were none. */
double expected_ns(struct history *history, const struct sample *launch);
void remember(struct history *history, struct sample launch, uint64_t duration_ns);
/* The record of the kernel with the longest launch that went straight to this device. */
uint32_t longest_passed(const struct device *device);
struct plan plan_of(struct history *history);
void keep_plan(struct history *history, const struct plan *plan);

/* guard_shadow.c */
struct plan ask_for_plan(const struct job *job);
cl_kernel create_shadow(const struct job *job, const struct plan *plan, struct program *program);
void release_shadows(struct object *program);

/* guard_arguments.c */
/* Holds the objects among them, which the program may release before the launch has run. */
bool keep_arguments(struct job *job, const struct kernel *kernel, const struct plan *plan);
/* Lets go of the memory objects that the program still holds, and of the copies. */
void release_shared_memory(struct job *job);
void release_arguments(struct job *job);
/* With a `stand_in`, that takes the place of each buffer. */
bool set_arguments(struct job *job, const struct kernel *kernel, const struct plan *plan,
                   const cl_mem *stand_in);

/* guard_order.c */
/* Proceeds with a command once the queue is open. */
void pass_on(struct call *call, struct queue *queue);
/* As `pass_on`, for a blocking command or clFinish, and makes sure that it has really ended. */
void pass_on_and_wait(struct call *call, struct queue *queue);
/* Waits for the event by its status alone, since a driver's own wait can fail or end early. */
cl_int final_status(cl_event event);
void close_queue(struct queue *queue);
void open_queue(struct queue *queue);

/* guard_jobs.c */
struct lane *open_lane(const struct queue *queue);
void close_lane(struct lane *lane);
struct lane *join_lane(const struct queue *queue);
bool has_open_jobs(void);
void submit(struct job *job);
void free_job(struct job *job);
bool is_exiting(void);
void pause_for_exit(void);
void set_user_event_status(struct call *call);

/* guard_slices.c */
bool run_slices(struct job *job);

/* guard_slice.c */
enum { STAMP_COUNTERS = 1024, COUNTERS = STAMP_COUNTERS + 1 }; /* as in launch/proof.py */
uint32_t new_salt(void);
uint64_t volume(const size_t count[3]);
cl_int dry_run(struct job *job);
/* False if the driver refuses it. It must be ended either way. */
bool begin_slice(struct job *job, struct slice *slice);
/* Waits for it. Gives its time, or 0 unless it is proven to have run. */
uint64_t end_slice(struct job *job, struct slice *slice);
bool check_whole_launch(struct job *job);

/* guard_backup.c */
/* Copies all that the kernel can write to. False if that fails, as for want of room. */
bool back_up(struct job *job);
bool restore(struct job *job);
void release_copies(struct job *job);

/* guard_failure.c */
struct context *find_context(cl_context handle);
/* Every later command, wait and callback in the context then gives an error. */
void fail_context(cl_context handle);
bool has_failed(cl_context handle);
bool is_failed_event(cl_event event);
/* Writes a word and reads it back. A device that pretends reports success and does nothing. */
enum answer { ANSWERS, REFUSES, PRETENDS } ask_device(const struct lane *lane);
/* A launch that was taken for short may have been long, and cost the device. So this asks the
 * device after a wait, unless there has been no time for that since it was last asked. */
void check_passed_launches(struct queue *queue);
