#include "agent/record/begun_spans.h"

#include "agent/os/mappings.h"
#include "agent/record/pausing.h"
#include "agent/record/slow_calls.h"

#include <stdlib.h>
#include <sys/param.h>

#define TABLE_BYTES_MAX ((size_t)16 << 20)
/* One byte more than an event can hold, so that longer text is still seen to be too long. */
#define ARGUMENT_TEXT_MAX ((PT_PAYLOAD_MAX - 1) * sizeof(uint64_t) + 1)
#define OWN_THREAD_SEARCH_DEPTH 64

/* Its text follows it. */
struct argument {
    uint64_t label, bits;
    uint32_t type, text_size;
};

/* A place in a circular list. */
struct link {
    struct link *older, *newer;
};

struct begun_span {
    struct link same_key; /* the first member, so that a link is its span */
    struct link all;
    struct pt_open_span span;
    struct pt_span_opening opening;
    /* A reader adds up the stretches before this time itself. */
    uint64_t uncounted_from_ns;
    uint64_t pause_count;
    bool has_key, was_suspended, is_detached;
    uint8_t arguments[];
};

struct reference {
    uint64_t number;
    struct begun_span *span;
};
#define REFERENCES PT_HASH_LAYOUT(struct reference, number)

/* It lies in memory that is wiped on fork, so a child has none of its parent's spans, and never
 * finds the lock taken. */
static struct table {
    pthread_mutex_t lock;
    uint32_t generation;
    struct pt_hash_table by_serial, oldest_by_key;
    struct link all;
    size_t bytes;
} * table;

static _Atomic uint64_t taken_count;

static void wipe_table(void)
{
    memset(table, 0, sizeof *table);
}

static void map_table(void)
{
    table = pt_mapping_new_wiped_on_fork(sizeof *table);
    /* Before Linux 4.14 the kernel does not wipe it. */
    if (table)
        pthread_atfork(NULL, NULL, wipe_table);
}

static void insert_newest(struct link *oldest, struct link *link)
{
    *link = (struct link){oldest->older, oldest};
    link->older->newer = oldest->older = link;
}

static void take_out(const struct link *link)
{
    link->older->newer = link->newer;
    link->newer->older = link->older;
}

static struct begun_span *span_in_all(struct link *link)
{
    return (struct begun_span *)((char *)link - offsetof(struct begun_span, all));
}

static size_t size_of(const struct begun_span *begun)
{
    return sizeof *begun + begun->opening.argument_bytes;
}

static struct reference *find(const struct pt_hash_table *references, uint64_t number)
{
    return pt_hash_table_find(references, REFERENCES, &number);
}

static void drop_key(struct begun_span *begun)
{
    struct reference *oldest = begun->has_key ? find(&table->oldest_by_key, begun->span.key) : NULL;
    if (!oldest)
        return;
    begun->has_key = false;
    take_out(&begun->same_key);
    if (begun->same_key.newer == &begun->same_key)
        pt_hash_table_remove(&table->oldest_by_key, REFERENCES, oldest);
    else if (oldest->span == begun)
        oldest->span = (struct begun_span *)begun->same_key.newer;
}

/* The caller then owns the span. */
static struct begun_span *take(struct begun_span *begun)
{
    drop_key(begun);
    take_out(&begun->all);
    pt_hash_table_remove(&table->by_serial, REFERENCES,
                         find(&table->by_serial, begun->span.serial));
    table->bytes -= size_of(begun);
    return begun;
}

static bool lock_table(const struct pt_span_thread *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_table);
    if (!table)
        return false;
    pthread_mutex_lock(&table->lock);
    if (!table->generation)
        table->all = (struct link){&table->all, &table->all};
    /* The symbols of an earlier recording's spans mean nothing now. */
    while (table->generation != thread->generation && table->bytes)
        free(take(span_in_all(table->all.newer)));
    table->generation = thread->generation;
    return true;
}

static void record_arguments(const struct begun_span *begun)
{
    struct argument argument;
    for (size_t at = 0; at < begun->opening.argument_bytes; at += argument.text_size) {
        memcpy(&argument, begun->arguments + at, sizeof argument);
        at += sizeof argument;
        const struct pt_text text = {(const char *)begun->arguments + at, argument.text_size};
        if (argument.type == PT_VALUE_TEXT)
            pt_record_text_event(PT_EVENT_DETACHED_ARGUMENT, PT_VALUE_TEXT, argument.label, text);
        else
            pt_record_event(PT_EVENT_DETACHED_ARGUMENT, argument.type,
                            (uint64_t[]){argument.label, argument.bits}, 2);
    }
}

static void note_cut_short(void)
{
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        pt_record_note(PT_NOTE_INFO, "a span was cut short: recording paused before its end");
}

static void record_detached(const struct begun_span *begun, unsigned flags)
{
    if (begun->pause_count != pt_pausing_count() || pt_pausing_is_paused()) {
        note_cut_short();
        return;
    }
    record_arguments(begun);
    const struct pt_span_opening *opening = &begun->opening;
    uint64_t now_ns = MAX(pt_clock_ns(), begun->uncounted_from_ns);
    const uint64_t payload[] = {begun->span.symbol, now_ns - MIN(now_ns, opening->start_ns),
                                now_ns - begun->uncounted_from_ns, opening->thread_number,
                                opening->sequence_and_index};
    pt_record_event(PT_EVENT_DETACHED_SPAN,
                    flags | (begun->was_suspended ? PT_DETACHED_WAS_COUNTED : 0), payload,
                    PT_COUNT_OF(payload));
}

void pt_begun_span_note_argument(struct pt_span_thread *thread, uint64_t label,
                                 enum pt_value_type type, uint64_t bits, struct pt_text text)
{
    size_t text_size = type == PT_VALUE_TEXT ? MIN(text.size, ARGUMENT_TEXT_MAX) : 0;
    const struct argument argument = {label, bits, type, (uint32_t)text_size};
    size_t used = thread->opening.argument_bytes, size = sizeof argument + text_size;
    if (!pt_buffer_reserve(&thread->arguments, used + size)) {
        pt_record_lost();
        return;
    }
    memcpy(thread->arguments.bytes + used, &argument, sizeof argument);
    if (text_size)
        memcpy(thread->arguments.bytes + used + sizeof argument, text.bytes, text_size);
    thread->opening.argument_bytes += size;
}

static bool insert(struct begun_span *begun)
{
    const uint64_t key = begun->span.key;
    struct reference *own =
        pt_hash_table_add(&table->by_serial, REFERENCES, &begun->span.serial, NULL);
    if (!own)
        return false;
    own->span = begun;
    insert_newest(&table->all, &begun->all);
    table->bytes += size_of(begun);
    bool is_first = false;
    struct reference *oldest =
        pt_hash_table_add(&table->oldest_by_key, REFERENCES, &key, &is_first);
    begun->has_key = oldest;
    if (oldest && is_first) {
        oldest->span = begun;
        begun->same_key = (struct link){&begun->same_key, &begun->same_key};
    } else if (oldest) {
        insert_newest(&oldest->span->same_key, &begun->same_key);
    }
    return true;
}

static void give_up_oldest(void)
{
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        pt_record_note(PT_NOTE_INFO, "too many spans were open at once, so the oldest were "
                                     "recorded as unfinished");
    struct begun_span *oldest = take(span_in_all(table->all.newer));
    taken_count += !oldest->is_detached;
    record_detached(oldest, PT_DETACHED_IS_UNFINISHED);
    free(oldest);
}

void pt_begun_span_add(struct pt_span_thread *thread, const struct pt_open_span *span)
{
    const struct pt_span_opening *opening = &thread->opening;
    struct begun_span *begun = malloc(sizeof *begun + opening->argument_bytes);
    bool added = begun && lock_table(thread);
    if (added) {
        *begun = (struct begun_span){.span = *span,
                                     .opening = *opening,
                                     .uncounted_from_ns = opening->start_ns,
                                     .pause_count = pt_pausing_count()};
        if (opening->argument_bytes)
            memcpy(begun->arguments, thread->arguments.bytes, opening->argument_bytes);
        while (table->bytes > TABLE_BYTES_MAX)
            give_up_oldest();
        added = insert(begun);
        pthread_mutex_unlock(&table->lock);
    }
    if (!added) {
        free(begun);
        pt_record_lost();
    }
}

static void apply(struct begun_span *begun, enum pt_span_change change)
{
    if (change == PT_SPAN_DETACHED) {
        begun->is_detached = true;
    } else if (change != PT_SPAN_UNCHANGED && !begun->is_detached) {
        begun->was_suspended = true;
        begun->uncounted_from_ns = pt_clock_ns();
    }
}

bool pt_begun_span_change(const struct pt_span_thread *thread, const struct pt_open_span *span,
                          enum pt_span_change change)
{
    if (!span->serial || !lock_table(thread))
        return true;
    const struct reference *found = find(&table->by_serial, span->serial);
    if (found)
        apply(found->span, change);
    pthread_mutex_unlock(&table->lock);
    return found;
}

/* Frees the span, which has been taken out of the table. */
static void end(struct begun_span *begun, enum pt_op op)
{
    if (begun->is_detached)
        record_detached(begun, op == PT_OP_UNWIND ? PT_DETACHED_HAS_RAISED : 0);
    if (begun->span.slow_ns)
        pt_slow_calls_check(begun->span.symbol, begun->opening.start_ns, begun->span.slow_ns);
    free(begun);
}

bool pt_begun_span_end(const struct pt_span_thread *thread, const struct pt_open_span *span,
                       enum pt_op op)
{
    if (!span->serial || !lock_table(thread))
        return true;
    const struct reference *found = find(&table->by_serial, span->serial);
    struct begun_span *begun = found ? take(found->span) : NULL;
    pthread_mutex_unlock(&table->lock);
    bool is_whole = begun && !begun->is_detached;
    if (begun)
        end(begun, op);
    return is_whole;
}

static struct begun_span *choose(struct begun_span *oldest, const struct pt_span_thread *thread)
{
    struct begun_span *begun = oldest;
    for (int i = 0; i < OWN_THREAD_SEARCH_DEPTH; i++) {
        begun = (struct begun_span *)begun->same_key.older;
        if (begun == oldest || pt_span_thread_gave(thread, begun->span.serial))
            return begun;
    }
    return oldest;
}

struct pt_open_span pt_begun_span_end_detached(const struct pt_span_thread *thread, uintptr_t key,
                                               enum pt_op op)
{
    if (!lock_table(thread))
        return (struct pt_open_span){0};
    const struct reference *oldest = find(&table->oldest_by_key, key);
    struct begun_span *begun = oldest ? take(choose(oldest->span, thread)) : NULL;
    pthread_mutex_unlock(&table->lock);
    if (!begun)
        return (struct pt_open_span){0};
    const struct pt_open_span span = begun->span;
    taken_count += !pt_span_thread_gave(thread, span.serial);
    begun->is_detached = true;
    end(begun, op);
    return span;
}

uint64_t pt_begun_spans_taken_count(void)
{
    return taken_count;
}

void pt_begun_spans_forget_key(const struct pt_span_thread *thread, uintptr_t key)
{
    if (!lock_table(thread))
        return;
    for (const struct reference *oldest; (oldest = find(&table->oldest_by_key, key));)
        drop_key(oldest->span);
    pthread_mutex_unlock(&table->lock);
}

void pt_begun_spans_finish(const struct pt_span_thread *thread)
{
    if (!lock_table(thread))
        return;
    for (struct link *link = table->all.newer; link != &table->all;) {
        struct begun_span *begun = span_in_all(link);
        link = link->newer;
        if (begun->is_detached) {
            record_detached(take(begun), PT_DETACHED_IS_UNFINISHED);
            free(begun);
        }
    }
    pthread_mutex_unlock(&table->lock);
}
