#include "agent/record/symbol_table.h"

#include "format/trace/body.h"
#include "format/trace/event.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Python itself names about this many as it starts, so smaller tables would only be outgrown. */
#define KNOWN_AT_FIRST 384
/* At this many symbols, which take under 4 MB, the table is emptied. */
#define KNOWN_MAX 98304
/* A program that keeps evaluating new source text must not fill the trace with names. */
#define BODIES_MAX 1000

/* A 96-bit hash stands in for the symbol's text. */
struct symbol_key {
    uint32_t hash[3];
};

/* The first function with a given name and location is stored under the hash of those alone. Later
 * functions that differ only in their body are stored under a hash that includes the body. */
struct known_symbol {
    struct symbol_key key;
    uint32_t id; /* 0 if its name could not be written */
    uint32_t body;
    uint32_t later_bodies;
};

#define KNOWN PT_HASH_LAYOUT(struct known_symbol, key)

static struct symbol_key key_of(const struct pt_symbol *symbol, uint32_t body)
{
    const XXH128_hash_t parts[] = {
        XXH3_128bits(symbol->name.bytes, symbol->name.size),
        XXH3_128bits(symbol->module.bytes, symbol->module.size),
        XXH3_128bits(symbol->file.bytes, symbol->file.size),
        {symbol->line, (uint64_t)body << 32 | (unsigned)symbol->suspends << 8 | symbol->kind},
    };
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    struct symbol_key key;
    memcpy(&key, &hash, sizeof key);
    return key;
}

/* Makes room for one more symbol, by emptying the table if it can't grow. False if there is no
 * memory for a table at all. */
static bool make_room(struct pt_hash_table *known)
{
    if (known->count >= KNOWN_MAX ||
        !pt_hash_table_reserve(known, KNOWN, MAX(known->count + 1, KNOWN_AT_FIRST)))
        pt_hash_table_clear(known);
    return known->capacity;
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
            [PT_SYMBOL_HAS_NO_LOOP] = symbol->has_no_loop && body != PT_BODY_OTHER,
            [PT_SYMBOL_SUSPENDS] = symbol->suspends,
        },
        {
            [PT_SYMBOL_NAME] = symbol->name,
            [PT_SYMBOL_MODULE] = symbol->module,
            [PT_SYMBOL_FILE] = symbol->file,
        },
    };
    return pt_output_add_entry(output, &entry) ? ++symbols->last_id : 0;
}

/* There must be room for the symbol. */
static struct known_symbol *find_or_add(struct pt_hash_table *known, struct symbol_key key,
                                        uint32_t body)
{
    bool is_new;
    struct known_symbol *found = pt_hash_table_add(known, KNOWN, &key, &is_new);
    if (is_new)
        found->body = body;
    return found;
}

/* For a symbol that has the name and location of `first`, but another body. */
static struct known_symbol *find_or_add_later_body(struct pt_hash_table *known,
                                                   struct known_symbol *first,
                                                   const struct pt_symbol *symbol)
{
    struct symbol_key key = key_of(symbol, symbol->body);
    struct known_symbol *found = pt_hash_table_find(known, KNOWN, &key);
    if (found)
        return found;
    if (first->later_bodies + 1 >= BODIES_MAX)
        return find_or_add(known, key_of(symbol, PT_BODY_OTHER), PT_BODY_OTHER);
    first->later_bodies++;
    return find_or_add(known, key, symbol->body);
}

uint32_t pt_symbol_table_intern(struct pt_symbol_table *symbols, struct pt_output *output,
                                const struct pt_symbol *symbol)
{
    struct symbol_key key = key_of(symbol, PT_BODY_UNKNOWN);
    uint32_t id = 0;
    pthread_mutex_lock(&symbols->lock);
    if (make_room(&symbols->known)) {
        struct known_symbol *known = find_or_add(&symbols->known, key, symbol->body);
        if (known->body != symbol->body)
            known = find_or_add_later_body(&symbols->known, known, symbol);
        if (!known->id)
            known->id = define(symbols, output, symbol, known->body);
        id = known->id;
    } else {
        pt_output_stop(output, "out of memory");
    }
    pthread_mutex_unlock(&symbols->lock);
    return id;
}

void pt_symbol_table_forget(struct pt_symbol_table *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    pt_hash_table_release(&symbols->known);
    symbols->last_id = 0;
    pthread_mutex_unlock(&symbols->lock);
}
