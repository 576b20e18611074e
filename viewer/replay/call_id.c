#include "viewer/replay/call_id.h"

#include <ctype.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* These are Crockford's digits, which leave out the letters that look like others. */
static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";

#define DIGIT_BITS 5
#define CHECK_DIGITS 7
#define ORIGIN_DIGITS_MIN 4
#define ORIGIN_DIGITS_MAX 10
/* With its top bit set, a check code starts with a letter, so no reader takes an id for a number.
 */
#define CHECK_TOP_BIT ((uint64_t)1 << (CHECK_DIGITS * DIGIT_BITS - 1))

struct pt_call_id pt_call_id_of(const struct pt_thread *thread, uint64_t origin)
{
    const struct pt_identity *identity = thread->process->identity;
    const uint64_t numbers[] = {identity->pid, identity->start_ns, thread->recorded->number,
                                origin};
    uint8_t bytes[sizeof numbers];
    for (size_t i = 0; i < PT_COUNT_OF(numbers); i++)
        pt_put64(bytes + i * sizeof *numbers, numbers[i]);
    uint64_t hash = XXH64(identity->run, strlen(identity->run), 0);
    hash = XXH64(identity->host, strlen(identity->host), hash);
    hash = XXH64(bytes, sizeof bytes, hash);
    return (struct pt_call_id){CHECK_TOP_BIT | (hash & (CHECK_TOP_BIT - 1)), origin};
}

static char *put_number(char *out, uint64_t number)
{
    int top_bit = 63 - __builtin_clzll(number | 1);
    for (int shift = top_bit / DIGIT_BITS * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS)
        *out++ = digits[number >> shift & ((1 << DIGIT_BITS) - 1)];
    return out;
}

struct pt_call_id_text pt_call_id_show(struct pt_call_id id)
{
    struct pt_call_id_text shown = {0};
    put_number(put_number(shown.text, id.check), id.origin);
    return shown;
}

bool pt_call_id_parse(const char *text, struct pt_call_id *id)
{
    size_t size = strlen(text);
    if (size < CHECK_DIGITS + ORIGIN_DIGITS_MIN || size > CHECK_DIGITS + ORIGIN_DIGITS_MAX)
        return false;
    *id = (struct pt_call_id){0};
    for (size_t i = 0; i < size; i++) {
        const char *digit = strchr(digits, tolower((unsigned char)text[i]));
        if (!digit)
            return false;
        uint64_t *number = i < CHECK_DIGITS ? &id->check : &id->origin;
        *number = *number << DIGIT_BITS | (uint64_t)(digit - digits);
    }
    return id->check & CHECK_TOP_BIT && id->origin >= pt_position(0, 0);
}

static bool find_chunk(const struct pt_image_thread *recorded, uint64_t origin, size_t *chunk)
{
    for (*chunk = 0; *chunk < recorded->chunk_count; ++*chunk) {
        const struct pt_chunk_ref *ref = &recorded->chunks[*chunk];
        if (origin - pt_position(ref->sequence, 0) < ref->event_count)
            return true;
    }
    return false;
}

const struct pt_thread *pt_call_id_find(const struct pt_trace *trace, struct pt_call_id id,
                                        size_t *chunk)
{
    bool has_thread = false;
    for (size_t p = 0; p < trace->process_count; p++) {
        for (size_t t = 0; t < trace->processes[p].thread_count; t++) {
            const struct pt_thread *thread = &trace->processes[p].threads[t];
            if (pt_call_id_of(thread, id.origin).check != id.check)
                continue;
            if (find_chunk(thread->recorded, id.origin, chunk))
                return thread;
            has_thread = true;
        }
    }
    struct pt_call_id_text shown = pt_call_id_show(id);
    if (has_thread && trace->trimmed)
        pt_say("call %s is no longer in the trace: the flight recorder has discarded its start",
               shown.text);
    else if (has_thread)
        pt_say("call %s began in a part of the trace that is missing", shown.text);
    else
        pt_say("run %s has no call %s: the id is mistyped%s or from another run; 'pytrace calls' "
               "lists ids",
               trace->run, shown.text, trace->trimmed ? ", of a discarded call," : "");
    return NULL;
}
