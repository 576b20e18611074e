/* cProfile's file: {(file, line, name): (primitive calls, calls, self, total, callers)},
 * marshalled. `callers` maps such keys to (calls, primitive calls, self, total). Times are in
 * seconds. */
#include "viewer/analysis/graph.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"
#include "viewer/export/export.h"
#include "viewer/output/text.h"

enum marshal_type {
    DICT = '{',
    DICT_END = '0',
    TUPLE = '(',
    UNICODE = 'u',
    LONG = 'l',
    FLOAT = 'g',
};

#define DIGIT_BITS 15
#define NO_FILE "~" /* as cProfile has it for a built-in function */

struct writer {
    struct pt_output_file *file;
    struct pt_keys keys;        /* one for each node */
    uint32_t *node_of, *sample; /* by function, its node; by node, one of its functions */
    const struct pt_function *functions;
    struct pt_graph graph;
};

static void put_type(struct pt_output_file *file, enum marshal_type type)
{
    pt_output_file_write(file, &(uint8_t){type}, 1);
}

static void put_sized(struct pt_output_file *file, enum marshal_type type, size_t size)
{
    uint8_t head[5] = {type};
    pt_put32(head + 1, (uint32_t)size);
    pt_output_file_write(file, head, sizeof head);
}

static void put_text(struct pt_output_file *file, const char *text)
{
    put_sized(file, UNICODE, strlen(text));
    pt_output_file_write(file, text, strlen(text));
}

static void put_count(struct pt_output_file *file, uint64_t count)
{
    uint8_t digits[2 * (64 / DIGIT_BITS + 1)];
    size_t used = 0;
    for (; count; count >>= DIGIT_BITS)
        pt_put16(&digits[2 * used++], count & ((1 << DIGIT_BITS) - 1));
    put_sized(file, LONG, used);
    pt_output_file_write(file, digits, 2 * used);
}

static void put_seconds(struct pt_output_file *file, uint64_t ns)
{
    double seconds = (double)ns / 1e9;
    uint64_t bits;
    uint8_t bytes[1 + sizeof bits] = {FLOAT};
    memcpy(&bits, &seconds, sizeof bits);
    pt_put64(bytes + 1, bits);
    pt_output_file_write(file, bytes, sizeof bytes);
}

/* The key's file and name, with a newline between them. pstats prints them as they are. */
static char *key_texts(const struct pt_function *function)
{
    char *file = pt_escape(*function->file ? function->file : NO_FILE, PT_ESCAPE_TERMINAL);
    char *name = pt_escape(function->name, PT_ESCAPE_TERMINAL);
    char *texts = pt_format("%s\n%s%s", file, name, pt_export_muted_suffix(function));
    free(name);
    free(file);
    return texts;
}

/* Functions that differ only in their module, as a script run by multiprocessing does, share a key.
 */
static void assign_nodes(struct writer *writer, size_t function_count)
{
    pt_keys_add(&writer->keys, "", 0); /* PT_NO_FUNCTION's */
    for (uint32_t i = PT_NO_FUNCTION + 1; i < function_count; i++) {
        char *texts = key_texts(&writer->functions[i]);
        char *key = pt_format("%u %s", writer->functions[i].line, texts);
        writer->node_of[i] = pt_keys_add(&writer->keys, key, strlen(key));
        writer->sample[writer->node_of[i]] = i;
        free(key);
        free(texts);
    }
}

static void put_key(struct writer *writer, uint32_t node)
{
    const struct pt_function *function = &writer->functions[writer->sample[node]];
    char *texts = key_texts(function), *name = texts;
    put_sized(writer->file, TUPLE, 3);
    put_text(writer->file, strsep(&name, "\n"));
    put_count(writer->file, function->line);
    put_text(writer->file, name);
    free(texts);
}

static void put_figures(struct pt_output_file *file, const struct pt_graph_figures *figures,
                        bool of_node)
{
    put_sized(file, TUPLE, of_node ? 5 : 4);
    put_count(file, of_node ? figures->primitive_calls : figures->calls);
    put_count(file, of_node ? figures->calls : figures->primitive_calls);
    put_seconds(file, figures->self_ns);
    put_seconds(file, figures->total_ns);
}

static int compare_callees(const void *left, const void *right, void *ends)
{
    const struct pt_pair *a = (struct pt_pair *)ends + *(const uint32_t *)left;
    const struct pt_pair *b = (struct pt_pair *)ends + *(const uint32_t *)right;
    return a->first == b->first ? PT_COMPARE(a->second, b->second) : PT_COMPARE(a->first, b->first);
}

static void put_graph(struct writer *writer)
{
    const struct pt_graph *graph = &writer->graph;
    struct pt_pair *ends = graph->ends.items;
    size_t count = graph->ends.count;
    uint32_t *order = pt_alloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_callees, ends);
    put_type(writer->file, DICT);
    for (size_t at = 0; at < count;) {
        uint32_t callee = ends[order[at]].first;
        put_key(writer, callee);
        put_figures(writer->file, &graph->nodes[callee], true);
        put_type(writer->file, DICT);
        for (; at < count && ends[order[at]].first == callee; at++)
            if (ends[order[at]].second != writer->node_of[PT_NO_FUNCTION]) {
                put_key(writer, ends[order[at]].second);
                put_figures(writer->file, &graph->edges[order[at]], false);
            }
        put_type(writer->file, DICT_END);
    }
    put_type(writer->file, DICT_END);
    free(order);
}

static bool write_pstats(const struct pt_export *export)
{
    const struct pt_functions *functions = &export->input->trace->functions;
    struct writer writer = {.file = export->file,
                            .node_of = pt_alloc(functions->count, sizeof *writer.node_of),
                            .sample = pt_alloc(functions->count, sizeof *writer.sample),
                            .functions = functions->items};
    assign_nodes(&writer, functions->count);
    writer.graph = pt_graph_build(export->input, writer.node_of, writer.keys.count);
    put_graph(&writer);
    pt_graph_release(&writer.graph);
    pt_keys_release(&writer.keys);
    free(writer.sample);
    free(writer.node_of);
    return true;
}

const struct pt_export_format pt_pstats_format = {
    .name = "pstats",
    .extensions = {".pstats", ".prof"},
    .is_binary = true,
    .write = write_pstats,
};
