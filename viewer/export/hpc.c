#include "viewer/export/hpc.h"

#include "viewer/base/memory.h"
#include "viewer/export/export.h"
#include "viewer/output/text.h"

#include <inttypes.h>

struct pt_nodes pt_nodes_begin(const struct pt_input *input, bool dense)
{
    struct pt_nodes nodes = {.is_dense = dense};
    int64_t last_rank = -1;
    for (size_t p = 0; p < input->trace->process_count; p++) {
        const struct pt_process *process = &input->trace->processes[p];
        for (size_t t = 0; t < process->thread_count && process->identity->rank > last_rank; t++)
            if (pt_input_has_thread(input, &process->threads[t])) {
                last_rank = process->identity->rank;
                nodes.next_unranked = dense ? nodes.next_unranked + 1 : (uint64_t)last_rank + 1;
            }
    }
    return nodes;
}

void pt_nodes_place(struct pt_nodes *nodes, const struct pt_thread *thread)
{
    const struct pt_process *earlier = nodes->process;
    int64_t rank = thread->process->identity->rank;
    nodes->process = thread->process;
    nodes->thread++;
    if (earlier == thread->process || (earlier && rank >= 0 && rank == earlier->identity->rank))
        return;
    nodes->thread = 0;
    if (rank < 0)
        nodes->node = nodes->next_unranked++;
    else
        nodes->node = nodes->is_dense ? nodes->next_ranked++ : (uint64_t)rank;
    nodes->renumbered |= rank >= 0 && nodes->node != (uint64_t)rank;
}

bool pt_nodes_found_any(const struct pt_nodes *nodes)
{
    if (!nodes->process)
        pt_say("nothing was written, since this format needs at least one thread");
    return nodes->process;
}

/* Replaces the characters that TAU would read as its own syntax. It frees `raw`. */
static char *harmless(char *raw)
{
    char *text = pt_escape(raw, PT_ESCAPE_TERMINAL);
    free(raw);
    for (char *at = text; *at; at++) {
        if (*at == '"')
            *at = '\'';
        else if (!strncmp(at, "=>", 2)) /* it would make the timer a call path */
            *at = '-';
        else if (!strncmp(at, "[{", 2)) /* these two would enclose a place */
            at[1] = '(';
        else if (!strncmp(at, "}]", 2))
            *at = ')';
    }
    return text;
}

/* It frees `name`. */
static char *add_place(char *name, const struct pt_function *function, const char *column)
{
    char *place = harmless(pt_strdup(*function->file ? function->file : function->module));
    char *whole = *place
                      ? pt_format("%s [{%s} {%" PRIu32 "%s}]", name, place, function->line, column)
                      : pt_strdup(name);
    free(place);
    free(name);
    return whole;
}

static char *plain_name(const struct pt_function *function)
{
    return harmless(pt_format("%s%s", function->name, pt_export_muted_suffix(function)));
}

char *pt_timer_name(const struct pt_function *function, const char *column)
{
    return add_place(plain_name(function), function, column);
}

static char *name_with_module(const struct pt_function *function)
{
    return harmless(pt_export_full_name(function));
}

static char *name_with_line(const struct pt_function *function)
{
    char *full_name = pt_export_full_name(function);
    char *name = function->line ? pt_format("%s:%" PRIu32, full_name, function->line)
                                : pt_format("%s (%s)", full_name, pt_kind_name(function->kind));
    free(full_name);
    return harmless(name);
}

/* Returns the name's number. Spaces don't tell names apart, since `pprof` drops some of them. */
static uint32_t add_name(struct pt_keys *keys, const char *name)
{
    char *key = pt_strdup(name);
    size_t size = 0;
    for (; *name; name++)
        if (*name != ' ')
            key[size++] = *name;
    uint32_t number = pt_keys_add(keys, key, size);
    free(key);
    return number;
}

/* Gives a longer name to each function whose name is not unique. */
static void rename_namesakes(char **names, const struct pt_functions *functions,
                             char *(*longer_name)(const struct pt_function *))
{
    struct pt_keys keys = {0};
    uint32_t *uses = pt_alloc(functions->count + 1, sizeof *uses);
    uses[add_name(&keys, PT_TAU_APPLICATION)]++;
    for (size_t i = 0; i < functions->count; i++)
        if (names[i])
            uses[add_name(&keys, names[i])]++;
    for (size_t i = 0; i < functions->count; i++)
        if (names[i] && uses[add_name(&keys, names[i])] > 1) {
            free(names[i]);
            names[i] = longer_name(&functions->items[i]);
        }
    free(uses);
    pt_keys_release(&keys);
}

/* The second "f" becomes "f #2". */
static void number_namesakes(char **names, size_t count)
{
    struct pt_keys keys = {0};
    uint32_t *uses = pt_alloc(count, sizeof *uses);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t use; names[i] && (use = ++uses[add_name(&keys, names[i])]) > 1;) {
            char *numbered = pt_format("%s #%" PRIu32, names[i], use);
            free(names[i]);
            names[i] = numbered;
        }
    }
    free(uses);
    pt_keys_release(&keys);
}

char **pt_timer_names_unique(const struct pt_functions *functions)
{
    char **names = pt_alloc(functions->count, sizeof *names);
    for (size_t i = PT_UNKNOWN_FUNCTION; i < functions->count; i++)
        if (functions->items[i].kind != PT_KIND_LABEL)
            names[i] = plain_name(&functions->items[i]);
    rename_namesakes(names, functions, name_with_module);
    rename_namesakes(names, functions, name_with_line);
    number_namesakes(names, functions->count);
    for (size_t i = PT_UNKNOWN_FUNCTION; i < functions->count; i++) {
        const struct pt_function *function = &functions->items[i];
        names[i] = add_place(names[i] ? names[i] : plain_name(function), function, "");
    }
    return names;
}

void pt_timer_names_free(char **names, const struct pt_functions *functions)
{
    for (size_t i = 0; i < functions->count; i++)
        free(names[i]);
    free(names);
}

struct pt_profile_row pt_application_row(const struct pt_thread_times *times)
{
    uint64_t span_ns = times->end_ns - times->start_ns;
    return (struct pt_profile_row){.calls = 1,
                                   .subcalls = times->calls,
                                   .total_ns = span_ns,
                                   .self_ns = span_ns - times->total_ns};
}
