#include "agent/record/recorder.h"

#include "agent/os/mappings.h"
#include "agent/os/message.h"
#include "agent/record/counters.h"
#include "agent/record/pausing.h"
#include "agent/session/config.h"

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
static atomic_bool was_stopped;

static struct pt_cursor no_cursor;
PT_THREAD_LOCAL struct pt_cursor *pt_cursor = &no_cursor;

static PT_THREAD_LOCAL struct {
    struct pt_thread_buffer *lane; /* after a fork, still the parent's */
    pid_t pid_before_fork;
    bool expects_exec;
} self;

static void drop_inherited_recorder(void)
{
    if (inherited_recorder) {
        pt_output_abandon(&inherited_recorder->output);
        pt_guarded_file_close(&inherited_recorder->memory_file);
    }
    inherited_recorder = NULL;
}

static struct pt_birth born_now(pid_t parent, bool forked)
{
    uint64_t ns = pt_clock_ns();
    return (struct pt_birth){ns, pt_clock_to_unix(ns), parent, forked};
}

static bool begin_recording(struct pt_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool opened = pt_output_open(&recorder->output, &process->birth);
    if (opened) {
        last_generation = last_generation % (UINT32_MAX >> PT_GENERATION_SHIFT) + 1;
        recorder->generation = last_generation << PT_GENERATION_SHIFT;
        recorder->pid = getpid();
        recorder->birth = process->birth;
        recorder->thread_count = 0;
    }
    pthread_mutex_unlock(&recorder->lock);
    return opened;
}

static struct pt_recorder *open_recorder(void)
{
    drop_inherited_recorder();
    if (!process->birth.ns) /* forked without the handlers */
        process->birth = born_now(getppid(), true);
    if (was_stopped || (process->birth.forked && !pt_config.settings.children))
        return NULL;

    struct pt_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        pt_message("out of memory" PT_UNTRACED);
    if (!recorder || !begin_recording(recorder)) {
        free(recorder);
        return NULL;
    }
    inherited_recorder = recorder;
    return recorder;
}

struct pt_recorder *pt_recorder_get(void)
{
    if (PT_UNLIKELY(!atomic_load(&process->settled))) {
        struct pt_critical_section section;
        bool entered = pt_critical_section_enter(&section);
        pthread_mutex_lock(&process->lock);
        if (!atomic_load(&process->settled))
            atomic_store(&process->recorder, open_recorder());
        atomic_store(&process->settled, true);
        pthread_mutex_unlock(&process->lock);
        if (entered)
            pt_critical_section_leave(&section);
    }
    return atomic_load(&process->recorder);
}

struct pt_thread_buffer *pt_recorder_own_buffer(void)
{
    return pt_cursor->generation ? self.lane : NULL;
}

/* With the recorder's lock held. */
static void set_name(struct pt_recorder *recorder, struct pt_thread_buffer *lane,
                     struct pt_text name)
{
    name.size = name.size < sizeof lane->name ? name.size : sizeof lane->name;
    if (name.size == lane->name_size && !memcmp(lane->name, name.bytes, name.size))
        return;
    memcpy(lane->name, name.bytes, name.size);
    lane->name_size = name.size;
    pt_output_add_entry(&recorder->output,
                        &(struct pt_entry){PT_ENTRY_THREAD_NAME, {lane->thread}, {name}});
}

/* A lane of an earlier recording stays its thread's, which alone knows that it is done with it. */
static bool has_own_lane(const struct pt_recorder *recorder)
{
    return self.lane && self.lane->output == &recorder->output;
}

static void free_lane(struct pt_recorder *recorder, struct pt_thread_buffer *lane)
{
    lane->next_free = recorder->free_lanes;
    recorder->free_lanes = lane;
}

static struct pt_thread_buffer *take_lane(struct pt_recorder *recorder)
{
    struct pt_thread_buffer *lane = recorder->free_lanes;
    if (has_own_lane(recorder))
        return self.lane;
    if (lane) {
        recorder->free_lanes = lane->next_free;
    } else if ((lane = pt_thread_buffer_new(&recorder->output))) {
        lane->next = recorder->lanes;
        recorder->lanes = lane;
    }
    return lane;
}

struct pt_thread_buffer *pt_recorder_attach(struct pt_recorder *recorder)
{
    const struct pt_thread_buffer *earlier = self.lane;
    pthread_mutex_lock(&recorder->lock);
    struct pt_thread_buffer *lane =
        atomic_load(&recorder->output.stopped) ? NULL : take_lane(recorder);
    bool begun =
        lane && pt_thread_buffer_begin(lane, recorder->thread_count + 1, recorder->generation);
    if (begun) {
        lane->owner = pthread_self();
        lane->thread = ++recorder->thread_count;
        lane->awaits_frames = earlier || pt_config.starts_late;
        lane->name_size = 0;
        if (earlier && earlier != lane)
            set_name(recorder, lane, (struct pt_text){earlier->name, earlier->name_size});
    }
    pthread_mutex_unlock(&recorder->lock);
    if (!begun)
        return NULL;
    self.lane = lane;
    pt_cursor = lane->cursor;
    pthread_setspecific(thread_end_key, recorder);
    return lane;
}

bool pt_recorder_take_inherited(void)
{
    struct pt_thread_buffer *lane = pt_recorder_own_buffer();
    return lane && pt_pausing_take_frames(lane);
}

static void on_thread_end(void *value)
{
    struct pt_recorder *recorder = value;
    struct pt_thread_buffer *lane = self.lane;
    struct pt_critical_section section;
    if (recorder != atomic_load(&process->recorder) || !lane ||
        !pt_critical_section_enter(&section))
        return;
    pt_cursor = &no_cursor;
    self.lane = NULL;
    bool reusable = pt_thread_buffer_seal(lane);
    pthread_mutex_lock(&recorder->lock);
    lane->thread = 0;
    lane->has_ended = !reusable && !lane->retired;
    if (lane->retired)
        pt_thread_buffer_drop_slot(lane);
    if (!lane->has_ended)
        free_lane(recorder, lane);
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
}

void pt_recorder_name_thread(struct pt_recorder *recorder, pthread_t thread, struct pt_text name)
{
    pthread_mutex_lock(&recorder->lock);
    struct pt_thread_buffer *lane =
        pthread_equal(thread, pthread_self()) ? pt_recorder_own_buffer() : NULL;
    for (struct pt_thread_buffer *other = recorder->lanes; other && !lane; other = other->next)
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

bool pt_recorder_expects_exec(void)
{
    return self.expects_exec;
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

    process->birth = born_now(self.pid_before_fork, true);
    /* A fork from a signal handler may have interrupted the recorder. */
    if (!pt_critical_section_is_entered()) {
        drop_inherited_recorder();
        /* A server's worker drops its privileges at once, and could create no file afterwards. */
        if (!self.expects_exec && geteuid() == 0)
            pt_recorder_get();
    }
    errno = saved_errno;
}

bool pt_recorder_init(void)
{
    if (process)
        return true;
    process = pt_mapping_new_wiped_on_fork(sizeof *process);
    if (!process || pthread_key_create(&thread_end_key, on_thread_end) ||
        pthread_atfork(before_fork, NULL, in_forked_child)) {
        pt_message("out of memory" PT_UNTRACED);
        process = NULL;
        return false;
    }
    process->birth = born_now(getppid(), false);
    return true;
}

void pt_recorder_finish(void)
{
    struct pt_recorder *recorder = process ? atomic_load(&process->recorder) : NULL;
    struct pt_critical_section section;
    /* A vfork child shares our memory. A thread inside the recorder holds its locks. Either way
     * the live file has it all. */
    if (!recorder || recorder->pid != getpid() || !pt_critical_section_enter(&section))
        return;
    pthread_mutex_lock(&recorder->lock);
    if (!recorder->output.closed) {
        bool slots_are_empty = true;
        pt_output_begin_closing(&recorder->output);
        for (struct pt_thread_buffer *lane = recorder->lanes; lane; lane = lane->next)
            slots_are_empty &= pt_thread_buffer_finish(lane);
        pt_output_close(&recorder->output, slots_are_empty);
    }
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
}

bool pt_recorder_start(void)
{
    struct pt_critical_section section;
    if (!pt_recorder_init() || !pt_critical_section_enter(&section))
        return false;
    pthread_mutex_lock(&process->lock);
    struct pt_recorder *recorder = atomic_load(&process->recorder);
    process->birth = born_now(getppid(), false);
    was_stopped = false;
    bool started = recorder ? begin_recording(recorder) : (recorder = open_recorder()) != NULL;
    was_stopped = !started;
    atomic_store(&process->recorder, recorder);
    atomic_store(&process->settled, true);
    pthread_mutex_unlock(&process->lock);
    pt_critical_section_leave(&section);
    return started;
}

static void retire_lanes(struct pt_recorder *recorder)
{
    for (struct pt_thread_buffer *lane = recorder->lanes; lane; lane = lane->next) {
        pt_thread_buffer_retire(lane);
        lane->thread = 0;
        if (lane->has_ended)
            free_lane(recorder, lane);
        lane->has_ended = false;
    }
    for (struct pt_thread_buffer *lane = recorder->free_lanes; lane; lane = lane->next_free)
        pt_thread_buffer_drop_slot(lane);
}

void pt_recorder_stop(void)
{
    struct pt_recorder *recorder = pt_recorder_get();
    struct pt_critical_section section;
    was_stopped = true;
    pt_recorder_finish();
    if (!recorder || !pt_critical_section_enter(&section))
        return;
    pthread_mutex_lock(&recorder->lock);
    retire_lanes(recorder);
    pt_symbol_table_forget(&recorder->symbols);
    pt_output_release(&recorder->output);
    pt_pausing_reset(recorder);
    pthread_mutex_unlock(&recorder->lock);
    pt_counters_release(recorder);
    pt_critical_section_leave(&section);
}
