/* Turns a fuzzer's input into a trace file and a live file.
 *
 * | repair 1 | the trace file | live header 64 | entries' size 1 | pending entries | slots |
 *
 * The live part starts at the live file's magic, and may be absent. It leaves out the padding, so
 * that no mutation is wasted on it. Unless `repair` is 0, checksums are made right, so that
 * mutations get past them. */
#pragma once

#include "tests/fuzz/target.h"

/* Gives the trace file's path. Each call replaces the files of the last. */
const char *write_input_files(const uint8_t *data, size_t size);
