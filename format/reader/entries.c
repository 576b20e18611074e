#include "format/reader/entries.h"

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
