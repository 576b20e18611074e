#include "tests/unit/recording.h"

#include "agent/os/message.h"
#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "agent/session/config.h"
#include "tests/unit/sample.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE_BITS 23 /* a line event's operand is | writer | line | */
#define LINES_PER_CALL 100
#define NAME_COUNT 500
#define HANG_SECONDS 250

struct recording *recording;

bool start_recorder(uint64_t keep_last)
{
    pt_message_init();
    pt_clock_init();
    static struct pt_config *config;
    if (!(config = pt_config_load((char *[]){"recording", NULL}, "", false)))
        return false;
    config->settings.keep_last = keep_last;
    return pt_recorder_init(config) && pt_recorder_get();
}

void finish_recorder(void (*finish)(void))
{
    for (size_t i = 0; i < RECORDING_WRITERS; i++)
        recording->promised[i] = recording->written[i];
    finish();
}

/* Long names, so that they also overflow the pending entries. */
static void record_call(uint32_t number)
{
    char name[400];
    snprintf(name, sizeof name, "%0*u", (int)sizeof name - 1, number % NAME_COUNT);
    struct pt_text text = pt_text_of(name);
    struct pt_symbol function = {.name = text, .module = text, .file = text};
    uint32_t symbol = pt_record_generation() ? pt_record_symbol(&function) : 0;
    if (symbol) {
        pt_record(pt_tag(PT_OP_CALL, symbol));
        pt_record(pt_tag(PT_OP_EXIT, symbol));
    }
}

void write_lines(uint32_t writer, uint32_t count)
{
    for (uint32_t line = recording->written[writer] + 1; count--; line++) {
        if (line % LINES_PER_CALL == 0)
            record_call(line / LINES_PER_CALL);
        pt_record(pt_tag(PT_OP_LINE, writer << LINE_BITS | line));
        atomic_store_explicit(&recording->written[writer], line, memory_order_release);
    }
}

static bool count_symbol(void *count, const struct pt_entry *entry)
{
    uint64_t id = entry->type == PT_ENTRY_SYMBOL ? entry->numbers[PT_SYMBOL_ID] : 0;
    assert_true(id <= *(uint64_t *)count + 1);
    *(uint64_t *)count += id > *(uint64_t *)count;
    return true;
}

static void read_events(const struct pt_chunk *chunk, uint64_t symbol_count)
{
    for (size_t i = 0; i < chunk->head.event_count; i++) {
        uint32_t operand = pt_tag_symbol(chunk->tags[i]), line = operand % (1u << LINE_BITS);
        if (pt_tag_op(chunk->tags[i]) == PT_OP_CALL)
            assert_in_range(operand, 1, symbol_count);
        if (pt_tag_op(chunk->tags[i]) != PT_OP_LINE)
            continue;
        struct found_lines *found = &recording->found[operand >> LINE_BITS];
        if (found->last)
            assert_int_equal(line, found->last + 1);
        *found = (struct found_lines){found->first ?: line, line};
    }
}

static void read_image(const char *path)
{
    struct pt_image *image;
    struct pt_decoder *decoder = pt_decoder_new();
    uint64_t symbol_count = 0;
    assert_int_equal(pt_image_open(path, &image), PT_READ_OK);
    const struct pt_image_facts *facts = pt_image_facts(image);
    assert_string_equal(facts->damage_count ? facts->damage[0].what : "", "");
    assert_int_equal(pt_image_visit_entries(image, count_symbol, &symbol_count), PT_READ_OK);
    for (size_t t = 0; t < facts->thread_count; t++)
        for (size_t c = 0; c < facts->threads[t].chunk_count; c++) {
            struct pt_chunk chunk;
            assert_int_equal(pt_decoder_load(decoder, image, &facts->threads[t].chunks[c], &chunk),
                             PT_READ_OK);
            read_events(&chunk, symbol_count);
        }
    recording->has_trace = true;
    recording->lost_events = facts->lost_events;
    recording->complete = facts->complete;
    recording->stopped = facts->stopped;
    recording->trimmed = facts->trimmed;
    recording->tail_missing = facts->tail_missing;
    pt_decoder_free(decoder);
    pt_image_close(image);
}

static void read_directory(const char *directory)
{
    char pattern[PATH_MAX];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*" PT_TRACE_SUFFIX, directory);
    glob(pattern, 0, NULL, &files);
    assert_in_range(files.gl_pathc, 0, 1);
    if (files.gl_pathc)
        read_image(files.gl_pathv[0]);
    globfree(&files);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void be_child(void (*scenario)(void), const char *directory, int messages)
{
    /* cmocka's handler would carry on with the other tests in here. */
    if (signal(SIGSEGV, SIG_DFL) == SIG_ERR || signal(SIGBUS, SIG_DFL) == SIG_ERR ||
        dup2(messages, STDERR_FILENO) < 0 || setenv("PYTRACE_OUTPUT", directory, 1))
        abort();
    alarm(HANG_SECONDS);
    scenario();
    _exit(0);
}

const struct recording *record_in_child(void (*scenario)(void))
{
    char directory[256], said[16384] = "";
    snprintf(directory, sizeof directory, "%s/pytrace-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(directory));
    if (!recording)
        recording = mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(recording != MAP_FAILED);
    memset(recording, 0, sizeof *recording);

    int messages = memfd_create("messages", 0), status = -1;
    pid_t child = fork();
    if (!child)
        be_child(scenario, directory, messages);
    assert_int_equal(waitpid(child, &status, 0), child);
    recording->said_something = pread(messages, said, sizeof said - 1, 0) > 0;
    close(messages);
    /* A sanitizer's report is among the messages. */
    if (status || (*said && strstr(said, "Sanitizer")))
        fail_msg("the recording ended with status %#x:\n%s", status, said);
    read_directory(directory);
    assert_int_equal(nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    return recording;
}
