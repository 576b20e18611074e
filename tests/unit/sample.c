#include "tests/unit/sample.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAMPLE_CAPACITY (64u << 20)
#define CHUNK_INTERVAL_NS 100000

int sample_setup(void **state)
{
    struct sample *sample = *state = calloc(1, sizeof *sample);
    const char *parent = getenv("TMPDIR");
    if (!sample)
        return -1;
    snprintf(sample->directory, sizeof sample->directory, "%s/pytrace-unit-XXXXXX",
             parent ? parent : "/tmp");
    sample->encoder = pt_encoder_new();
    sample->bytes = malloc(SAMPLE_CAPACITY);
    if (!sample->encoder || !sample->bytes || !mkdtemp(sample->directory))
        return -1;
    snprintf(sample->path, PATH_MAX, "%s/named.file.7.0" PT_TRACE_SUFFIX, sample->directory);
    snprintf(sample->live_path, PATH_MAX, "%s/named.file.7.0" PT_LIVE_SUFFIX, sample->directory);
    return 0;
}

int sample_teardown(void **state)
{
    struct sample *sample = *state;
    if (sample->live)
        munmap(sample->live, SAMPLE_LIVE_SIZE);
    unlink(sample->path);
    unlink(sample->live_path);
    int result = rmdir(sample->directory);
    pt_encoder_free(sample->encoder);
    free(sample->bytes);
    free(sample);
    return result;
}

void sample_begin(struct sample *sample, uint64_t process_flags, const char *buffers)
{
    const struct pt_entry process = {
        PT_ENTRY_PROCESS,
        {42, 41, 4, SAMPLE_START_NS, 77, process_flags},
        {pt_text_of("run"),
         pt_text_of("host"),
         pt_text_of("3.13.0"),
         {"python\0app.py", 14},
         pt_text_of(buffers),
         pt_text_of("/app")},
    };
    uint8_t *record = sample->bytes + PT_FILE_HEADER_SIZE;
    size_t body_size = pt_entry_encode(&process, record + PT_RECORD_FRAME_SIZE);
    pt_file_header_encode(sample->bytes);
    sample->size = PT_FILE_HEADER_SIZE + pt_record_frame(record, PT_RECORD_PROCESS, 0, body_size);
}

void sample_splice(struct sample *sample, size_t offset, size_t size, const void *bytes,
                   size_t new_size)
{
    assert_true(sample->size - size + new_size <= SAMPLE_CAPACITY);
    uint8_t *at = sample->bytes + offset;
    memmove(at + new_size, at + size, sample->size - offset - size);
    memcpy(at, bytes, new_size);
    sample->size += new_size - size;
}

size_t sample_append(struct sample *sample, struct pt_encoded record)
{
    size_t offset = sample->size;
    assert_int_not_equal(record.size, 0);
    sample_splice(sample, offset, 0, record.bytes, record.size);
    return offset;
}

static size_t encode_symbol(uint32_t id, uint8_t *out)
{
    const struct pt_entry symbol = {PT_ENTRY_SYMBOL, {id}, {pt_text_of("work")}};
    return pt_entry_encode(&symbol, out);
}

size_t sample_add_symbol(struct sample *sample, uint32_t id)
{
    uint8_t entry[64];
    size_t size = encode_symbol(id, entry);
    return sample_append(sample, pt_encode_entries(sample->encoder, entry, size));
}

/* Every column has something: a long delta, a payload, and a frame left open. */
static struct pt_chunk_head fill_words(uint64_t *words, uint32_t thread, uint32_t sequence)
{
    const uint64_t events[SAMPLE_CHUNK_EVENTS] = {
        event_word(0, pt_tag(PT_OP_CALL, 1)),
        event_word(7, pt_tag(PT_OP_CALL, 2)),
        event_word(9, pt_tag(PT_OP_LINE, 12)),
        event_word(900, pt_tag_extended(PT_EVENT_TRACER_PAUSE, 1, 0)),
        event_word(901, pt_tag(PT_OP_EXIT, 2)),
        event_word(1000, pt_tag(PT_OP_LINE, 3)),
    };
    memcpy(words, events, sizeof events);
    words[SAMPLE_SLOT_WORDS - 1] = 800;
    return (struct pt_chunk_head){
        .thread = thread,
        .tid = 41 + thread,
        .sequence = sequence,
        .event_count = SAMPLE_CHUNK_EVENTS,
        .start_ns = SAMPLE_START_NS + (uint64_t)sequence * CHUNK_INTERVAL_NS,
        .unit_ns = SAMPLE_UNIT_NS,
    };
}

size_t sample_add_chunk(struct sample *sample, uint32_t thread, uint32_t sequence)
{
    uint64_t words[SAMPLE_SLOT_WORDS];
    struct pt_chunk_head head = fill_words(words, thread, sequence);
    struct pt_stack stack = {0};
    const uint32_t call = pt_tag(PT_OP_CALL, 1);
    for (uint32_t i = 0; i < sequence; i++)
        pt_stack_follow(&stack, &call, 1, NULL);
    struct pt_encoded record =
        pt_encode_chunk(sample->encoder, &head, words, SAMPLE_SLOT_WORDS, &stack);
    pt_stack_release(&stack);
    return sample_append(sample, record);
}

size_t sample_add_end(struct sample *sample)
{
    uint8_t record[PT_END_RECORD_SIZE];
    pt_end_encode(&(struct pt_end){.offset = sample->size, .time_ns = UINT64_C(1) << 50}, record);
    return sample_append(sample, (struct pt_encoded){record, sizeof record});
}

void sample_reseal(struct sample *sample, size_t offset)
{
    uint8_t *record = sample->bytes + offset;
    pt_record_frame(record, pt_get16(record + 8), pt_get32(record + 12), pt_get32(record + 16));
}

void sample_save(const struct sample *sample)
{
    /* Truncating to nothing first would make ext4 flush the file at each close. */
    int fd = open(sample->path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(fd, sample->bytes, sample->size), sample->size);
    assert_int_equal(ftruncate(fd, (off_t)sample->size), 0);
    close(fd);
}

struct reading sample_read(const struct sample *sample)
{
    sample_save(sample);
    return read_everything(sample->path);
}

void sample_add_live_file(struct sample *sample)
{
    if (sample->live)
        munmap(sample->live, SAMPLE_LIVE_SIZE);
    int fd = open(sample->live_path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(ftruncate(fd, SAMPLE_LIVE_SIZE), 0);
    struct pt_live_header *live = sample->live =
        mmap(NULL, SAMPLE_LIVE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(live != MAP_FAILED);
    close(fd);
    memcpy(live->magic, PT_LIVE_MAGIC, sizeof live->magic);
    live->major = PT_FORMAT_MAJOR;
    live->slot_size = SAMPLE_SLOT_SIZE;
    live->unit_ns = SAMPLE_UNIT_NS;
    live->checksum = pt_checksum(live, offsetof(struct pt_live_header, checksum));
    live->slot_count = SAMPLE_SLOTS;
    live->trace_size = sample->size;
}

struct pt_live_slot *sample_slot(const struct sample *sample, size_t index)
{
    return (void *)((uint8_t *)sample->live + PT_LIVE_SLOTS_OFFSET + index * SAMPLE_SLOT_SIZE);
}

void sample_fill_slot(struct sample *sample, size_t index, uint32_t thread, uint32_t sequence)
{
    struct pt_live_slot *slot = sample_slot(sample, index);
    struct pt_chunk_head head = fill_words(slot->words, thread, sequence);
    slot->thread = head.thread;
    slot->tid = head.tid;
    slot->first_sequence = UINT32_MAX;
    slot->start_ns = head.start_ns;
    slot->state = pt_live_state(slot->first_sequence + sequence, head.event_count);
}

void sample_add_pending_symbol(struct sample *sample, uint32_t id)
{
    uint8_t *entries = (uint8_t *)sample->live + PT_LIVE_ENTRIES_OFFSET;
    uint64_t state = sample->live->entries_state;
    sample->live->entries_state = state + encode_symbol(id, entries + (uint32_t)state);
}

uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*seed >> 32) * limit >> 32);
}
