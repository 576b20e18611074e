/* The input is a PerfStubs filter file. */
#include "format/config/filter_file.h"
#include "tests/fuzz/target.h"

static bool was_refused;

static void complain(const char *message, bool is_fatal)
{
    assert(!was_refused && strstr(message, "filter file input") == message);
    was_refused = is_fatal;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    was_refused = false;
    struct pt_filter_file *filter =
        pt_filter_file_parse((struct pt_text){(const char *)data, size}, "input", complain);
    assert(!filter == was_refused);
    if (filter)
        pt_filter_file_keeps(filter, pt_text_of("solve"), pt_text_of("/app/main.py"));
    pt_filter_file_free(filter);
    return 0;
}
