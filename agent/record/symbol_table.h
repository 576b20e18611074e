/* Gives each function, span or label an id, and writes its name to the trace once. */
#pragma once

#include "agent/storage/output.h"
#include "format/base/hash_table.h"

struct pt_symbol {
    enum pt_kind kind;
    enum pt_group group;
    uint32_t line;
    struct pt_text name, module, file;
    uint32_t body, compiler; /* of a Python function: see format/trace/body.h */
    bool has_no_loop;        /* likewise */
    uint8_t suspends;        /* likewise: enum pt_suspends */
};

/* Zero-initialized, it is ready. */
struct pt_symbol_table {
    pthread_mutex_t lock; /* taken before the output's */
    struct pt_hash_table known;
    uint32_t last_id;
};

/* Returns the symbol's id, or 0 if recording has stopped. Equal symbols get the same id. The
 * table's memory is bounded, though, so in a program that keeps making new symbols an old one may
 * get a second id. */
uint32_t pt_symbol_table_intern(struct pt_symbol_table *symbols, struct pt_output *output,
                                const struct pt_symbol *symbol);

/* Empties the table for a new recording, whose ids start from 1 again. */
void pt_symbol_table_forget(struct pt_symbol_table *symbols);
