/* Gives each function, span or label an id, and writes down its name once. */
#pragma once

#include "agent/storage/output.h"

struct pt_symbol {
    enum pt_kind kind;
    enum pt_group group;
    uint32_t line;
    struct pt_text name, module, file;
    uint32_t body, compiler; /* of a Python function: see format/trace/body.h */
};

/* Zero-initialized, it is ready. */
struct pt_symbol_table {
    pthread_mutex_t lock; /* taken before the output's */
    struct pt_known_symbol *known;
    size_t capacity, count;
    uint32_t last_id;
};

/* Equal symbols get the same id while they are remembered; memory is bounded, so in a program that
 * keeps making new ones, an old one may get a second id. 0 means that recording has stopped. */
uint32_t pt_symbol_table_intern(struct pt_symbol_table *symbols, struct pt_output *output,
                                const struct pt_symbol *symbol);

/* For a new recording, whose ids start from 1 again. */
void pt_symbol_table_forget(struct pt_symbol_table *symbols);
