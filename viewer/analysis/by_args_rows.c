#include "viewer/analysis/by_args_rows.h"

#include "viewer/base/memory.h"
#include "viewer/base/order.h"

/* A row counts as this many bytes, and twice its key. That allows some 50,000 rows of numbers. */
#define ROW_BYTES 600
#define TABLE_BYTES_MAX (32 << 20)

static void add_to_key(struct pt_value_rows *table, size_t *used, const void *bytes, size_t size)
{
    if (*used + size > table->key_capacity)
        table->key = pt_resize(table->key, table->key_capacity = 2 * (*used + size), 1);
    memcpy(table->key + *used, bytes, size);
    *used += size;
}

/* The argument with the least label above that of `last`, which may be NULL. */
static const struct pt_call_argument *next_by_label(const struct pt_row_values *values,
                                                    const struct pt_call_argument *last)
{
    const struct pt_call_argument *next = NULL;
    for (size_t i = 0; i < values->count; i++) {
        const struct pt_call_argument *each = &values->arguments[i];
        if ((!last || each->label > last->label) && (!next || each->label < next->label))
            next = each;
    }
    return next;
}

struct pt_text pt_value_rows_key(struct pt_value_rows *table, uint32_t function,
                                 const struct pt_row_values *values)
{
    size_t used = 0;
    add_to_key(table, &used, &function, sizeof function);
    for (const struct pt_call_argument *each = NULL; (each = next_by_label(values, each));) {
        const struct pt_value *value = &each->value;
        const uint32_t head[] = {each->label, 2 * value->type + value->is_description};
        add_to_key(table, &used, head, sizeof head);
        if (value->type == PT_IS_TEXT)
            add_to_key(table, &used, value->text, strlen(value->text) + 1);
        else
            add_to_key(table, &used, &value->integer, sizeof value->integer);
    }
    return (struct pt_text){table->key, used};
}

static size_t bytes_of(struct pt_text key)
{
    return ROW_BYTES + 2 * key.size;
}

static void release_row(struct pt_value_row *row)
{
    pt_call_arguments_free(row->values.arguments, row->values.count);
    pt_tally_release(&row->tally);
}

struct ranked {
    uint64_t weight;
    size_t row;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return PT_COMPARE(b->weight, a->weight) ?: PT_COMPARE(a->row, b->row);
}

/* Marks the heaviest rows, up to a quarter of the limit. */
static void mark_heaviest(const struct pt_value_rows *table, bool by_time, bool *keeps)
{
    size_t count = table->keys.count, bytes = 0;
    struct ranked *ranking = pt_alloc(count, sizeof *ranking);
    for (size_t i = 0; i < count; i++) {
        const struct pt_tally *tally = &table->rows[i].tally;
        ranking[i] =
            (struct ranked){by_time ? tally->sampled_ns : tally->entries[PT_BEGAN_CALL], i};
    }
    pt_sort(ranking, count, sizeof *ranking, compare_ranked);
    for (size_t i = 0; i < count && bytes < TABLE_BYTES_MAX / 4; i++) {
        keeps[ranking[i].row] = true;
        bytes += bytes_of(table->keys.keys[ranking[i].row]);
    }
    free(ranking);
}

static struct pt_value_row *add_row(struct pt_value_rows *table, struct pt_text key,
                                    struct pt_value_row row)
{
    size_t count = pt_keys_add(&table->keys, key.bytes, key.size);
    PT_APPEND(table->rows, count) = row;
    table->bytes += bytes_of(key);
    return &table->rows[count - 1];
}

static void drop_lightest(struct pt_value_rows *table)
{
    struct pt_value_rows old = *table;
    bool *keeps = pt_alloc(old.keys.count, sizeof *keeps);
    mark_heaviest(&old, true, keeps);
    mark_heaviest(&old, false, keeps);
    *table = (struct pt_value_rows){
        .has_dropped = true, .key = old.key, .key_capacity = old.key_capacity};
    for (size_t i = 0; i < old.keys.count; i++)
        if (keeps[i])
            add_row(table, old.keys.keys[i], old.rows[i]);
        else
            release_row(&old.rows[i]);
    free(keeps);
    free(old.rows);
    pt_keys_release(&old.keys);
}

struct pt_value_row *pt_value_rows_find(struct pt_value_rows *table, uint32_t function,
                                        struct pt_row_values *values)
{
    struct pt_text key = pt_value_rows_key(table, function, values);
    uint32_t number = pt_keys_find(&table->keys, key.bytes, key.size);
    if (number == PT_NO_KEY && table->is_settled) {
        /* The key of the row for the rest is the function alone. */
        key.size = sizeof function;
        number = pt_keys_find(&table->keys, key.bytes, key.size);
        if (number == PT_NO_KEY)
            return add_row(table, key, (struct pt_value_row){{.is_rest = true}, function});
    }
    if (number != PT_NO_KEY)
        return &table->rows[number];
    if (table->bytes > TABLE_BYTES_MAX)
        drop_lightest(table);
    struct pt_value_row *row = add_row(table, key, (struct pt_value_row){*values, function});
    *values = (struct pt_row_values){0};
    return row;
}

void pt_value_rows_settle(struct pt_value_rows *table)
{
    for (size_t i = 0; i < table->keys.count; i++)
        pt_tally_release(&table->rows[i].tally);
    table->is_settled = true;
}

void pt_value_rows_release(struct pt_value_rows *table)
{
    for (size_t i = 0; i < table->keys.count; i++)
        release_row(&table->rows[i]);
    free(table->rows);
    free(table->key);
    pt_keys_release(&table->keys);
    *table = (struct pt_value_rows){0};
}
