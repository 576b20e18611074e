/* Records whose checksums are right, and whose content is false or from a later version. */
#include "format/base/cpu.h"
#include "tests/unit/sample.h"

#include <zstd.h>

#define FIELD(name) offsetof(struct pt_chunk_head, name)

static void expect_one_chunk(const struct sample *sample, size_t faults)
{
    struct reading reading = sample_read(sample);
    assert_int_equal(reading.status, PT_READ_OK);
    assert_int_equal(reading.faults, faults);
    assert_int_equal(reading.events, SAMPLE_CHUNK_EVENTS);
}

static void false_chunk_heads(void **state)
{
    static const struct {
        size_t offset;
        uint32_t value;
    } cases[] = {
        {FIELD(thread), 0},
        {FIELD(event_count), 0},
        {FIELD(event_count), SAMPLE_CHUNK_EVENTS - 1},
        {FIELD(event_count), SAMPLE_CHUNK_EVENTS + 1},
        {FIELD(event_count), PT_CHUNK_WORDS_MAX},
        {FIELD(event_count), UINT32_MAX},
        {FIELD(start_ns), 0}, /* before the first chunk ends */
        {FIELD(start_ns) + 4, UINT32_MAX},
        {FIELD(unit_ns), 0},
        {FIELD(unit_ns), PT_CHUNK_UNIT_MAX + 1},
        {FIELD(span), 999},
        {FIELD(span), 1001},
        {FIELD(span), PT_CHUNK_SPAN_MAX + 1},
        {FIELD(depth), 0},
        {FIELD(depth), PT_DEPTH_UNKNOWN},
        {FIELD(frame_count), 0},
        {FIELD(frame_count), UINT32_MAX},
        {FIELD(long_delta_count), 1},
        {FIELD(long_delta_count), UINT32_MAX},
        {FIELD(payload_count), 0},
        {FIELD(payload_count), UINT32_MAX},
        {FIELD(tags_size), 0},
        {FIELD(deltas_size), UINT32_MAX},
        {FIELD(extras_size), 1u << 31},
    };
    struct sample *sample = *state;
    for (size_t i = 0; i < PT_COUNT_OF(cases); i++) {
        sample_begin(sample, 0, NULL);
        sample_add_chunk(sample, 1, 0);
        size_t chunk = sample_add_chunk(sample, 1, 1);
        pt_put32(sample->bytes + chunk + PT_RECORD_FRAME_SIZE + cases[i].offset, cases[i].value);
        sample_reseal(sample, chunk);
        sample_add_end(sample);
        expect_one_chunk(sample, 1);
    }
}

struct columns_v1 {
    struct __attribute__((packed)) {
        uint8_t codes[3];
        uint32_t frame, literals[2];
    } tags;
    uint8_t deltas[3];
    uint32_t long_deltas[2];
    uint32_t span;
    uint64_t start_ns;
};

static uint32_t add_column(uint8_t **at, const void *bytes, size_t size)
{
    size_t frame_size = ZSTD_compress(*at, 100, bytes, size, 1);
    *at += frame_size;
    return (uint32_t)frame_size;
}

static size_t faults_of_v1(struct sample *sample, struct columns_v1 columns)
{
    uint8_t record[512], *body = record + PT_RECORD_FRAME_SIZE + PT_CHUNK_HEAD_SIZE, *at = body;
    struct pt_chunk_head head = {.thread = 1,
                                 .event_count = 3,
                                 .start_ns = columns.start_ns,
                                 .unit_ns = 1,
                                 .span = columns.span,
                                 .depth = 1,
                                 .frame_count = 1,
                                 .long_delta_count = 2};
    head.tags_size = add_column(&at, &columns.tags, sizeof columns.tags);
    head.deltas_size = add_column(&at, columns.deltas, sizeof columns.deltas);
    head.extras_size = add_column(&at, columns.long_deltas, sizeof columns.long_deltas);
    memcpy(record + PT_RECORD_FRAME_SIZE, &head, PT_CHUNK_HEAD_SIZE);
    size_t size =
        pt_record_frame(record, PT_RECORD_CHUNK_V1, PT_CHUNK_HEAD_SIZE, (size_t)(at - body));
    sample_begin(sample, 0, NULL);
    sample_append(sample, (struct pt_encoded){record, size});
    return sample_read(sample).faults;
}

static void false_columns_of_version_1(void **state)
{
    const uint32_t call = pt_tag(PT_OP_CALL, 1);
    const struct columns_v1 sound = {
        {{255, 0, 255}, pt_tag(PT_OP_OPEN, 1), {call, call}}, {255, 1, 255}, {300, 400}, 701};
    struct columns_v1 cases[] = {sound, sound, sound, sound, sound,
                                 sound, sound, sound, sound, sound};
    cases[0].tags.frame = call;
    cases[1].tags.literals[1] = call | 7;
    cases[2].tags.literals[0] = pt_tag_extended(PT_EVENT_SWITCH, 1, 0);
    cases[3].deltas[1] = 255; /* an escape too many */
    cases[3].span = 300 + 400 + 255;
    cases[4].deltas[2] = 0; /* one too few */
    cases[4].span = 301;
    cases[5].long_deltas[0] += 1u << 31; /* the sum is right modulo 2^32 */
    cases[5].long_deltas[1] += 1u << 31;
    cases[6].start_ns = INT64_MAX - 700;
    cases[7].tags.codes[1] = 1;   /* before it has a meaning */
    cases[8].tags.codes[1] = 255; /* a literal too few */
    cases[9].tags.codes[2] = 0;   /* one too many */
    assert_int_equal(faults_of_v1(*state, sound), 0);
    for (size_t i = 0; i < PT_COUNT_OF(cases); i++)
        assert_int_equal(faults_of_v1(*state, cases[i]), 1);
}

#define BYTES(literal) ((struct pt_text){literal, sizeof(literal) - 1})

/* The body of a chunk of nine events. */
struct body {
    struct pt_text tags, residuals, extras, low_bits;
    uint32_t span;
};

static size_t faults_of(struct sample *sample, struct body parts)
{
    uint8_t record[512], *body = record + PT_RECORD_FRAME_SIZE + PT_CHUNK_HEAD_SIZE, *at = body;
    struct pt_chunk_head head = {.thread = 1,
                                 .event_count = 9,
                                 .unit_ns = 1,
                                 .span = parts.span,
                                 .depth = 1,
                                 .frame_count = 1,
                                 .long_delta_count = 1};
    head.tags_size = add_column(&at, parts.tags.bytes, parts.tags.size);
    head.deltas_size = add_column(&at, parts.residuals.bytes, parts.residuals.size);
    head.extras_size = add_column(&at, parts.extras.bytes, parts.extras.size);
    at = mempcpy(at, parts.low_bits.bytes, parts.low_bits.size);
    memcpy(record + PT_RECORD_FRAME_SIZE, &head, PT_CHUNK_HEAD_SIZE);
    size_t size = pt_record_frame(record, PT_RECORD_CHUNK, PT_CHUNK_HEAD_SIZE, (size_t)(at - body));
    sample_begin(sample, 0, NULL);
    sample_append(sample, (struct pt_encoded){record, size});
    return sample_read(sample).faults;
}

#define FRAME "\x0e\0\0\0"
#define LONG_DELTA "\0\x10\0\0"

static void false_columns(void **state)
{
    /* A literal call in bucket 16, which is 32 and three low bits; eight repeats of it, of which
     * the last is long. Only the first has low bits that are not zero. */
    const struct body valid = {BYTES(FRAME "\x01\x18\x08\x01\0"), BYTES("\x66\x66\x66\x66\x0f"),
                               BYTES(LONG_DELTA "\x24"), BYTES("\x05\0\0"), 8 * 32 + 5 + 4096};
    const struct body changes[] = {
        {.tags = BYTES("\x0e\0")},                                   /* no room for the frame */
        {.tags = BYTES("\x0c\0\0\0\x01\x18\x08\x01\0")},             /* the frame is a call */
        {.tags = BYTES(FRAME "\x01\x1e\x08\x01\0")},                 /* op 7 */
        {.tags = BYTES(FRAME "\x01\x80\x20\x08\x01\0")},             /* payload is missing */
        {.tags = BYTES(FRAME "\x01\x98\x80\x80\x80\x20\x08\x01\0")}, /* a literal of 34 bits */
        {.tags = BYTES(FRAME "\x0a\x18\0\0\0\0\0\0\0\0\0")},         /* too many literals */
        {.tags = BYTES(FRAME "\x01\x18\x09\x01\0")},                 /* too long a repeat */
        {.tags = BYTES(FRAME "\x01\x18\x07\x01\0")},                 /* too short a one */
        {.tags = BYTES(FRAME "\x01\x18\0\x01\0\0\x08\x01\0")},       /* an empty one */
        {.tags = BYTES(FRAME "\x01\x18\x08\0\0")},                   /* no distance */
        {.tags = BYTES(FRAME "\x01\x18\x08\x02\0")},                 /* a source before the start */
        {.tags = BYTES(FRAME "\x01\x18\x08\x01")},                   /* half a distance */
        {.tags = BYTES(FRAME "\x01\x18\x08\x01\0\0")},               /* a byte to spare */
        {.residuals = BYTES("\x66\x66\x66\x66")},
        {.residuals = BYTES("\x66\x66\x66\xf6\x0f")}, /* an escape too many */
        {.extras = BYTES(LONG_DELTA "\x24\x24")},     /* one too few */
        {.extras = BYTES(LONG_DELTA "\x25")},         /* no such bucket */
        {.extras = BYTES(LONG_DELTA "\xa4")},
        {.extras = BYTES(LONG_DELTA "\0"), .span = 8 * 32 + 5}, /* the long delta is not used */
        {.extras = BYTES("\0\x10")},
        {.low_bits = BYTES("\x05\0")},
        {.low_bits = BYTES("\x05\0\0\0")},
        {.low_bits = BYTES("\x04\0\0")},
        /* The first two are in buckets 0 and -6. */
        {.residuals = BYTES("\x0f\x66\x66\x66\x0f"), .extras = BYTES(LONG_DELTA "\0\x24")},
    };
    for (int is_portable = 1; is_portable >= 0; is_portable--) {
        pt_cpu_set_portable(is_portable);
        assert_int_equal(faults_of(*state, valid), 0);
        for (size_t i = 0; i < PT_COUNT_OF(changes); i++) {
            const struct body *change = &changes[i];
            const struct body forged = {
                change->tags.size ? change->tags : valid.tags,
                change->residuals.size ? change->residuals : valid.residuals,
                change->extras.size ? change->extras : valid.extras,
                change->low_bits.size ? change->low_bits : valid.low_bits,
                change->span ?: valid.span,
            };
            assert_int_equal(faults_of(*state, forged), 1);
        }
    }
}

static void false_entries(void **state)
{
    struct sample *sample = *state;
    const uint32_t sizes[] = {0, 1, 1000, PT_ENTRIES_MAX + 1, UINT32_MAX};
    for (size_t i = 0; i < PT_COUNT_OF(sizes); i++) {
        sample_begin(sample, 0, NULL);
        size_t names = sample_add_symbol(sample, 1);
        pt_put32(sample->bytes + names + PT_RECORD_FRAME_SIZE, sizes[i]);
        sample_reseal(sample, names);
        sample_add_chunk(sample, 1, 0);
        expect_one_chunk(sample, 1);
    }
    const uint8_t endless[] = {PT_ENTRY_SYMBOL, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 1};
    sample_append(sample, pt_encode_entries(sample->encoder, endless, sizeof endless));
    expect_one_chunk(sample, 2);
}

static void set_header_field(struct sample *sample, size_t offset, uint16_t value)
{
    sample_begin(sample, 0, NULL);
    sample_add_chunk(sample, 1, 0);
    pt_put16(sample->bytes + offset, value);
    pt_put32(sample->bytes + 20, pt_checksum(sample->bytes, 20));
}

static void later_versions(void **state)
{
    struct sample *sample = *state;
    struct pt_identity identity;
    set_header_field(sample, 8, PT_FORMAT_MAJOR + 1);
    assert_int_equal(sample_read(sample).status, PT_READ_NEWER);
    assert_int_equal(pt_identity_read(sample->path, &identity), PT_READ_NEWER);
    assert_int_equal(identity.major, PT_FORMAT_MAJOR + 1);
    set_header_field(sample, 12, 1); /* a required flag */
    assert_int_equal(sample_read(sample).status, PT_READ_NEWER);
    set_header_field(sample, 10, 9); /* the minor version */
    expect_one_chunk(sample, 0);
    set_header_field(sample, 16, 1); /* an optional flag */
    expect_one_chunk(sample, 0);
}

static void set_record_flags(uint8_t *record, uint16_t flags)
{
    pt_put16(record + 10, flags);
    pt_put32(record + 4, pt_checksum(record + 8, PT_RECORD_FRAME_SIZE - 8 + pt_get32(record + 12)));
}

static void later_records(void **state)
{
    struct sample *sample = *state;
    sample_begin(sample, 0, NULL);
    size_t unknown = sample_add_chunk(sample, 2, 0);
    pt_put16(sample->bytes + unknown + 8, 999);
    sample_reseal(sample, unknown);
    size_t longer = sample_add_chunk(sample, 1, 0);
    sample_splice(sample, longer + PT_RECORD_FRAME_SIZE + PT_CHUNK_HEAD_SIZE, 0, "more", 4);
    pt_put32(sample->bytes + longer + 12, PT_CHUNK_HEAD_SIZE + 4);
    sample_reseal(sample, longer);
    set_record_flags(sample->bytes + longer, 0x100);
    expect_one_chunk(sample, 0);
    set_record_flags(sample->bytes + sample_add_chunk(sample, 1, 1), 1);
    expect_one_chunk(sample, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(false_chunk_heads), SAMPLE_TEST(false_columns_of_version_1),
        SAMPLE_TEST(false_columns),     SAMPLE_TEST(false_entries),
        SAMPLE_TEST(later_versions),    SAMPLE_TEST(later_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
