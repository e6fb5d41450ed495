/* Helper threads that only wait. Every signal still goes to the main thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* Returns whether it started. Each caller can do without. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
/* Keeps errno. */
void thread_join(pthread_t thread);

/*
 * Calls `work` with each index below `count`, and returns when all are done. Where there are many,
 * several threads share them, so that their waits for the disk overlap.
 */
void thread_share_out(size_t count, void (*work)(void *argument, size_t index), void *argument);
