#include "viewer/report/deadlocks.h"

#include "format/trace/holder.h"
#include "viewer/analysis/deadlocks.h"
#include "viewer/base/memory.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"

#include <inttypes.h>

#define DEADLOCKS_SHOWN 3
#define THREADS_SHOWN 6

static void print_thread(FILE *out, const struct pt_deadlocked_thread *waiter)
{
    char *place = waiter->function ? pt_function_place(waiter->function) : pt_strdup("");
    char *lines[] = {
        pt_format("  %s waits in %s  %s", waiter->thread->name,
                  waiter->function ? waiter->function->name : "no function", place),
        strcmp(waiter->target, PT_TARGET_THREAD)
            ? pt_format("    for %s, which %s holds", waiter->target,
                        waiter->holder == waiter->thread ? "it already" : waiter->holder->name)
            : pt_format("    for %s to end", waiter->holder->name),
    };
    for (size_t i = 0; i < PT_COUNT_OF(lines); i++) {
        char *shown = pt_escape(lines[i], PT_ESCAPE_TERMINAL);
        fprintf(out, "%s\n", shown);
        free(shown);
        free(lines[i]);
    }
    free(place);
}

static void print_deadlock(FILE *out, const struct pt_deadlock *deadlock)
{
    fprintf(out, "%s in process %" PRIu32 "%s:\n",
            deadlock->is_certain ? "Deadlock" : "Likely deadlock",
            deadlock->threads->thread->process->identity->pid,
            deadlock->is_certain ? "" : ", unless another thread releases one of these locks");
    for (size_t i = 0; i < deadlock->thread_count && i < THREADS_SHOWN; i++)
        print_thread(out, &deadlock->threads[i]);
    if (deadlock->thread_count > THREADS_SHOWN)
        fprintf(
            out, "  and %s; --format json lists all.\n",
            pt_show_counted(deadlock->thread_count - THREADS_SHOWN, "more thread", "more threads")
                .text);
    fputc('\n', out);
}

void pt_deadlocks_print_text(FILE *out, const struct pt_input *input)
{
    struct pt_deadlocks found = pt_deadlocks_find(input);
    for (size_t i = 0; i < found.count && i < DEADLOCKS_SHOWN; i++)
        print_deadlock(out, &found.items[i]);
    if (found.count > DEADLOCKS_SHOWN)
        fprintf(
            out, "%s; --format json lists all.\n\n",
            pt_show_counted(found.count - DEADLOCKS_SHOWN, "more deadlock", "more deadlocks").text);
    pt_deadlocks_release(&found);
}

static void print_thread_json(const struct pt_deadlocked_thread *waiter, struct pt_json *json)
{
    const struct pt_function *function = waiter->function;
    pt_json_begin_line(json, NULL, '{');
    pt_json_count(json, "tid", waiter->thread->recorded->tid);
    pt_json_text(json, "thread", waiter->thread->name);
    pt_json_text(json, "name", function ? function->name : NULL);
    pt_json_text(json, "module", function ? function->module : NULL);
    pt_json_text(json, "file", function ? function->file : NULL);
    if (function)
        pt_json_count(json, "line", function->line);
    else
        pt_json_raw(json, "line", NULL);
    pt_json_text(json, "target", waiter->target);
    pt_json_count(json, "start_ns", waiter->start_ns);
    pt_json_count(json, "holder_tid", waiter->holder->recorded->tid);
    pt_json_text(json, "holder_thread", waiter->holder->name);
    pt_json_end(json, '}');
}

void pt_deadlocks_print_json(const struct pt_input *input, struct pt_json *json)
{
    struct pt_deadlocks found = pt_deadlocks_find(input);
    if (!found.count && !pt_trace_records_waits(input->trace)) {
        pt_json_raw(json, "deadlocks", NULL);
        return;
    }
    pt_json_begin(json, "deadlocks", '[');
    for (size_t i = 0; i < found.count; i++) {
        const struct pt_deadlock *deadlock = &found.items[i];
        pt_json_begin(json, NULL, '{');
        pt_json_count(json, "pid", deadlock->threads->thread->process->identity->pid);
        pt_json_bool(json, "certain", deadlock->is_certain);
        pt_json_begin(json, "threads", '[');
        for (size_t t = 0; t < deadlock->thread_count; t++)
            print_thread_json(&deadlock->threads[t], json);
        pt_json_end(json, ']');
        pt_json_end(json, '}');
    }
    pt_json_end(json, ']');
    pt_deadlocks_release(&found);
}
