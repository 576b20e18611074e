/* Writes the packets of a Perfetto trace, in deflated batches. */
#pragma once

#include "viewer/output/file.h"
#include "viewer/output/protobuf.h"

#include <zlib.h>

struct pt_packets {
    struct pt_output_file *file;
    struct pt_protobuf batch; /* the packets that are not written yet */
    z_stream deflater;
    uint8_t *deflated;
};

void pt_packets_init(struct pt_packets *packets, struct pt_output_file *file);

/* Writes the last batch, and releases the rest. */
void pt_packets_finish(struct pt_packets *packets);

/* Starts a packet, whose fields then go into `batch`. Give the result to pt_packets_end. */
size_t pt_packets_begin(struct pt_packets *packets);
void pt_packets_end(struct pt_packets *packets, size_t start);
