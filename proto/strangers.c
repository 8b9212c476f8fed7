/* Finds unanswered connections among the process's descriptors. */
#include "proto/strangers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <uthash.h>

#include "proto/session.h"
#include "shared/alloc.h"

enum {
    UNANSWERED_MS_MAX = SESSION_SILENCE_MS + 2000, /* By then an agent has given up on it too. */
    REMEMBER_MS = 60 * 1000,                       /* Longer than that and a round together. */
    REJECTED_MAX = 256 * 1024,
    DESCRIPTORS_PER_SWEEP = 512,
    ROUND_PAUSE_MS = 2000,
};

struct rejected_pipe {
    uint32_t pipe;
    int64_t rejected_ms;
    UT_hash_handle hh;
};

int strangers_open(struct strangers *strangers, const struct sockaddr_storage *listener, struct err *err)
{
    *strangers = (struct strangers){.listener = address_from_socket(listener),
                                    .descriptors = opendir("/proc/self/fd")};
    return strangers->descriptors ? 0 : err_errno(err, "open /proc/self/fd");
}

static void forget_before(struct strangers *strangers, int64_t time_ms)
{
    while (strangers->rejected && strangers->rejected->rejected_ms < time_ms) {
        struct rejected_pipe *oldest = strangers->rejected;
        INVARIANT(!oldest->hh.prev);
        HASH_DEL(strangers->rejected, oldest);
        free(oldest);
    }
}

void strangers_close(struct strangers *strangers)
{
    forget_before(strangers, INT64_MAX);
    if (strangers->descriptors)
        closedir(strangers->descriptors);
}

bool strangers_have(const struct strangers *strangers, uint32_t pipe)
{
    struct rejected_pipe *found;
    HASH_FIND(hh, strangers->rejected, &pipe, sizeof pipe, found);
    return found;
}

bool strangers_add(struct strangers *strangers, uint32_t pipe, int64_t now_ms)
{
    if (HASH_COUNT(strangers->rejected) >= REJECTED_MAX || strangers_have(strangers, pipe))
        return false;
    struct rejected_pipe *added = xcalloc(1, sizeof *added);
    *added = (struct rejected_pipe){.pipe = pipe, .rejected_ms = now_ms};
    HASH_ADD(hh, strangers->rejected, pipe, sizeof pipe, added);
    return true;
}

static bool is_unanswered(int fd, const struct address *listener)
{
    struct tcp_info tcp;
    struct sockaddr_storage bound = {0};
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp}) < 0 ||
        tcp.tcpi_state != TCP_ESTABLISHED || tcp.tcpi_last_data_sent < UNANSWERED_MS_MAX ||
        getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) < 0)
        return false;
    struct address local = address_from_socket(&bound);
    return local.port == listener->port &&
           (address_is_wildcard(listener) || strcmp(local.host, listener->host) == 0);
}

void strangers_forget(struct strangers *strangers, int64_t now_ms)
{
    forget_before(strangers, now_ms - REMEMBER_MS);
}

void strangers_sweep(struct strangers *strangers, int64_t now_ms)
{
    for (int count = 0; count < DESCRIPTORS_PER_SWEEP && now_ms >= strangers->next_round_ms; count++) {
        const struct dirent *entry = readdir(strangers->descriptors);
        if (!entry) {
            rewinddir(strangers->descriptors);
            strangers->next_round_ms = now_ms + ROUND_PAUSE_MS;
            return;
        }
        /* The descriptor stays nanomsg's, which sees the end of the stream and closes it. Should its thread
         * reuse the number between these two calls, one agent dials again. */
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (is_unanswered(fd, &strangers->listener) && shutdown(fd, SHUT_RDWR) == 0)
            complain(
                &strangers->closed, now_ms,
                "closed a connection to the agents' port that passed the limit of %d s without a session",
                UNANSWERED_MS_MAX / 1000);
    }
}
