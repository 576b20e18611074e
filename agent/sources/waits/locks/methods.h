/* Wraps the methods of the types that threads block on, to learn which object a thread waits for
 * and who holds it. An uncontended call records nothing. */
#pragma once

#include "agent/cpython/api.h"

/* Each takes the module that defines the types, or NULL. */
void pt_lock_wrap_thread_module(PyObject *module);
void pt_lock_wrap_queue_module(PyObject *module);
void pt_lock_wrap_multiprocessing_module(PyObject *module);

/* The calling thread's id in the kernel. It is cached until pt_lock_forget_tid. */
uint32_t pt_lock_own_tid(void);
void pt_lock_forget_tid(void);
