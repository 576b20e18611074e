/* Starts the viewer's worker threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* How many threads --jobs asks for, where 0 stands for one on each core. */
uint64_t pt_job_count(uint64_t jobs);

/* Starts a thread with every signal blocked, so that handlers run on the main thread, which owns
 * the output files. Returns false if the system refuses. */
bool pt_worker_start(pthread_t *thread, void *(*work)(void *), void *argument);
