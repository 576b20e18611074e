#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"
#include "viewer/export/export.h"

#define BY_EXTENSION (-1)

static struct arguments {
    const char *output;
    int format, weight;
    uint64_t max_slices;
    struct pt_reading reading;
} arguments = {.format = BY_EXTENSION, .max_slices = PT_DEFAULT_MAX_SLICES};

static const char *format_name(size_t index)
{
    return pt_export_format_at(index) ? pt_export_format_at(index)->name : NULL;
}

static const char *weight_name(size_t index)
{
    static const char *const names[] = {[PT_WEIGHT_TIME] = "time",
                                        [PT_WEIGHT_CPU] = "cpu",
                                        [PT_WEIGHT_WAIT] = "wait",
                                        [PT_WEIGHT_BYTES] = "bytes",
                                        NULL};
    return names[index];
}

static const struct pt_option options[] = {
    {"output", 'o', "FILE",
     "the file to write, or - for stdout; a name that ends in .gz is gzipped", pt_parse_text,
     offsetof(struct arguments, output), "a file, or - for stdout"},
    {"format", 'f', "FORMAT", "what to write, if FILE's extension doesn't say", pt_parse_choice,
     offsetof(struct arguments, format), .choice = format_name},
    {"max-slices", 0, "N", "a timeline keeps the N longest calls (2M; 0 for all)", pt_parse_count,
     offsetof(struct arguments, max_slices), PT_ACCEPTS_COUNT},
    {"weight", 0, "WEIGHT", "what folded and pprof stacks weigh (time)", pt_parse_choice,
     offsetof(struct arguments, weight), .choice = weight_name},
    {0},
};

static const struct pt_export_format *choose_format(void)
{
    if (arguments.format != BY_EXTENSION)
        return pt_export_format_at((size_t)arguments.format);
    if (!strcmp(arguments.output, "-"))
        return &pt_chrome_format;
    const struct pt_export_format *format = pt_export_format_for(arguments.output);
    if (!format) {
        char *names = pt_option_list_choices(&(struct pt_option){.choice = format_name});
        pt_say("the name '%s' doesn't say which format to write; use an extension such as .json, "
               "or -f with %s",
               arguments.output, names);
        free(names);
    }
    return format;
}

static enum pt_exit convert(char **paths)
{
    if (!arguments.output) {
        pt_say("convert needs a file to write, such as '-o trace.json'");
        return PT_EXIT_USAGE;
    }
    const struct pt_export_format *format = choose_format();
    if (format && !format->is_weighted && arguments.weight != PT_WEIGHT_TIME) {
        pt_say("the %s format can't weigh %s; use -f folded or -f pprof", format->name,
               weight_name((size_t)arguments.weight));
        return PT_EXIT_USAGE;
    }
    enum pt_exit status = format ? pt_reading_open(&arguments.reading, paths) : PT_EXIT_USAGE;
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    if (pt_weight_needs_waits(arguments.weight) &&
        !pt_reading_require_waits(&arguments.reading, "--weight",
                                  weight_name((size_t)arguments.weight)))
        return pt_trace_close(input->trace, PT_EXIT_FAILED);
    bool written = pt_export_perform(format, (struct pt_export){.input = input,
                                                                .path = arguments.output,
                                                                .max_slices = arguments.max_slices,
                                                                .weight = arguments.weight});
    return pt_trace_close(input->trace, written ? PT_EXIT_DONE : PT_EXIT_FAILED);
}

const struct pt_command pt_convert_command = {
    .name = "convert",
    .summary = "write a trace in another tool's format",
    .usage = "-o FILE [OPTIONS] [TRACE...]",
    .description = "Writes a trace in another tool's format, whole or not at all. The extension\n"
                   "chooses it: .pftrace or .json for Perfetto, .otf2, .pstats or .prof, .lprof,\n"
                   ".folded, or .pb.gz for pprof. With '-f tau', FILE is a directory.",
    .examples = "pytrace convert -o trace.json\n"
                "pytrace convert -o slow.json.gz --from 2s --to 2.5s --include @app\n"
                "pytrace convert -o cpu.pb.gz --weight cpu\n"
                "pytrace convert -o allocations.folded --weight bytes\n"
                "pytrace convert -o profiles -f tau",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = convert,
};
