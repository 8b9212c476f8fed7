/* Raw REP at the allocator and raw REQ at an agent: the one pairing in which the allocator can speak unasked
 * to a chosen peer, and a slow peer holds up nobody. */
#include "proto/wire.h"

#include <dirent.h>
#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "proto/address.h"

enum {
    FRAMES_PER_TURN = 32, /* Keeps one turn of the loop short, even if all are handshakes. */
    TURN_MS_MAX = 1000,
    /* With many peers, waking for each frame costs more than reading it. So frames gather for a moment. */
    GATHER_FROM_PEERS = 1000,
    GATHER_MS = 2,
    LISTEN_BACKLOG = 4096,
    REDIAL_MS = 100, /* Plus up to as much again, so that agents do not dial in step. */
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
};

/* The request id that ends a routing header: any word with its top bit set. */
#define REQUEST_ID UINT32_C(0x80000000)

/* SP_HDR control data: [pipe][request id] when listening, else the request id alone. */
struct routing {
    struct nn_cmsghdr header;
    size_t length;
    uint32_t words[2];
};

struct wire {
    int socket; /* -1 once closed. */
    bool listens;
    uint64_t breaks_when_connected;
    struct wire_handlers handlers;
    uv_poll_t readable, writable;
    uv_timer_t gathering;
    int open_handles;

    /* nanomsg takes the pipes in turn. A round ends when none has a frame, or each has had its turn. */
    uint64_t round_began_ms, round_frames, longest_round_ms;
    uint64_t left_ms; /* When a turn ended with frames still waiting. 0: the last one did not. */
};

static int nanomsg_error(struct err *err)
{
    int code = nn_errno();
    return err_set(err, code < NN_HAUSNUMERO ? -code : -EIO, "%s", nn_strerror(code));
}

struct arrival {
    uint8_t *bytes;
    int length;
    struct routing routing;
};

static bool take_arrival(struct wire *wire, struct arrival *out)
{
    *out = (struct arrival){0};
    struct nn_msghdr message = {
        .msg_iov = &(struct nn_iovec){&out->bytes, NN_MSG},
        .msg_iovlen = 1,
        .msg_control = &out->routing,
        .msg_controllen = sizeof out->routing,
    };
    out->length = nn_recvmsg(wire->socket, &message, NN_DONTWAIT);
    return out->length >= 0;
}

static void deliver(struct wire *wire, const struct arrival *arrival)
{
    const struct routing *routing = &arrival->routing;
    if (arrival->length < FRAME_HEADER_SIZE || (wire->listens && routing->length != sizeof routing->words))
        return;
    struct frame frame = {arrival->bytes[0], arrival->bytes[1], arrival->bytes + FRAME_HEADER_SIZE,
                          (size_t)arrival->length - FRAME_HEADER_SIZE};
    wire->handlers.on_frame(wire->handlers.context, wire->listens ? ntohl(routing->words[0]) : 0, &frame);
}

/* Takes them all before it handles any: each taking gives nanomsg's thread a task, and so it wakes once. */
static size_t receive_frames(struct wire *wire)
{
    struct arrival arrivals[FRAMES_PER_TURN];
    size_t count = 0;
    while (count < FRAMES_PER_TURN && take_arrival(wire, &arrivals[count]))
        count++;
    for (size_t i = 0; i < count; i++) {
        if (wire->socket >= 0)
            deliver(wire, &arrivals[i]);
        nn_freemsg(arrivals[i].bytes);
    }
    return count;
}

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_gathered(uv_timer_t *gathering)
{
    struct wire *wire = gathering->data;
    uv_poll_start(&wire->readable, UV_READABLE, on_readable);
}

static void end_turn(struct wire *wire, bool drained)
{
    uint64_t now = now_ms();
    drained = drained || nn_poll(&(struct nn_pollfd){wire->socket, NN_POLLIN, 0}, 1, 0) == 0;
    wire->left_ms = drained ? 0 : now;
    wire->longest_round_ms = MAX(wire->longest_round_ms, now - wire->round_began_ms);
    size_t peers = wire_pipe_count(wire);
    if (drained || wire->round_frames >= peers) {
        wire->round_began_ms = now;
        wire->round_frames = 0;
    }
    if (drained && peers >= GATHER_FROM_PEERS) {
        uv_poll_stop(&wire->readable);
        uv_timer_start(&wire->gathering, on_gathered, GATHER_MS, 0);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct wire *wire = poll->data;
    uint64_t now = now_ms();
    if (!wire->left_ms)
        wire->round_began_ms = now;
    /* While frames wait, they get as much time as the rest of the loop took, so that HTTP cannot starve them.
     */
    uint64_t until_ms = wire->left_ms ? now + MIN(now - wire->left_ms, TURN_MS_MAX) : 0;
    size_t count;
    do {
        count = receive_frames(wire);
        if (wire->socket < 0)
            return;
        wire->round_frames += count;
    } while (count == FRAMES_PER_TURN && now_ms() < until_ms);
    end_turn(wire, count < FRAMES_PER_TURN);
}

int64_t wire_take_lag_ms(struct wire *wire)
{
    uint64_t lag_ms = MAX(wire->longest_round_ms, wire->left_ms ? now_ms() - wire->round_began_ms : 0);
    wire->longest_round_ms = 0;
    return (int64_t)lag_ms;
}

static void on_writable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct wire *wire = poll->data;
    uv_poll_stop(poll);
    wire->breaks_when_connected = nn_get_statistic(wire->socket, NN_STAT_BROKEN_CONNECTIONS);
    wire->handlers.on_connected(wire->handlers.context);
}

/* nanomsg signals both directions by making a descriptor readable. */
static void watch(struct wire *wire, uv_loop_t *loop, uv_poll_t *poll, int option, uv_poll_cb callback)
{
    int fd;
    INVARIANT(nn_getsockopt(wire->socket, NN_SOL_SOCKET, option, &fd, &(size_t){sizeof fd}) == 0);
    INVARIANT(uv_poll_init(loop, poll, fd) == 0);
    poll->data = wire;
    wire->open_handles++;
    uv_poll_start(poll, UV_READABLE, callback);
}

static bool set_option(int socket, int level, int option, int value)
{
    return nn_setsockopt(socket, level, option, &value, sizeof value) == 0;
}

static int open_wire(uv_loop_t *loop, const struct sockaddr_storage *address, bool listens,
                     struct wire_handlers handlers, struct wire **out, struct err *err)
{
    INVARIANT(sodium_init() >= 0);
    int socket = nn_socket(AF_SP_RAW, listens ? NN_REP : NN_REQ);
    if (socket < 0)
        return nanomsg_error(err);
    struct address numeric = address_from_socket(address);
    AUTO_FREE char *url = xasprintf("tcp://%s", address_text(&numeric).text);
    if (!set_option(socket, NN_TCP, NN_TCP_NODELAY, 1) ||
        !set_option(socket, NN_SOL_SOCKET, NN_IPV4ONLY, address->ss_family == AF_INET) ||
        !set_option(socket, NN_SOL_SOCKET, NN_RCVMAXSIZE,
                    sizeof(uint32_t) + FRAME_HEADER_SIZE + FRAME_BODY_MAX) ||
        !set_option(socket, NN_SOL_SOCKET, NN_RECONNECT_IVL,
                    REDIAL_MS + (int)randombytes_uniform(REDIAL_MS)) ||
        (listens ? nn_bind(socket, url) : nn_connect(socket, url)) < 0) {
        int rc = nanomsg_error(err);
        nn_close(socket);
        return rc;
    }
    struct wire *wire = xcalloc(1, sizeof *wire);
    *wire = (struct wire){.socket = socket, .listens = listens, .handlers = handlers};
    uv_timer_init(loop, &wire->gathering);
    wire->gathering.data = wire;
    wire->open_handles++;
    watch(wire, loop, &wire->readable, NN_RCVFD, on_readable);
    if (!listens)
        watch(wire, loop, &wire->writable, NN_SNDFD, on_writable);
    *out = wire;
    return 0;
}

static bool listens_on(int fd, const struct sockaddr_storage *address)
{
    int accepts = 0;
    struct sockaddr_storage bound = {0};
    return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &(socklen_t){sizeof accepts}) == 0 &&
           accepts && getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0 &&
           memcmp(&bound, address, sizeof bound) == 0;
}

/* nanomsg hides its listening socket, gives it a backlog of 100, and never notices a peer that vanished.
 * Accepted connections inherit these settings. The link works without them, so failure is not an error. */
static void tune_listener(const struct sockaddr_storage *address)
{
    DIR *fds = opendir("/proc/self/fd");
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (!listens_on(fd, address))
            continue;
        listen(fd, LISTEN_BACKLOG);
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_S}, sizeof(int));
    }
    closedir(fds);
}

int wire_listen(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
                struct wire **out, struct err *err)
{
    /* Out of descriptors, nanomsg's accept spins. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* nanomsg starts its thread here. In the batch class, which it inherits, its waking does not push the
     * loop off a CPU, only to wait for a lock that the loop holds. */
    const struct sched_param no_priority = {0};
    bool lent = sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &no_priority) == 0;
    int rc = open_wire(loop, address, true, handlers, out, err);
    if (lent)
        sched_setscheduler(0, SCHED_OTHER, &no_priority);
    if (rc == 0)
        tune_listener(address);
    return rc;
}

int wire_dial(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
              struct wire **out, struct err *err)
{
    return open_wire(loop, address, false, handlers, out, err);
}

static void on_closed(uv_handle_t *handle)
{
    struct wire *wire = handle->data;
    if (--wire->open_handles == 0)
        free(wire);
}

void wire_close(struct wire *wire)
{
    if (!wire)
        return;
    uv_close((uv_handle_t *)&wire->gathering, on_closed);
    uv_close((uv_handle_t *)&wire->readable, on_closed);
    if (!wire->listens)
        uv_close((uv_handle_t *)&wire->writable, on_closed);
    nn_close(wire->socket);
    wire->socket = -1;
}

void wire_send(struct wire *wire, uint32_t pipe, enum frame_type type, const uint8_t *body, size_t length)
{
    INVARIANT(length <= FRAME_BODY_MAX);
    struct routing routing = {
        .header = {.cmsg_len = sizeof routing, .cmsg_level = PROTO_SP, .cmsg_type = SP_HDR},
        .length = (wire->listens ? 2 : 1) * sizeof(uint32_t),
        .words = {htonl(wire->listens ? pipe : REQUEST_ID), htonl(REQUEST_ID)},
    };
    uint8_t header[FRAME_HEADER_SIZE] = {PROTOCOL_VERSION, (uint8_t)type};
    struct nn_iovec parts[] = {{header, sizeof header}, {(void *)body, length}};
    struct nn_msghdr message = {
        .msg_iov = parts,
        .msg_iovlen = COUNT_OF(parts),
        .msg_control = &routing,
        .msg_controllen = sizeof routing,
    };
    nn_sendmsg(wire->socket, &message, NN_DONTWAIT);
}

size_t wire_pipe_count(const struct wire *wire)
{
    return (size_t)nn_get_statistic(wire->socket, NN_STAT_CURRENT_CONNECTIONS);
}

bool wire_is_broken(const struct wire *wire)
{
    return nn_get_statistic(wire->socket, NN_STAT_BROKEN_CONNECTIONS) != wire->breaks_when_connected;
}
