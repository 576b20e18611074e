#include "viewer/report/numba.h"
#include "viewer/commands/reading.h"

#define TEXT_PASSES 3

static struct arguments {
    int format;
    uint64_t passes;
    struct pt_reading reading;
} arguments = {.passes = UINT64_MAX};

static const struct pt_option options[] = {
    {"passes", 0, "N", "the slowest N passes of each (3 in text, else all; 0 for all)",
     pt_parse_count, offsetof(struct arguments, passes), PT_ACCEPTS_COUNT},
    {0},
};

static enum pt_exit report_compilations(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    uint64_t passes = arguments.passes;
    if (passes == UINT64_MAX && arguments.format == PT_REPORT_TEXT)
        passes = TEXT_PASSES;
    pt_numba_report(stdout, input, arguments.format, passes ? passes : UINT64_MAX);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_numba_command = {
    .name = "numba",
    .summary = "show what Numba compiled, and where that time went",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Lists each function and signature that Numba compiled, the slowest first, with\n"
        "its slowest passes and its time on the compiler's and LLVM's locks.",
    .examples = "pytrace numba\n"
                "pytrace numba --passes 10 my-trace",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_compilations,
};
