/* Listeners that follow work into new threads, and into the workers of concurrent.futures, anyio
 * and trio. tasks.c has the list of the functions that they watch. */
#pragma once

#include "agent/dispatch/listeners.h"
#include "agent/dispatch/subscriber.h"

#define PT_ANYIO_BACKEND "anyio._backends._asyncio"

pt_call_listener pt_workers_on_thread_start, pt_workers_on_thread_run;
pt_call_listener pt_workers_on_submit, pt_workers_on_item_init, pt_workers_on_item_run;
pt_call_listener pt_workers_on_trio_submit, pt_workers_on_trio_run;

/* These two add listeners to queue.Queue once anyio may use it, so that other programs don't pay.
 */
pt_call_listener pt_workers_on_anyio_import;
void pt_workers_on_function_seen(struct pt_new_function *function);
