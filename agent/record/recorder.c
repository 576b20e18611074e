#include "agent/record/recorder.h"

#include "agent/config.h"
#include "agent/message.h"
#include "agent/record/memory.h"
#include "agent/record/pausing.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Wiped in a forked child, which so starts afresh with an open lock. */
static struct process {
    pthread_mutex_t lock;
    struct pt_recorder *_Atomic recorder;
    atomic_bool settled; /* opening was tried */
    struct pt_birth birth;
} * process;

/* What a child inherits. */
static struct pt_recorder *inherited_recorder;
static uint32_t last_generation;
static pthread_key_t thread_end_key;

static struct pt_cursor no_cursor;
PT_THREAD_LOCAL struct pt_cursor *pt_cursor = &no_cursor;

static PT_THREAD_LOCAL struct {
    struct pt_lane *lane; /* after a fork, still the parent's */
    pid_t pid_before_fork;
    bool expects_exec;
    bool inherited;
} self;

static void drop_inherited_recorder(void)
{
    if (inherited_recorder) {
        pt_output_abandon(&inherited_recorder->output);
        pt_file_close(&inherited_recorder->memory_file);
    }
    inherited_recorder = NULL;
}

static struct pt_recorder *open_recorder(void)
{
    drop_inherited_recorder();
    if (!process->birth.ns) /* forked without the handlers */
        process->birth = (struct pt_birth){pt_clock_ns(), getppid(), true};
    if (process->birth.forked && !pt_config.settings.children)
        return NULL;

    struct pt_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        pt_message("out of memory; running untraced");
    if (!recorder || !pt_output_open(&recorder->output, &process->birth)) {
        free(recorder);
        return NULL;
    }
    recorder->generation = ++last_generation << PT_GENERATION_SHIFT;
    recorder->pid = getpid();
    inherited_recorder = recorder;
    return recorder;
}

struct pt_recorder *pt_recorder_get(void)
{
    if (PT_UNLIKELY(!atomic_load(&process->settled))) {
        struct pt_section section;
        bool entered = pt_section_enter(&section);
        pthread_mutex_lock(&process->lock);
        if (!atomic_load(&process->settled))
            atomic_store(&process->recorder, open_recorder());
        atomic_store(&process->settled, true);
        pthread_mutex_unlock(&process->lock);
        if (entered)
            pt_section_leave(&section);
    }
    return atomic_load(&process->recorder);
}

struct pt_lane *pt_recorder_lane(void)
{
    return pt_cursor->generation ? self.lane : NULL;
}

/* With the recorder's lock held. */
static void set_name(struct pt_recorder *recorder, struct pt_lane *lane, struct pt_text name)
{
    name.size = name.size < sizeof lane->name ? name.size : sizeof lane->name;
    if (name.size == lane->name_size && !memcmp(lane->name, name.bytes, name.size))
        return;
    memcpy(lane->name, name.bytes, name.size);
    lane->name_size = name.size;
    pt_output_add_entry(&recorder->output,
                        &(struct pt_entry){PT_ENTRY_THREAD_NAME, {lane->thread}, {name}});
}

static struct pt_lane *take_lane(struct pt_recorder *recorder)
{
    struct pt_lane *lane = recorder->free_lanes;
    if (atomic_load(&recorder->output.stopped))
        return NULL;
    if (lane) {
        recorder->free_lanes = lane->next_free;
    } else if ((lane = pt_lane_new(&recorder->output))) {
        lane->next = recorder->lanes;
        recorder->lanes = lane;
    }
    return lane;
}

struct pt_lane *pt_recorder_attach(struct pt_recorder *recorder)
{
    const struct pt_lane *parents = self.lane;
    pthread_mutex_lock(&recorder->lock);
    struct pt_lane *lane = take_lane(recorder);
    if (lane) {
        lane->owner = pthread_self();
        lane->thread = ++recorder->thread_count;
        lane->name_size = 0;
        pt_lane_begin(lane, lane->thread, recorder->generation);
        if (parents)
            set_name(recorder, lane, (struct pt_text){parents->name, parents->name_size});
    }
    pthread_mutex_unlock(&recorder->lock);
    if (!lane)
        return NULL;
    self.inherited = parents;
    self.lane = lane;
    pt_cursor = lane->cursor;
    pthread_setspecific(thread_end_key, recorder);
    return lane;
}

bool pt_recorder_take_inherited(void)
{
    struct pt_lane *lane = pt_recorder_lane();
    bool inherited = self.inherited;
    self.inherited = false;
    return (lane && pt_pausing_take_frames(lane)) || inherited;
}

static void on_thread_end(void *value)
{
    struct pt_recorder *recorder = value;
    struct pt_lane *lane = pt_recorder_lane();
    struct pt_section section;
    if (!lane || !pt_section_enter(&section))
        return;
    pt_cursor = &no_cursor;
    self.lane = NULL;
    bool reusable = pt_lane_seal(lane);
    pthread_mutex_lock(&recorder->lock);
    lane->thread = 0;
    if (reusable) {
        lane->next_free = recorder->free_lanes;
        recorder->free_lanes = lane;
    }
    pthread_mutex_unlock(&recorder->lock);
    pt_section_leave(&section);
}

void pt_recorder_name_thread(struct pt_recorder *recorder, pthread_t thread, struct pt_text name)
{
    pthread_mutex_lock(&recorder->lock);
    struct pt_lane *lane = pthread_equal(thread, pthread_self()) ? pt_recorder_lane() : NULL;
    for (struct pt_lane *other = recorder->lanes; other && !lane; other = other->next)
        if (other->thread && pthread_equal(other->owner, thread))
            lane = other;
    if (lane)
        set_name(recorder, lane, name);
    pthread_mutex_unlock(&recorder->lock);
}

void pt_recorder_expect_exec(bool expected)
{
    self.expects_exec = expected;
}

static void before_fork(void)
{
    self.pid_before_fork = getpid();
}

static void in_forked_child(void)
{
    int saved_errno = errno;
    /* The kernel has done these two already, unless it is old. */
    memset(process, 0, sizeof *process);
    pt_cursor = &no_cursor;

    process->birth = (struct pt_birth){pt_clock_ns(), self.pid_before_fork, true};
    /* A fork from a signal handler may have interrupted the recorder. */
    if (!pt_section_is_entered()) {
        drop_inherited_recorder();
        /* A server's worker drops its privileges at once, and could create no file afterwards. */
        if (!self.expects_exec && geteuid() == 0)
            pt_recorder_get();
    }
    errno = saved_errno;
}

bool pt_recorder_init(void)
{
    process = pt_memory_map_wiped_on_fork(sizeof *process);
    if (!process || pthread_key_create(&thread_end_key, on_thread_end) ||
        pthread_atfork(before_fork, NULL, in_forked_child)) {
        pt_message("out of memory; running untraced");
        return false;
    }
    process->birth = (struct pt_birth){pt_clock_ns(), getppid(), false};
    return true;
}

void pt_recorder_finish(void)
{
    struct pt_recorder *recorder = process ? atomic_load(&process->recorder) : NULL;
    struct pt_section section;
    /* A vfork child shares our memory. A thread inside the recorder holds its locks. Either way
     * the live file has it all. */
    if (!recorder || recorder->pid != getpid() || !pt_section_enter(&section))
        return;
    pthread_mutex_lock(&recorder->lock);
    if (!recorder->output.closed) {
        bool slots_are_empty = true;
        for (struct pt_lane *lane = recorder->lanes; lane; lane = lane->next)
            slots_are_empty &= pt_lane_finish(lane);
        pt_output_close(&recorder->output, slots_are_empty);
    }
    pthread_mutex_unlock(&recorder->lock);
    pt_section_leave(&section);
}
