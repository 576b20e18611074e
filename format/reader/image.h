/* Reads what one process image wrote: its trace file, and any live file and parts.
 * The process may still be running. Nothing in these files is trusted. */
#pragma once

#include "format/config/run.h"
#include "format/trace/chunk.h"
#include "format/trace/entry.h"

enum pt_read_status {
    PT_READ_OK,
    PT_READ_SYSTEM, /* errno has the cause */
    PT_READ_NO_MEMORY,
    PT_READ_EMPTY,
    PT_READ_UNBORN,  /* empty, beside a live file: the process was only just starting */
    PT_READ_FOREIGN, /* not a trace file */
    PT_READ_NEWER,   /* a newer major version, or a required flag that is not known here */
    PT_READ_DAMAGED,
    PT_READ_DISCARDED, /* a flight recorder has dropped it since it was indexed */
};

/* Who wrote a file. Strings are NUL-terminated, never NULL, and hold arbitrary bytes. */
struct pt_identity {
    unsigned major, minor; /* set under PT_READ_NEWER too */
    bool guessed;          /* the process record is damaged: this comes from the file's name */
    bool may_be_trimmed;   /* a flight recorder wrote it: old chunks and whole files may go */
    uint32_t pid, ppid;
    int64_t rank; /* -1 for none */
    struct pt_rank_start rank_start;
    uint64_t start_ns, start_unix_ns;
    uint64_t flags; /* enum pt_process_flag */
    char *run, *host, *python;
    char *buffers;   /* the directory of the live file, if not the trace's */
    char *directory; /* the working directory at the start */
    char *argv;      /* each argument ends in a NUL */
    size_t argv_size;
};

/* Reads only the start of the file. After PT_READ_OK, release the identity. */
enum pt_read_status pt_identity_read(const char *path, struct pt_identity *identity);
void pt_identity_release(struct pt_identity *identity);

/* Where a chunk is, and what can be known without decoding it. */
struct pt_chunk_ref {
    uint64_t location; /* private to the reader */
    uint64_t start_ns, end_ns;
    uint64_t start_unix_ns;
    uint32_t sequence;
    uint32_t event_count;
    uint32_t size;    /* of its record */
    bool whole_stack; /* it states every open frame, so a replay can start here */
};

struct pt_image_thread {
    uint32_t number, tid;
    uint64_t events;
    /* By rising sequence, without duplicates, at least one. A gap in the sequence is damage,
     * unless it is at the start and the image is trimmed. */
    const struct pt_chunk_ref *chunks;
    size_t chunk_count;
};

/* One thing that was skipped. */
struct pt_damage {
    bool in_live_file;
    uint64_t offset, size;
    const char *what;       /* static, such as "a record fails its checksum" */
    uint64_t part_plus_one; /* 0 unless it is in a part */
};

#define PT_IMAGE_DAMAGE_LISTED 32

struct pt_image_facts {
    const char *path;
    struct pt_identity identity;
    uint64_t bytes;       /* of its files, the live file included */
    uint64_t end_ns;      /* the last moment that the trace speaks for: open frames close here */
    uint64_t lost_events; /* as counted by the writer */
    bool complete;        /* the process ended cleanly */
    bool stopped;         /* recording stopped before the process did */
    bool trimmed;         /* old data was discarded: its own, or by it */
    bool tail_missing;    /* it has no end and no live file, so its last events are unknown */
    const struct pt_image_thread *threads; /* by rising number */
    size_t thread_count;
    size_t damage_count; /* found while opening; the first PT_IMAGE_DAMAGE_LISTED are listed */
    struct pt_damage damage[PT_IMAGE_DAMAGE_LISTED];
};

struct pt_image;

/* Takes a snapshot: copies the live buffers, then indexes the trace file. It checks every record
 * but the chunks' bodies, and keeps no descriptor open. Damage that it can step over is reported
 * in the facts, with PT_READ_OK. */
enum pt_read_status pt_image_open(const char *path, struct pt_image **image);

/* Saves listing a directory again for each image that has parts. Zero-initialized, it is empty. */
struct pt_catalog {
    char *directory;
    struct pt_listed_part *parts;
    size_t count;
};

void pt_catalog_release(struct pt_catalog *catalog);

/* As pt_image_open, for one of many that are opened in a row. */
enum pt_read_status pt_image_open_among(struct pt_catalog *catalog, const char *path,
                                        struct pt_image **image);

void pt_image_close(struct pt_image *image);
const struct pt_image_facts *pt_image_facts(const struct pt_image *image);

/* Visits the entries in the order written, the live file's last; some may come twice. An entry's
 * texts last until `visit` returns. If that returns false, so ends the walk, with
 * PT_READ_NO_MEMORY. Records that pt_image_open reported as damaged are left out. */
enum pt_read_status pt_image_visit_entries(const struct pt_image *image,
                                           bool (*visit)(void *context, const struct pt_entry *),
                                           void *context);

/* Holds the buffers of one decoded chunk, and the descriptor of the file last read. Several
 * decoders may read one image at the same time, each on one thread. */
struct pt_decoder;

struct pt_decoder *pt_decoder_new(void);
void pt_decoder_free(struct pt_decoder *decoder);

/* Checks and decodes a chunk, which is valid until the decoder's next use. After PT_READ_OK it has
 * every property that chunk.h states. Its symbols may still be ones that no entry defines. */
enum pt_read_status pt_decoder_load(struct pt_decoder *decoder, const struct pt_image *image,
                                    const struct pt_chunk_ref *ref, struct pt_chunk *chunk);
