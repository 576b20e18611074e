/* Chrome's trace event JSON: one complete ("X") event for each slice, written as it ends. */
#include "viewer/base/memory.h"
#include "viewer/export/export.h"
#include "viewer/export/timeline.h"
#include "viewer/output/decimal.h"
#include "viewer/output/text.h"
#include "viewer/trace/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define PREFIX_SIZE 64
#define TIMES_SIZE (PREFIX_SIZE + 2 * PT_DECIMAL_MAX + 16)
#define PUT_LITERAL(out, literal) ((char *)mempcpy((out), (literal), sizeof(literal) - 1))

struct chrome {
    struct pt_sink sink;
    struct pt_file *file;
    const struct pt_functions *functions;
    struct pt_text *details; /* by function, once used: an event from its name to its last "}}" */
    const struct pt_thread *thread;
    const struct pt_thread *named; /* the last thread whose name was written */
    char prefix[PREFIX_SIZE];      /* the thread's events, up to the value of "ts" */
    size_t prefix_size;
    uint64_t earliest_ns; /* for the thread's next start or end */
};

static void write_text(struct pt_file *file, const char *text)
{
    char *escaped = pt_escape(text, PT_ESCAPE_JSON);
    pt_file_write(file, escaped, strlen(escaped));
    free(escaped);
}

/* Frees `title`. */
static void write_name(struct chrome *chrome, const char *kind, uint32_t tid, char *title)
{
    pt_file_print(chrome->file,
                  "%s\n{\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
                  ",\"name\":\"%s_name\",\"args\":{\"name\":",
                  chrome->named ? "," : "", chrome->thread->process->track, tid, kind);
    write_text(chrome->file, title);
    pt_file_print(chrome->file, "}}");
    chrome->named = chrome->thread;
    free(title);
}

/* Put off until the first slice, so that a selection leaves no empty tracks. */
static void start_track(struct chrome *chrome)
{
    const struct pt_thread *thread = chrome->thread;
    const struct pt_process *process = thread->process;
    if (!chrome->named || chrome->named->process != process)
        write_name(chrome, "process", thread->track, pt_process_title(process));
    write_name(chrome, "thread", thread->track, pt_thread_title(thread));
    chrome->prefix_size = (size_t)snprintf(
        chrome->prefix, sizeof chrome->prefix,
        ",\n{\"ph\":\"X\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", process->track,
        thread->track);
}

static struct pt_text describe(const struct pt_function *function)
{
    char *name = pt_escape(function->name, PT_ESCAPE_JSON);
    char *place = pt_escape(*function->file ? function->file : function->module, PT_ESCAPE_JSON);
    char *arguments = *function->file
                          ? pt_format("\"file\":%s,\"line\":%" PRIu32, place, function->line)
                          : pt_format("\"module\":%s", place);
    char *text = pt_format(",\"name\":%s,\"cat\":\"%s\",\"args\":{%s}}", name,
                           pt_kind_name(function->kind), arguments);
    free(name);
    free(place);
    free(arguments);
    return pt_text_of(text);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct chrome *chrome = (struct chrome *)sink;
    chrome->thread = thread;
    chrome->earliest_ns = 0;
}

/* Perfetto nests slices by their times alone, and gets it wrong where two start together or one
 * has no length. So such times move on by a nanosecond. */
static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct chrome *chrome = (struct chrome *)sink;
    if (PT_UNLIKELY(chrome->named != chrome->thread))
        start_track(chrome);
    frame->data = MAX(frame->start_ns, chrome->earliest_ns);
    chrome->earliest_ns = frame->data + 1;
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct chrome *chrome = (struct chrome *)sink;
    struct pt_file *file = chrome->file;
    struct pt_text *details = &chrome->details[frame->function];
    if (PT_UNLIKELY(!details->size))
        *details = describe(&chrome->functions->items[frame->function]);
    end_ns = chrome->earliest_ns = MAX(end_ns, chrome->earliest_ns);

    char *out = memcpy(pt_file_reserve(file, TIMES_SIZE), chrome->prefix, PREFIX_SIZE);
    out = pt_put_thousandths(out + chrome->prefix_size, frame->data);
    out = pt_put_thousandths(PUT_LITERAL(out, ",\"dur\":"), end_ns - frame->data);
    file->at = out;
    if (PT_UNLIKELY(ending == PT_ENDED_UNFINISHED)) {
        pt_file_write(file, details->bytes, details->size - strlen("}}"));
        pt_file_print(file, ",\"unfinished\":true}}");
    } else if (PT_LIKELY(details->size <= (size_t)(file->end - out))) {
        file->at = mempcpy(out, details->bytes, details->size);
    } else {
        pt_file_write(file, details->bytes, details->size);
    }
}

static bool has_failed(struct pt_sink *sink)
{
    return ((struct chrome *)sink)->file->error;
}

/* A global instant, which viewers draw above the tracks. */
static void write_note(struct chrome *chrome, const char *note, uint64_t time_ns)
{
    char *name = pt_format("pytrace %s", note), time[PT_DECIMAL_MAX];
    *pt_put_thousandths(time, time_ns) = '\0';
    pt_file_print(chrome->file,
                  "%s\n{\"ph\":\"i\",\"s\":\"g\",\"ts\":%s,\"cat\":\"pytrace\",\"name\":",
                  chrome->named ? "," : "", time);
    write_text(chrome->file, name);
    pt_file_print(chrome->file, "}");
    free(name);
}

static bool write_chrome(const struct pt_export *export)
{
    const struct pt_trace *trace = export->input->trace;
    struct chrome chrome = {
        .sink = {on_begin_thread, on_enter, on_leave, .has_failed = has_failed},
        .file = export->file,
        .functions = &trace->functions,
        .details = pt_alloc(trace->functions.count, sizeof *chrome.details),
    };
    pt_file_print(chrome.file, "{\"traceEvents\":[");
    char *note =
        pt_timeline_replay(export->input, &chrome.sink, export->max_slices, PT_PERFETTO_MAX_DEPTH);
    if (note)
        write_note(&chrome, note, pt_moment_in_trace(export->input->selection.from, trace, 0));
    pt_file_print(chrome.file, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"run\":");
    write_text(chrome.file, trace->run);
    pt_file_print(chrome.file,
                  ",\"start_unix_ns\":%" PRIu64 ",\"lost_events\":%" PRIu64 ",\"truncated\":%s}}\n",
                  trace->start_unix_ns, trace->lost_events, trace->truncated ? "true" : "false");
    free(note);
    for (size_t i = 0; i < trace->functions.count; i++)
        free((void *)chrome.details[i].bytes);
    free(chrome.details);
    return true;
}

const struct pt_export_format pt_chrome_format = {
    .name = "chrome",
    .extensions = {".json"},
    .write = write_chrome,
};
