/* Declares a thread-local variable that is read at a fixed offset from the thread pointer. The
 * default model for a library would call __tls_get_addr, which is slow and may allocate. */
#pragma once

#define PT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
