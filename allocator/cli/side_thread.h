/* A thread with a connection of its own, for what must go on while the main one waits in a long poll. */
#pragma once

#include <pthread.h>

#include "allocator/cli/client.h"

struct side_thread {
    struct client client;
    pthread_t id;
};

/* Its client speaks to the same allocator as `like`. `purpose` begins its errors. */
int side_thread_start(struct side_thread *thread, const struct client *like, void *(*run)(void *),
                      void *argument, const char *purpose, struct err *err);
/* Makes its client's calls and pauses fail with -EINTR, and waits for it to end. */
void side_thread_stop(struct side_thread *thread);
