/* The id of a single call, such as "qx3m8tb2d7k".
 *
 * It is a check code followed by the position of the call's first entry. The code is a hash of that
 * position and of the thread's and the process's identity. So an id does not depend on what else is
 * in the trace, and one that is mistyped matches no thread instead of naming another call. */
#pragma once

#include "viewer/replay/sink.h"

#define PT_ACCEPTS_CALL_ID "a call's id, as 'pytrace calls' shows it"

struct pt_call_id {
    uint64_t check;
    uint64_t origin; /* as in a pt_frame; 0 stands for no id */
};

/* Returned by value, so that `pt_call_id_show(id).text` can be an argument. It has only lower-case
 * letters and digits, and starts with a letter. */
struct pt_call_id_text {
    char text[24];
};

/* `origin` is that of a frame of the thread, and must not be 0. */
struct pt_call_id pt_call_id_of(const struct pt_thread *thread, uint64_t origin);

struct pt_call_id_text pt_call_id_show(struct pt_call_id id);

/* False if the text does not have the form of an id. */
bool pt_call_id_parse(const char *text, struct pt_call_id *id);

/* Returns the thread in which the call began, and sets *chunk to the index among that thread's
 * chunks of the one with its first entry. If the trace does not have it, it says why and returns
 * NULL. */
const struct pt_thread *pt_call_id_find(const struct pt_trace *trace, struct pt_call_id id,
                                        size_t *chunk);
