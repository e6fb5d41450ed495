/* Helper threads that only wait. Every signal still goes to the main thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Returns whether it started. Each caller can do without. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
/* Keeps errno. */
void thread_join(pthread_t thread);
