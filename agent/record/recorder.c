#include "agent/record/recorder.h"

#include "agent/os/mappings.h"
#include "agent/os/message.h"
#include "agent/record/pause_state.h"
#include "agent/storage/directory.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* This lies in memory that is wiped on fork, so a child starts with no recorder and an unlocked
 * mutex. */
static struct process {
    pthread_mutex_t lock;
    struct pt_recorder *_Atomic recorder;
    atomic_bool open_was_tried;
    struct pt_birth birth;
} * process;

/* A forked child inherits these. */
static const struct pt_config *config;
static struct pt_recorder *inherited_recorder;
static uint32_t last_generation;
static pthread_key_t thread_end_key;
static atomic_bool was_stopped;

static const struct pt_recorder_listener no_listener;
static const struct pt_recorder_listener *_Atomic listener = &no_listener;

static struct pt_cursor no_cursor;
PT_THREAD_LOCAL struct pt_cursor *pt_cursor = &no_cursor;

static PT_THREAD_LOCAL struct {
    struct pt_thread_buffer *buffer; /* after a fork, still the parent's */
    pid_t pid_before_fork;
    bool expects_exec;
} self;

void pt_recorder_listen(const struct pt_recorder_listener *new_listener)
{
    atomic_store(&listener, new_listener ?: &no_listener);
}

const struct pt_recorder_listener *pt_recorder_listener(void)
{
    return atomic_load(&listener);
}

static void drop_inherited_state(void)
{
    if (inherited_recorder)
        pt_output_abandon(&inherited_recorder->output);
    inherited_recorder = NULL;
    void (*on_fork)(void) = pt_recorder_listener()->on_fork;
    if (on_fork)
        on_fork();
}

static struct pt_birth born_now(pid_t parent, bool forked)
{
    uint64_t ns = pt_clock_ns();
    return (struct pt_birth){ns, pt_clock_to_unix(ns), parent, forked, config->starts_late};
}

static bool begin_recording(struct pt_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool opened = pt_output_open(&recorder->output, config, &process->birth);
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
    if (!process->birth.ns) /* The process was forked without the handlers. */
        process->birth = born_now(getppid(), true);
    if (process->birth.forked || inherited_recorder)
        drop_inherited_state();
    if (was_stopped || (process->birth.forked && !config->settings.children))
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
    if (PT_UNLIKELY(!atomic_load(&process->open_was_tried))) {
        struct pt_critical_section section;
        bool entered = pt_critical_section_enter(&section);
        pthread_mutex_lock(&process->lock);
        if (!atomic_load(&process->open_was_tried))
            atomic_store(&process->recorder, open_recorder());
        atomic_store(&process->open_was_tried, true);
        pthread_mutex_unlock(&process->lock);
        if (entered)
            pt_critical_section_leave(&section);
    }
    return atomic_load(&process->recorder);
}

struct pt_thread_buffer *pt_recorder_own_buffer(void)
{
    return pt_cursor->generation ? self.buffer : NULL;
}

/* With the recorder's lock held. */
static void set_name(struct pt_recorder *recorder, struct pt_thread_buffer *buffer,
                     struct pt_text name)
{
    name.size = name.size < sizeof buffer->name ? name.size : sizeof buffer->name;
    if (name.size == buffer->name_size && !memcmp(buffer->name, name.bytes, name.size))
        return;
    memcpy(buffer->name, name.bytes, name.size);
    buffer->name_size = name.size;
    pt_output_add_entry(&recorder->output,
                        &(struct pt_entry){PT_ENTRY_THREAD_NAME, {buffer->thread}, {name}});
}

/* A buffer from an earlier recording stays with its thread, because only that thread knows when it
 * has stopped writing to it. */
static bool has_own_buffer(const struct pt_recorder *recorder)
{
    return self.buffer && self.buffer->output == &recorder->output;
}

static void free_buffer(struct pt_recorder *recorder, struct pt_thread_buffer *buffer)
{
    buffer->next_free = recorder->free_buffers;
    recorder->free_buffers = buffer;
}

static struct pt_thread_buffer *take_buffer(struct pt_recorder *recorder)
{
    struct pt_thread_buffer *buffer = recorder->free_buffers;
    if (has_own_buffer(recorder))
        return self.buffer;
    if (buffer) {
        recorder->free_buffers = buffer->next_free;
    } else if ((buffer = pt_thread_buffer_new(&recorder->output))) {
        buffer->next = recorder->buffers;
        recorder->buffers = buffer;
    }
    return buffer;
}

struct pt_thread_buffer *pt_recorder_attach(struct pt_recorder *recorder)
{
    const struct pt_thread_buffer *earlier = self.buffer;
    pthread_mutex_lock(&recorder->lock);
    struct pt_thread_buffer *buffer =
        pt_output_is_stopped(&recorder->output) ? NULL : take_buffer(recorder);
    bool begun =
        buffer && pt_thread_buffer_begin(buffer, recorder->thread_count + 1, recorder->generation);
    if (begun) {
        buffer->owner = pthread_self();
        buffer->thread = ++recorder->thread_count;
        buffer->awaits_frames = earlier || recorder->birth.is_late;
        buffer->name_size = 0;
        if (config->settings.sources & PT_SOURCE_BIT(waits))
            pt_cpu_meter_start(&buffer->cpu, pt_live_trailer_of(buffer->slot));
        if (earlier && earlier != buffer)
            set_name(recorder, buffer, (struct pt_text){earlier->name, earlier->name_size});
    }
    pthread_mutex_unlock(&recorder->lock);
    if (!begun)
        return NULL;
    self.buffer = buffer;
    pt_cursor = buffer->cursor;
    pthread_setspecific(thread_end_key, recorder);
    return buffer;
}

bool pt_recorder_take_inherited(void)
{
    struct pt_thread_buffer *buffer = pt_recorder_own_buffer();
    return buffer && pt_thread_buffer_take_frames(buffer);
}

static void on_thread_end(void *value)
{
    struct pt_recorder *recorder = value;
    struct pt_thread_buffer *buffer = self.buffer;
    struct pt_critical_section section;
    if (recorder != atomic_load(&process->recorder) || !buffer ||
        !pt_critical_section_enter(&section))
        return;
    pt_cursor = &no_cursor;
    self.buffer = NULL;
    pt_thread_buffer_settle_cpu(buffer);
    bool reusable = pt_thread_buffer_seal(buffer);
    pthread_mutex_lock(&recorder->lock);
    buffer->thread = 0;
    buffer->has_ended = !reusable && !buffer->retired;
    if (buffer->retired)
        pt_thread_buffer_drop_slot(buffer);
    if (!buffer->has_ended)
        free_buffer(recorder, buffer);
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
}

void pt_recorder_name_thread(struct pt_recorder *recorder, pthread_t thread, struct pt_text name)
{
    pthread_mutex_lock(&recorder->lock);
    struct pt_thread_buffer *buffer =
        pthread_equal(thread, pthread_self()) ? pt_recorder_own_buffer() : NULL;
    for (struct pt_thread_buffer *other = recorder->buffers; other && !buffer; other = other->next)
        if (other->thread && pthread_equal(other->owner, thread))
            buffer = other;
    if (buffer)
        set_name(recorder, buffer, name);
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
    /* From Linux 4.14, MADV_WIPEONFORK has already had the effect of these two lines. */
    memset(process, 0, sizeof *process);
    pt_cursor = &no_cursor;

    process->birth = born_now(self.pid_before_fork, true);
    /* A fork from a signal handler may have interrupted the recorder. */
    if (!pt_critical_section_is_entered()) {
        drop_inherited_state();
        /* A server's worker may drop its privileges at once, and could then create no file. */
        if (!self.expects_exec && geteuid() == 0)
            pt_recorder_get();
    }
    errno = saved_errno;
}

bool pt_recorder_init(const struct pt_config *new_config)
{
    config = new_config;
    pt_directory_configure(config);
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

/* With the recorder's lock held. Another thread, such as a daemon thread, may have been blocked
 * since its last event. Only that thread may add to its buffer, so the time goes into an entry. */
static void settle_cpu_times(struct pt_recorder *recorder)
{
    struct pt_thread_buffer *own = pt_recorder_own_buffer();
    if (own)
        pt_thread_buffer_settle_cpu(own);
    for (struct pt_thread_buffer *buffer = recorder->buffers; buffer; buffer = buffer->next) {
        uint64_t off_ns = buffer != own && buffer->thread ? pt_cpu_meter_peek_ns(&buffer->cpu) : 0;
        if (off_ns)
            pt_output_add_entry(&recorder->output,
                                &(struct pt_entry){PT_ENTRY_LAST_GAP, {buffer->thread, off_ns}});
    }
}

void pt_recorder_finish(void)
{
    struct pt_recorder *recorder = process ? atomic_load(&process->recorder) : NULL;
    struct pt_critical_section section;
    /* A vfork child shares its parent's memory, and a thread that was interrupted inside the
     * recorder holds its locks. Neither may finish the recording, and the live file keeps the data.
     */
    if (!recorder || recorder->pid != getpid() || !pt_critical_section_enter(&section))
        return;
    pthread_mutex_lock(&recorder->lock);
    if (!recorder->output.closed) {
        bool slots_are_empty = true;
        settle_cpu_times(recorder);
        pt_output_begin_closing(&recorder->output);
        for (struct pt_thread_buffer *buffer = recorder->buffers; buffer; buffer = buffer->next)
            slots_are_empty &= pt_thread_buffer_finish(buffer);
        pt_output_close(&recorder->output, slots_are_empty);
    }
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
}

bool pt_recorder_start(const struct pt_config *new_config)
{
    struct pt_critical_section section;
    if (!pt_recorder_init(new_config) || !pt_critical_section_enter(&section))
        return false;
    pthread_mutex_lock(&process->lock);
    struct pt_recorder *recorder = atomic_load(&process->recorder);
    process->birth = born_now(getppid(), false);
    was_stopped = false;
    bool started = recorder ? begin_recording(recorder) : (recorder = open_recorder()) != NULL;
    was_stopped = !started;
    atomic_store(&process->recorder, recorder);
    atomic_store(&process->open_was_tried, true);
    pthread_mutex_unlock(&process->lock);
    pt_critical_section_leave(&section);
    return started;
}

static void retire_buffers(struct pt_recorder *recorder)
{
    for (struct pt_thread_buffer *buffer = recorder->buffers; buffer; buffer = buffer->next) {
        pt_thread_buffer_retire(buffer);
        buffer->thread = 0;
        if (buffer->has_ended)
            free_buffer(recorder, buffer);
        buffer->has_ended = false;
    }
    for (struct pt_thread_buffer *buffer = recorder->free_buffers; buffer;
         buffer = buffer->next_free)
        pt_thread_buffer_drop_slot(buffer);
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
    retire_buffers(recorder);
    pt_symbol_table_forget(&recorder->symbols);
    pt_output_release(&recorder->output);
    recorder->noted_as_paused = false;
    pt_pause_state_reset();
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
}
