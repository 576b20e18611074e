/* Listeners that follow work into new threads, and into the workers of concurrent.futures, anyio
 * and trio. tasks.c has the list of the functions that they watch. */
#pragma once

#include "agent/dispatch/listeners.h"

pt_call_listener pt_workers_on_thread_start, pt_workers_on_thread_run;
pt_call_listener pt_workers_on_submit, pt_workers_on_item_init, pt_workers_on_item_run;
pt_call_listener pt_workers_on_queue_put, pt_workers_on_queue_get, pt_workers_on_queue_done;
pt_call_listener pt_workers_on_trio_submit, pt_workers_on_trio_run;
