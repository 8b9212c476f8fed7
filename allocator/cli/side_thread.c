#include "allocator/cli/side_thread.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void disconnect(struct side_thread *thread)
{
    close(thread->client.interrupt_fd);
    client_close(&thread->client);
}

int side_thread_start(struct side_thread *thread, const struct client *like, void *(*run)(void *),
                      void *argument, const char *purpose, struct err *err)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0)
        return err_errno(err, "%s", purpose);
    client_init(&thread->client, like->endpoint.url, like->token);
    thread->client.interrupt_fd = stop_fd;
    int cause = pthread_create(&thread->id, NULL, run, argument);
    if (cause == 0)
        return 0;
    disconnect(thread);
    return err_set(err, -cause, "%s: %s", purpose, strerror(cause));
}

void side_thread_stop(struct side_thread *thread)
{
    eventfd_write(thread->client.interrupt_fd, 1);
    pthread_join(thread->id, NULL);
    disconnect(thread);
}
