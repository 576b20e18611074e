#include "viewer/export/otf2_archive.h"

#if PT_HAS_OTF2

#include "viewer/base/memory.h"
#include "viewer/export/export.h"
#include "viewer/export/hpc.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"

#include <errno.h>
#include <inttypes.h>
#include <otf2/otf2.h>
#include <stdio.h>
#include <unistd.h>

#define CHUNK_SIZE (1 << 20)
#define MACHINE 0 /* the system tree's root; the hosts follow */

/* For each writer that it makes, libotf2 searches all the locations that the archive has had. So
 * the locations' files are written in batches, each in an archive of its own, and then moved. */
#define BATCH_SIZE 512
#define BATCH_NAME "batch"

struct location {
    const struct pt_thread *thread;
    uint64_t group, events;
};

struct writer {
    struct pt_sink sink;
    const struct pt_trace *trace;
    const char *directory, *name, *shown_path;
    OTF2_Archive *batch; /* NULL between two batches */
    size_t batch_start;  /* its first location */
    OTF2_EvtWriter *events;
    OTF2_GlobalDefWriter *definitions;
    struct pt_nodes nodes;
    struct location *locations;
    size_t location_count;
    uint32_t *regions;   /* by function: its region plus one, or 0 */
    uint32_t *functions; /* by region */
    size_t region_count;
    struct pt_keys strings, hosts;
};

/* libotf2 can't be relied on to close an archive after a failure, so this ends the program, which
 * removes the scratch directory. */
static _Noreturn void fail(const struct writer *writer, const char *cause)
{
    pt_say("cannot write %s: %s", writer->shown_path, cause);
    exit(PT_EXIT_FAILED);
}

/* libotf2 calls this for every failure, including those that it does not return. */
static OTF2_ErrorCode on_error(void *writer, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    if (code == OTF2_WARNING || code == OTF2_DEPRECATED)
        return code;
    fail(writer, OTF2_Error_GetDescription(code));
}

static OTF2_FlushType before_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    return OTF2_FLUSH;
}

/* Refusing a buffer its second chunk makes libotf2 flush it. Otherwise the buffer would grow to
 * 128 MB first. */
static void *lend_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                        uint64_t size)
{
    return *chunk ? NULL : (*chunk = pt_allocated(malloc(size)));
}

static void take_chunk_back(void *context, OTF2_FileType type, OTF2_LocationRef location,
                            void **chunk, bool final)
{
    free(*chunk);
    *chunk = NULL;
}

static OTF2_Archive *open_archive(const struct writer *writer, const char *name)
{
    static const OTF2_FlushCallbacks flushing = {before_flush};
    static const OTF2_MemoryCallbacks memory = {lend_chunk, take_chunk_back};
    OTF2_Archive *archive =
        pt_allocated(OTF2_Archive_Open(writer->directory, name, OTF2_FILEMODE_WRITE, CHUNK_SIZE,
                                       CHUNK_SIZE, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, "pytrace " PT_VERSION);
    return archive;
}

static void move_from_batch(const struct writer *writer, size_t location, const char *extension)
{
    char *from = pt_format("%s/" BATCH_NAME "/%zu.%s", writer->directory, location, extension);
    char *to = pt_format("%s/%s/%zu.%s", writer->directory, writer->name, location, extension);
    if (rename(from, to))
        fail(writer, strerror(errno));
    free(from);
    free(to);
}

static void finish_batch(struct writer *writer)
{
    OTF2_Archive *batch = writer->batch;
    OTF2_Archive_CloseEvtFiles(batch);
    /* Readers want a file of local definitions for each location, though it is empty. */
    OTF2_Archive_OpenDefFiles(batch);
    for (size_t i = writer->batch_start; i < writer->location_count; i++)
        OTF2_Archive_CloseDefWriter(batch, OTF2_Archive_GetDefWriter(batch, i));
    OTF2_Archive_CloseDefFiles(batch);
    OTF2_Archive_Close(batch);
    writer->batch = NULL;

    for (; writer->batch_start < writer->location_count; writer->batch_start++) {
        move_from_batch(writer, writer->batch_start, "evt");
        move_from_batch(writer, writer->batch_start, "def");
    }
    /* libotf2 refuses to begin the next batch while this one's directory exists. */
    char *emptied = pt_format("%s/" BATCH_NAME, writer->directory);
    if (rmdir(emptied))
        fail(writer, strerror(errno));
    free(emptied);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct writer *writer = (struct writer *)sink;
    pt_nodes_place(&writer->nodes, thread);
    if (!writer->batch) {
        writer->batch = open_archive(writer, BATCH_NAME);
        OTF2_Archive_OpenEvtFiles(writer->batch);
    }
    writer->events = pt_allocated(OTF2_Archive_GetEvtWriter(writer->batch, writer->location_count));
    PT_APPEND(writer->locations, writer->location_count) =
        (struct location){thread, writer->nodes.node};
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct writer *writer = (struct writer *)sink;
    uint32_t *region = &writer->regions[frame->function];
    if (!*region) {
        PT_APPEND(writer->functions, writer->region_count) = frame->function;
        *region = (uint32_t)writer->region_count;
    }
    OTF2_EvtWriter_Enter(writer->events, NULL, frame->start_ns, *region - 1);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct writer *writer = (struct writer *)sink;
    OTF2_EvtWriter_Leave(writer->events, NULL, end_ns, writer->regions[frame->function] - 1);
}

static void on_end_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct writer *writer = (struct writer *)sink;
    OTF2_EvtWriter_GetNumberOfEvents(writer->events,
                                     &writer->locations[writer->location_count - 1].events);
    OTF2_Archive_CloseEvtWriter(writer->batch, writer->events);
    if (writer->location_count - writer->batch_start == BATCH_SIZE)
        finish_batch(writer);
}

static OTF2_StringRef define_string(struct writer *writer, const char *text)
{
    size_t known = writer->strings.count;
    uint32_t number = pt_keys_add(&writer->strings, text, strlen(text));
    if (number == known) {
        char *shown = pt_escape(text, PT_ESCAPE_TERMINAL);
        OTF2_GlobalDefWriter_WriteString(writer->definitions, number, shown);
        free(shown);
    }
    return number;
}

/* Frees the text. */
static OTF2_StringRef define_made_string(struct writer *writer, char *text)
{
    OTF2_StringRef string = define_string(writer, text);
    free(text);
    return string;
}

static void define_tree_node(struct writer *writer, OTF2_SystemTreeNodeRef node, const char *name)
{
    OTF2_StringRef class = define_string(writer, node == MACHINE ? "machine" : "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(
        writer->definitions, node, define_string(writer, name), class,
        node == MACHINE ? OTF2_UNDEFINED_SYSTEM_TREE_NODE : MACHINE);
}

static void define_group(struct writer *writer, OTF2_LocationGroupRef group,
                         const struct pt_process *process)
{
    const struct pt_identity *identity = process->identity;
    size_t known = writer->hosts.count;
    uint32_t host = pt_keys_add(&writer->hosts, identity->host, strlen(identity->host));
    if (host == known)
        define_tree_node(writer, host + 1, identity->host);
    char *name = identity->rank < 0
                     ? pt_format("%s (pid %" PRIu32 ")", process->name, identity->pid)
                     : pt_format("rank %" PRId64, (int64_t)identity->rank);
    OTF2_GlobalDefWriter_WriteLocationGroup(
        writer->definitions, group, define_made_string(writer, name),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, host + 1, OTF2_UNDEFINED_LOCATION_GROUP);
}

static void define_locations(struct writer *writer)
{
    OTF2_LocationGroupRef groups = 0;
    define_tree_node(writer, MACHINE, writer->trace->run);
    for (size_t i = 0; i < writer->location_count; i++) {
        const struct location *location = &writer->locations[i];
        if (!i || location->group != location[-1].group)
            define_group(writer, groups++, location->thread->process);
        OTF2_GlobalDefWriter_WriteLocation(
            writer->definitions, i, define_string(writer, location->thread->name),
            OTF2_LOCATION_TYPE_CPU_THREAD, location->events, groups - 1);
    }
}

static void define_region(struct writer *writer, OTF2_RegionRef region)
{
    const struct pt_function *function = &writer->trace->functions.items[writer->functions[region]];
    bool is_function = function->kind == PT_KIND_PYTHON || function->kind == PT_KIND_C;
    OTF2_StringRef name = define_made_string(
        writer, pt_format("%s%s", function->name, pt_export_muted_suffix(function)));
    OTF2_StringRef full_name = define_made_string(writer, pt_export_full_name(function));
    OTF2_StringRef kind = define_string(writer, pt_kind_name(function->kind));
    OTF2_GlobalDefWriter_WriteRegion(
        writer->definitions, region, name, full_name, kind,
        is_function ? OTF2_REGION_ROLE_FUNCTION : OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER,
        OTF2_REGION_FLAG_NONE, define_string(writer, function->file), function->line, 0);
}

static void write_definitions(struct writer *writer, OTF2_Archive *archive)
{
    writer->definitions = pt_allocated(OTF2_Archive_GetGlobalDefWriter(archive));
    OTF2_GlobalDefWriter_WriteClockProperties(writer->definitions, PT_NS_PER_SECOND, 0,
                                              writer->trace->duration_ns + 1,
                                              writer->trace->start_unix_ns);
    define_locations(writer);
    for (OTF2_RegionRef region = 0; region < writer->region_count; region++)
        define_region(writer, region);
}

bool pt_otf2_write(struct pt_input *input, const char *directory, const char *name,
                   const char *shown_path)
{
    struct writer writer = {
        .sink = {.begin_thread = on_begin_thread,
                 .enter = on_enter,
                 .leave = on_leave,
                 .end_thread = on_end_thread},
        .trace = input->trace,
        .directory = directory,
        .name = name,
        .shown_path = shown_path,
        .nodes = pt_nodes_begin(input, true),
        .regions = pt_alloc(input->trace->functions.count, sizeof *writer.regions),
    };
    OTF2_Error_RegisterCallback(on_error, &writer);
    OTF2_Archive *archive = open_archive(&writer, name);
    pt_replay(input, &writer.sink);
    if (writer.batch)
        finish_batch(&writer);
    write_definitions(&writer, archive);
    OTF2_Archive_Close(archive);
    OTF2_Error_RegisterCallback(NULL, NULL);
    pt_keys_release(&writer.strings);
    pt_keys_release(&writer.hosts);
    free(writer.locations);
    free(writer.functions);
    free(writer.regions);
    return pt_nodes_found_any(&writer.nodes);
}

#endif
