/* Random chunks go through the encoder and the reader, and are compared with a naive model. Both
 * the portable code and the vector code take each one. */
#include "format/base/cpu.h"
#include "tests/unit/sample.h"

#define CHUNKS 8
#define SEEDS 12

struct profile {
    uint32_t enter_percent, stray_percent, extended_permille, switch_permille;
    uint32_t long_permille, backwards_permille;
    uint32_t symbols;
    uint32_t repeat_percent, repeat_max; /* how often earlier tags are copied, and how many */
    uint32_t repeated_stray_permille;    /* how often a copied exit may be a stray */
};

/* One thread, followed by the rules of docs/format.md. */
static struct model {
    uint64_t seed;
    uint32_t stack[CHUNKS * PT_CHUNK_WORDS_MAX];
    size_t depth;
    uint64_t stack_id, now_ns;
} model;

static struct expected {
    struct pt_chunk_head head;
    uint32_t frames[PT_CHUNK_FRAMES_MAX], tags[PT_CHUNK_WORDS_MAX], times[PT_CHUNK_WORDS_MAX];
    uint64_t payload[PT_CHUNK_WORDS_MAX];
} expected[CHUNKS];

static uint64_t words[PT_CHUNK_WORDS_MAX];

static uint32_t below(uint32_t limit)
{
    return random_below(&model.seed, limit);
}

static uint32_t next_tag(const struct profile *profile)
{
    uint32_t symbol = 1 + below(profile->symbols);
    if (below(1000) < profile->switch_permille)
        return pt_tag_extended(PT_EVENT_SWITCH, below(3), 0);
    if (below(1000) < profile->extended_permille)
        return below(3)
                   ? pt_tag_extended(3 + below(253), below(9) ? below(3) : below(256), below(8192))
                   : pt_tag(PT_OP_LINE, symbol);
    if (below(100) < profile->enter_percent)
        return pt_tag(PT_OP_CALL + below(3), symbol);
    /* A stray exit names a frame on either side of the search's limit, or none. */
    size_t back = below(100) < profile->stray_percent ? below(2 * PT_EXIT_SEARCH_DEPTH) : 0;
    return pt_tag(PT_OP_EXIT + below(2),
                  back < model.depth ? model.stack[model.depth - 1 - back] : symbol);
}

struct repeat {
    uint32_t left, distance;
};

static bool is_stray(uint32_t tag)
{
    return pt_tag_leaves(tag) &&
           (!model.depth || model.stack[model.depth - 1] != pt_tag_symbol(tag));
}

static uint32_t next_or_repeated_tag(const struct profile *profile, const struct expected *chunk,
                                     struct repeat *repeat)
{
    uint32_t count = chunk->head.event_count;
    if (!repeat->left && count && below(100) < profile->repeat_percent)
        *repeat = (struct repeat){below(profile->repeat_max),
                                  1 + below(below(2) || count < 40 ? count : 40)};
    if (repeat->left) {
        uint32_t tag = chunk->tags[count - repeat->distance];
        repeat->left--;
        if (!is_stray(tag) || below(1000) < profile->repeated_stray_permille)
            return tag;
        repeat->left = 0;
    }
    uint32_t tag = next_tag(profile);
    bool avoids_strays = profile->repeat_percent && !profile->stray_percent;
    return avoids_strays && is_stray(tag) ? pt_tag(PT_OP_CALL, 1) : tag;
}

static uint32_t next_time(const struct profile *profile, uint32_t time)
{
    static const uint32_t edges[] = {254, 255, 256, 257, 511, 1023, 1024, 65535, 65536};
    if (below(1000) < profile->backwards_permille)
        return time - below(time < 600 ? time + 1 : 600);
    if (below(1000) >= profile->long_permille)
        return time + below(1u << below(11));
    return time + (below(2) ? edges[below(PT_COUNT_OF(edges))] : below(20000));
}

static void follow(uint32_t tag, const uint64_t *payload)
{
    enum pt_op op = pt_tag_op(tag);
    if (op == PT_OP_CALL || op == PT_OP_RESUME || op == PT_OP_OPEN) {
        model.stack[model.depth++] = pt_tag_symbol(tag);
    } else if (op == PT_OP_EXIT || op == PT_OP_UNWIND) {
        for (size_t back = 1; back <= 64 && back <= model.depth; back++)
            if (model.stack[model.depth - back] == pt_tag_symbol(tag)) {
                model.depth -= back;
                break;
            }
    } else if (op == PT_OP_EXTENDED && pt_tag_type(tag) == PT_EVENT_SWITCH &&
               pt_tag_payload_words(tag)) {
        model.depth = 0;
        model.stack_id = *payload;
    }
}

static void generate(const struct profile *profile, struct expected *chunk, uint32_t sequence)
{
    static const uint32_t sizes[] = {1, 63, 64, 65, 128, 129, 5000, PT_CHUNK_WORDS_MAX};
    struct pt_chunk_head *head = &chunk->head;
    *head = (struct pt_chunk_head){
        .thread = 1,
        .sequence = sequence,
        .start_ns = model.now_ns,
        .stack_id = model.stack_id,
        .unit_ns = 1 + below(PT_CHUNK_UNIT_MAX),
        .depth = (uint32_t)model.depth,
        .frame_count = (uint32_t)(model.depth < 4096 ? model.depth : 4096),
    };
    for (size_t i = 0; i < head->frame_count; i++)
        chunk->frames[i] = pt_tag(PT_OP_OPEN, model.stack[model.depth - head->frame_count + i]);

    uint32_t size = sizes[below(PT_COUNT_OF(sizes))], time = 0;
    struct repeat repeat = {0};
    while (head->event_count + head->payload_count < size) {
        uint32_t tag = next_or_repeated_tag(profile, chunk, &repeat);
        uint32_t count = pt_tag_op(tag) == PT_OP_EXTENDED ? pt_tag_payload_words(tag) : 0;
        if (head->event_count + head->payload_count + count >= size)
            continue;
        uint64_t *payload = chunk->payload + head->payload_count;
        for (uint32_t i = 0; i < count; i++)
            words[PT_CHUNK_WORDS_MAX - ++head->payload_count] = payload[i] = model.seed + i;
        time = next_time(profile, time);
        head->span = time > head->span ? time : head->span;
        chunk->tags[head->event_count] = tag;
        chunk->times[head->event_count] = head->span;
        words[head->event_count++] = event_word(time, tag);
        follow(tag, payload);
    }
    model.now_ns = pt_chunk_end_ns(head);
}

static void compare(const struct pt_chunk *chunk, const struct expected *wanted)
{
    const struct pt_chunk_head *head = &wanted->head;
    assert_memory_equal(&chunk->head, head, offsetof(struct pt_chunk_head, long_delta_count));
    assert_int_equal(chunk->head.payload_count, head->payload_count);
    assert_memory_equal(chunk->frames, wanted->frames, head->frame_count * sizeof(uint32_t));
    assert_memory_equal(chunk->tags, wanted->tags, head->event_count * sizeof(uint32_t));
    assert_memory_equal(chunk->times, wanted->times, head->event_count * sizeof(uint32_t));
    assert_memory_equal(chunk->payload, wanted->payload, head->payload_count * sizeof(uint64_t));
}

static void write_chunks(struct sample *sample, const struct profile *profile)
{
    struct pt_stack stack = {0}, portable_stack = {0};
    struct pt_encoder *portable_encoder = pt_encoder_new();
    sample_begin(sample, 0, NULL);
    for (uint32_t i = 0; i < CHUNKS; i++) {
        generate(profile, &expected[i], i);
        const struct pt_chunk_head *wanted = &expected[i].head;
        struct pt_chunk_head head = {.thread = 1,
                                     .sequence = i,
                                     .event_count = wanted->event_count,
                                     .start_ns = wanted->start_ns,
                                     .unit_ns = wanted->unit_ns};
        pt_cpu_set_portable(true);
        struct pt_encoded portable =
            pt_encode_chunk(portable_encoder, &head, words, PT_CHUNK_WORDS_MAX, &portable_stack);
        pt_cpu_set_portable(false);
        struct pt_encoded record =
            pt_encode_chunk(sample->encoder, &head, words, PT_CHUNK_WORDS_MAX, &stack);
        assert_int_equal(record.size, portable.size);
        assert_memory_equal(record.bytes, portable.bytes, record.size);
        sample_append(sample, record);
    }
    pt_stack_release(&stack);
    pt_stack_release(&portable_stack);
    pt_encoder_free(portable_encoder);
    sample_add_end(sample);
    sample_save(sample);
}

/* Gives the greatest depth that a chunk started at. */
static uint32_t round_trip(struct sample *sample, struct profile profile)
{
    struct pt_decoder *decoder = pt_decoder_new();
    uint32_t deepest = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        model.seed = seed;
        model.depth = model.stack_id = model.now_ns = 0;
        write_chunks(sample, &profile);
        struct pt_image *image;
        assert_int_equal(pt_image_open(sample->path, &image), PT_READ_OK);
        const struct pt_image_facts *facts = pt_image_facts(image);
        assert_int_equal(facts->damage_count, 0);
        assert_int_equal(facts->threads[0].chunk_count, CHUNKS);
        for (size_t i = 0; i < CHUNKS; i++) {
            const struct pt_chunk_ref *ref = &facts->threads[0].chunks[i];
            struct pt_chunk chunk;
            pt_cpu_set_portable((seed + i) % 2);
            assert_int_equal(pt_decoder_load(decoder, image, ref, &chunk), PT_READ_OK);
            compare(&chunk, &expected[i]);
            assert_int_equal(ref->whole_stack, chunk.head.depth <= 4096);
            deepest = chunk.head.depth > deepest ? chunk.head.depth : deepest;
        }
        pt_image_close(image);
    }
    pt_decoder_free(decoder);
    return deepest;
}

static void plain_calls(void **state)
{
    round_trip(*state, (struct profile){.enter_percent = 50, .symbols = 20});
}

static void long_deltas(void **state)
{
    round_trip(*state, (struct profile){.enter_percent = 50, .long_permille = 10, .symbols = 20});
    round_trip(*state, (struct profile){.enter_percent = 50, .long_permille = 1000, .symbols = 2});
}

static void times_going_backwards(void **state)
{
    round_trip(*state, (struct profile){.backwards_permille = 10, .symbols = 20});
    round_trip(*state, (struct profile){.backwards_permille = 300, .symbols = 20});
}

static void payloads_and_switches(void **state)
{
    round_trip(*state, (struct profile){.enter_percent = 60,
                                        .extended_permille = 300,
                                        .switch_permille = 5,
                                        .long_permille = 50,
                                        .symbols = PT_SYMBOL_MAX});
}

static void deep_stacks(void **state)
{
    assert_true(round_trip(*state, (struct profile){.enter_percent = 70, .symbols = 9}) > 4096);
}

static void stray_exits(void **state)
{
    round_trip(*state, (struct profile){.enter_percent = 90, .stray_percent = 40, .symbols = 5000});
    round_trip(*state, (struct profile){.enter_percent = 50, .stray_percent = 90, .symbols = 3});
}

static void repeats(void **state)
{
    struct profile profile = {
        .enter_percent = 45, .symbols = 3, .repeat_percent = 50, .repeat_max = 100};
    round_trip(*state, profile);
    profile.repeat_max = 3000;
    profile.extended_permille = profile.long_permille = 20;
    round_trip(*state, profile);
}

/* After either, a repeat no longer does to the stack what its source did. */
static void repeats_with_strays_and_switches(void **state)
{
    struct profile profile = {.enter_percent = 50,
                              .symbols = 4,
                              .repeat_percent = 30,
                              .repeat_max = 400,
                              .repeated_stray_permille = 20};
    round_trip(*state, profile);
    profile.repeated_stray_permille = 0;
    profile.switch_permille = 3;
    profile.extended_permille = 10;
    round_trip(*state, profile);
}

static void encoder_refuses_what_does_not_fit(void **state)
{
    struct sample *sample = *state;
    struct pt_chunk_head head = {.thread = 1, .event_count = 1, .unit_ns = 1};
    words[0] = event_word(PT_CHUNK_SPAN_MAX, pt_tag_extended(PT_EVENT_COUNTER, 2, 0));
    assert_int_not_equal(pt_encode_chunk(sample->encoder, &head, words, 3, NULL).size, 0);
    assert_int_equal(pt_encode_chunk(sample->encoder, &head, words, 2, NULL).size, 0);
    words[0] = event_word(PT_CHUNK_SPAN_MAX + 1, pt_tag(PT_OP_CALL, 1));
    assert_int_equal(pt_encode_chunk(sample->encoder, &head, words, 3, NULL).size, 0);
    head.event_count = 0;
    assert_int_equal(pt_encode_chunk(sample->encoder, &head, words, 3, NULL).size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(plain_calls),
        SAMPLE_TEST(long_deltas),
        SAMPLE_TEST(times_going_backwards),
        SAMPLE_TEST(payloads_and_switches),
        SAMPLE_TEST(deep_stacks),
        SAMPLE_TEST(stray_exits),
        SAMPLE_TEST(repeats),
        SAMPLE_TEST(repeats_with_strays_and_switches),
        SAMPLE_TEST(encoder_refuses_what_does_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
