/* Both ends of the spawner's socket: one packet with the order and its descriptors, and one back with a
 * pidfd. A spawner outlives upgrades, so later agents must go on sending orders of this version. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/host/spawn.h"

enum { ORDER_VERSION = 1, ORDER_FDS_MAX = SHIM_FD_END - SHIM_FD_RECORD };

#define REMEDY_IF_GONE "start it, as with 'systemctl start sublet-containers'"
#define REMEDY_IF_STUCK "see 'systemctl status sublet-containers'; restarting it kills the node's containers"

struct answer_packet {
    int32_t pid; /* Or a negative errno. */
    char cause[508];
};

union fd_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(ORDER_FDS_MAX * sizeof(int))];
};

static bool send_packet(int connection, struct iovec packet, const int *fds, size_t count)
{
    union fd_space space = {.bytes = {0}};
    space.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(count * sizeof *fds), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(space.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
    struct msghdr message = {.msg_iov = &packet,
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof *fds) : 0};
    return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT)) >= 0;
}

/* `fds` has room for `count`. Whatever came is put there, also after a failure. */
static bool receive_packet(int connection, struct iovec packet, int *fds, size_t count)
{
    union fd_space space = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &packet,
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = CMSG_LEN(count * sizeof *fds)};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return false;
    if (space.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, space.bytes + CMSG_LEN(0), space.header.cmsg_len - CMSG_LEN(0));
    errno = message.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
    return (size_t)length == packet.iov_len && !(message.msg_flags & MSG_CTRUNC);
}

static void limit_waiting(int connection)
{
    const struct timeval patience = {.tv_sec = SPAWNER_PATIENCE_S};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

static bool peer_is_own_user(int connection, struct ucred *peer)
{
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) == 0 &&
           peer->uid == geteuid();
}

static int open_socket(const char *path, int flags, struct sockaddr_un *address, struct err *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return err_set(err, -ENAMETOOLONG, "a socket's path may have at most %zu bytes: %s",
                       sizeof address->sun_path - 1, path);
    text_copy(address->sun_path, sizeof address->sun_path, path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    return fd < 0 ? err_errno(err, "open a socket") : fd;
}

static int explain_unreachable(const char *path, int code, struct err *err)
{
    if (code == ENOENT || code == ECONNREFUSED)
        return err_set(err, -code, "cannot reach sublet-spawner at %s, as it is not running: " REMEDY_IF_GONE,
                       path);
    if (code == EAGAIN)
        return err_set(err, -code, "sublet-spawner at %s takes no more orders: " REMEDY_IF_STUCK, path);
    return err_set(err, -code,
                   "cannot reach sublet-spawner at %s: %s; check --spawner, and that both run as one user",
                   path, strerror(code));
}

static int dial(const char *path, struct ucred *spawner, struct err *err)
{
    struct sockaddr_un address;
    int fd = open_socket(path, SOCK_NONBLOCK, &address, err);
    if (fd < 0)
        return fd;
    int rc = 0;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        rc = explain_unreachable(path, errno, err);
    else if (!peer_is_own_user(fd, spawner))
        rc = err_set(err, -EPERM, "the spawner at %s runs as another user than the agent", path);
    if (rc == 0)
        return fd;
    close(fd);
    return rc;
}

int spawner_find(const char *socket_path, pid_t *spawner, struct err *err)
{
    struct ucred peer = {0};
    AUTO_CLOSE int connection = dial(socket_path, &peer, err);
    *spawner = peer.pid;
    return connection < 0 ? connection : 0;
}

static bool send_order(int connection, struct shim_order order)
{
    struct order_packet packet = {.version = ORDER_VERSION};
    text_copy(packet.mode, sizeof packet.mode, order.mode);
    text_copy(packet.name, sizeof packet.name, order.name);
    const int *fds = &order.fds->of[SHIM_FD_RECORD];
    size_t count = 0;
    while (count < ORDER_FDS_MAX && fds[count] >= 0)
        count++;
    return send_packet(connection, (struct iovec){&packet, sizeof packet}, fds, count);
}

int spawn_order_pass(int socket, struct shim_order order)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    bool sent = send_order(ends[0], order) && send_packet(socket, (struct iovec){"", 1}, &ends[1], 1);
    int rc = sent ? ends[0] : -errno;
    close(ends[1]);
    if (!sent)
        close(ends[0]);
    return rc;
}

int spawner_ask(const char *socket_path, struct shim_order order, struct err *err)
{
    int connection = dial(socket_path, &(struct ucred){0}, err);
    if (connection < 0 || send_order(connection, order))
        return connection;
    int rc = err_errno(err, "write to sublet-spawner at %s", socket_path);
    close(connection);
    return rc;
}

void spawner_give_up(int connection)
{
    shutdown(connection, SHUT_RDWR);
}

int spawner_hear(const char *socket_path, int connection, struct spawned_shim *shim, struct err *err)
{
    struct answer_packet answer;
    shim->pidfd = -1;
    if (!receive_packet(connection, (struct iovec){&answer, sizeof answer}, &shim->pidfd, 1)) {
        if (errno == EMFILE)
            return err_errno(err, "watch the shim");
        if (!socket_path)
            return err_set(err, -ETIMEDOUT, "the process that forks shims died, or gave no answer in %d s",
                           SPAWNER_PATIENCE_S);
        return err_set(err, -ETIMEDOUT,
                       "sublet-spawner at %s died, or gave no answer in %d s: " REMEDY_IF_STUCK, socket_path,
                       SPAWNER_PATIENCE_S);
    }
    shim->pid = answer.pid;
    return answer.pid < 0 ? err_set(err, answer.pid, "%.*s", (int)sizeof answer.cause, answer.cause) : 0;
}

int spawner_listen(const char *socket_path, struct err *err)
{
    struct sockaddr_un address;
    int fd = open_socket(socket_path, 0, &address, err);
    if (fd < 0)
        return fd;
    mode_t mask = umask(077);
    int rc = bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0
                 ? err_errno(err, "listen on %s", socket_path)
                 : fd;
    umask(mask);
    if (rc < 0)
        close(fd);
    return rc;
}

static bool has_hung_up(int connection)
{
    return recv(connection, &(char){0}, 1, MSG_DONTWAIT) == 0;
}

bool spawn_order_answer(int connection, int rc, struct spawned_shim shim, const struct err *err)
{
    struct answer_packet answer = {.pid = rc < 0 ? rc : shim.pid};
    text_copy(answer.cause, sizeof answer.cause, rc < 0 ? err->message : "");
    return send_packet(connection, (struct iovec){&answer, sizeof answer}, &shim.pidfd, rc == 0);
}

bool spawn_order_take(int connection, struct order_packet *packet, struct shim_fds *fds)
{
    struct iovec room = {packet, sizeof *packet};
    if (!receive_packet(connection, room, &fds->of[SHIM_FD_RECORD], ORDER_FDS_MAX) || has_hung_up(connection))
        return false;
    packet->mode[sizeof packet->mode - 1] = packet->name[sizeof packet->name - 1] = '\0';
    if (packet->version == ORDER_VERSION)
        return true;
    struct err err;
    int rc = err_set(&err, -EPROTO, "sublet-spawner is older than the agent: drain the node, and restart it");
    spawn_order_answer(connection, rc, (struct spawned_shim){0}, &err);
    return false;
}

void spawner_answer(int listener, const char *shim_path)
{
    AUTO_CLOSE int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 || !peer_is_own_user(connection, &(struct ucred){0}))
        return;
    limit_waiting(connection);
    __attribute__((cleanup(shim_fds_close))) struct shim_fds fds = shim_fds_none();
    struct order_packet packet = {0};
    if (!spawn_order_take(connection, &packet, &fds))
        return;
    struct spawned_shim shim = {.pidfd = -1};
    struct err err;
    int rc = spawn_directly(shim_path, (struct shim_order){packet.mode, packet.name, &fds}, &shim, &err);
    /* An agent that has died or given up cannot follow it. With no end recorded, the container runs again. */
    if (!spawn_order_answer(connection, rc, shim, &err) && rc == 0) {
        process_signal(shim.pidfd, SIGSTOP);
        process_signal_descendants(shim.pid, SIGKILL);
        process_signal(shim.pidfd, SIGKILL);
    }
    close_indirect(&shim.pidfd);
}

int spawn_order_accept(int socket)
{
    int connection = -1;
    receive_packet(socket, (struct iovec){&(char){0}, 1}, &connection, 1);
    return connection;
}
