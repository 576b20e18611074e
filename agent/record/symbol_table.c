#include "agent/record/symbol_table.h"

#include "format/trace/body.h"
#include "format/trace/event.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_CAPACITY 1024
#define CAPACITY_MAX 131072
/* A program that evaluates ever new text must not fill the trace with names. */
#define BODIES_MAX 1000

/* 96 bits of hash stand for the text. The first function with some name and place is kept under
 * the hash of those alone, and later ones under a hash that includes their body. */
struct pt_known_symbol {
    uint64_t hash;
    uint32_t more_hash;
    uint32_t id; /* 0 for a free place */
    uint32_t body;
    uint32_t later_bodies;
};

static struct pt_known_symbol fingerprint(const struct pt_symbol *symbol, uint32_t body)
{
    const XXH128_hash_t parts[] = {
        XXH3_128bits(symbol->name.bytes, symbol->name.size),
        XXH3_128bits(symbol->module.bytes, symbol->module.size),
        XXH3_128bits(symbol->file.bytes, symbol->file.size),
        {symbol->line, (uint64_t)body << 32 | symbol->kind},
    };
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    return (struct pt_known_symbol){hash.low64, (uint32_t)hash.high64};
}

static struct pt_known_symbol *place_of(const struct pt_symbol_table *symbols,
                                        const struct pt_known_symbol *wanted)
{
    for (size_t at = wanted->hash;; at++) {
        struct pt_known_symbol *place = &symbols->known[at & (symbols->capacity - 1)];
        if (!place->id || (place->hash == wanted->hash && place->more_hash == wanted->more_hash))
            return place;
    }
}

/* Grows the table, or forgets what it holds. False if there is no table. */
static bool make_room(struct pt_symbol_table *symbols)
{
    size_t old_capacity = symbols->capacity;
    if (symbols->count < old_capacity / 4 * 3)
        return true;
    size_t capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    struct pt_known_symbol *old = symbols->known;
    struct pt_known_symbol *grown = capacity <= CAPACITY_MAX ? calloc(capacity, sizeof *old) : NULL;
    if (!grown) {
        if (old)
            memset(old, 0, old_capacity * sizeof *old);
        symbols->count = 0;
        return old;
    }
    symbols->known = grown;
    symbols->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].id)
            *place_of(symbols, &old[i]) = old[i];
    free(old);
    return true;
}

static uint32_t define(struct pt_symbol_table *symbols, struct pt_output *output,
                       const struct pt_symbol *symbol, uint32_t body)
{
    if (symbols->last_id == PT_SYMBOL_MAX) {
        pt_output_stop(output, "the program has more functions than a trace can name");
        return 0;
    }
    const struct pt_entry entry = {
        PT_ENTRY_SYMBOL,
        {
            [PT_SYMBOL_ID] = symbols->last_id + 1,
            [PT_SYMBOL_KIND] = symbol->kind,
            [PT_SYMBOL_LINE] = symbol->line,
            [PT_SYMBOL_GROUP] = symbol->group,
            [PT_SYMBOL_BODY] = body,
            [PT_SYMBOL_COMPILER] = symbol->compiler,
        },
        {
            [PT_SYMBOL_NAME] = symbol->name,
            [PT_SYMBOL_MODULE] = symbol->module,
            [PT_SYMBOL_FILE] = symbol->file,
        },
    };
    return pt_output_add_entry(output, &entry) ? ++symbols->last_id : 0;
}

/* Finds the place for a symbol whose body is not that of `first`, and fills in `wanted` for it. */
static struct pt_known_symbol *place_of_later_body(const struct pt_symbol_table *symbols,
                                                   struct pt_known_symbol *first,
                                                   const struct pt_symbol *symbol,
                                                   struct pt_known_symbol *wanted)
{
    *wanted = fingerprint(symbol, symbol->body);
    wanted->body = symbol->body;
    struct pt_known_symbol *place = place_of(symbols, wanted);
    if (place->id)
        return place;
    if (first->later_bodies + 1 < BODIES_MAX) {
        first->later_bodies++;
        return place;
    }
    *wanted = fingerprint(symbol, PT_BODY_OTHER);
    wanted->body = PT_BODY_OTHER;
    return place_of(symbols, wanted);
}

uint32_t pt_symbol_table_intern(struct pt_symbol_table *symbols, struct pt_output *output,
                                const struct pt_symbol *symbol)
{
    struct pt_known_symbol wanted = fingerprint(symbol, PT_BODY_UNKNOWN);
    wanted.body = symbol->body;
    pthread_mutex_lock(&symbols->lock);
    if (make_room(symbols)) {
        struct pt_known_symbol *place = place_of(symbols, &wanted);
        if (place->id && place->body != symbol->body)
            place = place_of_later_body(symbols, place, symbol, &wanted);
        if (!place->id) {
            wanted.id = define(symbols, output, symbol, wanted.body);
            *place = wanted;
            symbols->count += wanted.id != 0;
        }
        wanted.id = place->id;
    } else {
        pt_output_stop(output, "out of memory");
    }
    pthread_mutex_unlock(&symbols->lock);
    return wanted.id;
}

void pt_symbol_table_forget(struct pt_symbol_table *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    free(symbols->known);
    symbols->known = NULL;
    symbols->capacity = symbols->count = symbols->last_id = 0;
    pthread_mutex_unlock(&symbols->lock);
}
