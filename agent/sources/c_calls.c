/* A slice for each call of a function that is written in C. */
#include "agent/hooks/c_call_events.h"
#include "agent/sources/source.h"

static void start(const struct pt_source_start *setup)
{
    (void)setup;
    pt_c_call_events_start();
}

const struct pt_source pt_source_c = {.start = start, .stop = pt_c_call_events_stop};
