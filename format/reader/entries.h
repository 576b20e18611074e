/* Unpacks the records that hold entries. */
#pragma once

#include "format/reader/scan.h"
#include "format/reader/zstd_frame.h"
#include "format/trace/entry.h"

/* Zero-initialized, it is ready. */
struct pt_entry_loader {
    ZSTD_DCtx *zstd;
    struct pt_buffer body, plain;
    const uint8_t *start, *end; /* the entries last loaded */
};

/* Loads a process or entries record, without looking into its entries. */
enum pt_read_status pt_entries_load(struct pt_entry_loader *loader, int fd,
                                    const struct pt_record *record);
void pt_entry_loader_release(struct pt_entry_loader *loader);

/* The end of the well-formed entries from `at` on: `end` if all are. */
const uint8_t *pt_entries_check(const uint8_t *at, const uint8_t *end);
