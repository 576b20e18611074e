#include "format/reader/entries.h"

#include "format/reader/contents.h"

static enum pt_read_status decompress(struct pt_entry_loader *loader,
                                      const struct pt_record *record)
{
    size_t size = pt_get32(record->head);
    if (record->head_size < PT_ENTRIES_HEAD_SIZE || size > PT_ENTRIES_MAX)
        return PT_READ_DAMAGED;
    if (!loader->zstd)
        loader->zstd = ZSTD_createDCtx();
    if (!loader->zstd || !pt_buffer_reserve(&loader->plain, size))
        return PT_READ_NO_MEMORY;
    loader->start = loader->plain.bytes;
    loader->end = loader->start + size;
    return pt_frame_decompress(loader->zstd, loader->body.bytes, record->body_size,
                               loader->plain.bytes, size)
               ? PT_READ_OK
               : PT_READ_DAMAGED;
}

enum pt_read_status pt_entries_load(struct pt_entry_loader *loader, int fd,
                                    const struct pt_record *record)
{
    enum pt_read_status status = pt_record_load_body(fd, record, &loader->body);
    if (status)
        return status;
    if (record->type == PT_RECORD_ENTRIES)
        return decompress(loader, record);
    loader->start = loader->body.bytes;
    loader->end = loader->start + record->body_size;
    return PT_READ_OK;
}

void pt_entry_loader_release(struct pt_entry_loader *loader)
{
    ZSTD_freeDCtx(loader->zstd);
    pt_buffer_release(&loader->body);
    pt_buffer_release(&loader->plain);
}

const uint8_t *pt_entries_check(const uint8_t *at, const uint8_t *end)
{
    struct pt_entry entry;
    for (const uint8_t *next = at; at < end && pt_entry_decode(&next, end, &entry);)
        at = next;
    return at;
}

struct visitor {
    bool (*visit)(void *context, const struct pt_entry *entry);
    void *context;
};

static enum pt_read_status visit_all(const uint8_t *at, const uint8_t *end, struct visitor visitor)
{
    while (at < end) {
        struct pt_entry entry;
        if (!pt_entry_decode(&at, end, &entry))
            return PT_READ_DAMAGED;
        if (!visitor.visit(visitor.context, &entry))
            return PT_READ_NO_MEMORY;
    }
    return PT_READ_OK;
}

static enum pt_read_status visit_records(const struct pt_image *image, int fd,
                                         struct visitor visitor)
{
    struct pt_entry_loader loader = {0};
    struct pt_scan scan;
    uint64_t size = 0;
    enum pt_read_status status = pt_fd_size(fd, &size);
    pt_scan_start(&scan, fd, 0, size);
    for (size_t i = 0; i < image->entry_record_count && !status; i++) {
        struct pt_record record;
        scan.offset = pt_get64(image->entry_offsets.bytes + i * sizeof(uint64_t));
        if (pt_scan_next(&scan, &record) == PT_FOUND_RECORD)
            status = pt_entries_load(&loader, fd, &record);
        else
            status = scan.status ? scan.status : PT_READ_DAMAGED;
        if (!status)
            status = visit_all(loader.start, loader.end, visitor);
    }
    pt_entry_loader_release(&loader);
    return status;
}

enum pt_read_status pt_image_visit_entries(const struct pt_image *image,
                                           bool (*visit)(void *context, const struct pt_entry *),
                                           void *context)
{
    const struct visitor visitor = {visit, context};
    const struct pt_snapshot *live = &image->live;
    int fd;
    enum pt_read_status status = pt_fd_open(image->path, &fd);
    if (!status)
        status = visit_records(image, fd, visitor);
    pt_fd_close(fd);
    if (!status && live->entries_size)
        status = visit_all(live->entries.bytes, live->entries.bytes + live->entries_size, visitor);
    return status;
}
