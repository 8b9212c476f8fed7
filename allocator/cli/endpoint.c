/* Reading an allocator's URL, finding one when none is given, and connecting. */
#include "allocator/cli/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <http_parser.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "allocator/cli/waiting.h"
#include "shared/alloc.h"
#include "shared/text.h"

static int parse_http(const char *url, struct endpoint *out, struct err *err)
{
    const unsigned known = 1U << UF_SCHEMA | 1U << UF_HOST | 1U << UF_PORT | 1U << UF_PATH;
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    if (http_parser_parse_url(url, strlen(url), 0, &parts) != 0 || (parts.field_set & ~known) ||
        parts.field_data[UF_PATH].len > 1 || parts.field_data[UF_HOST].len >= HOST_SIZE)
        return err_set(err, -EINVAL, "'%s' is not an allocator's URL: write http://HOST:PORT and no more",
                       url);
    text_format(out->host, sizeof out->host, "%.*s", parts.field_data[UF_HOST].len,
                url + parts.field_data[UF_HOST].off);
    text_format(out->port, sizeof out->port, "%d",
                parts.field_set & 1U << UF_PORT ? parts.port
                : out->tls                      ? 443
                                                : 80);
    const char *authority = url + strlen(out->tls ? "https://" : "http://");
    text_format(out->authority, sizeof out->authority, "%.*s", (int)strcspn(authority, "/"), authority);
    return 0;
}

static void set_socket(struct endpoint *out, const char *path)
{
    *out = (struct endpoint){.authority = "localhost"};
    text_format(out->url, sizeof out->url, "unix:%s", path);
    text_copy(out->socket_path, sizeof out->socket_path, path);
}

int endpoint_parse(const char *url, struct endpoint *out, struct err *err)
{
    *out = (struct endpoint){0};
    text_copy(out->url, sizeof out->url, url);
    out->tls = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (out->tls || strncasecmp(url, "http://", strlen("http://")) == 0)
        return parse_http(url, out, err);
    if (strncasecmp(url, "unix:", strlen("unix:")) != 0 || url[strlen("unix:")] == '\0')
        return err_set(err, -EINVAL, "'%s' is not an allocator's URL: write http://HOST:PORT or unix:PATH",
                       url);
    set_socket(out, url + strlen("unix:"));
    return 0;
}

static int connect_address(const struct sockaddr *address, socklen_t length, int64_t deadline_ms,
                           int interrupt_fd, struct err *err)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int cause = fd < 0 || connect(fd, address, length) < 0 ? errno : 0;
    if (cause == EINPROGRESS) {
        cause = -wait_ready(fd, POLLOUT, deadline_ms, interrupt_fd, err);
        if (cause == 0)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    }
    if (cause == 0)
        return fd;
    close_indirect(&fd);
    return err_set(err, -cause, "%s", strerror(cause));
}

static int connect_socket(const char *path, int64_t deadline_ms, int interrupt_fd, struct err *err)
{
    enum { BACKLOG_PAUSE_MS = 5 };
    /* Going through a descriptor lifts the limit of 107 bytes on the path. */
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return err_set(err, -errno, "%s", strerror(errno));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    for (;;) {
        /* A full backlog gives EAGAIN, and nothing to poll for. */
        int rc = connect_address((struct sockaddr *)&address, sizeof address, deadline_ms, interrupt_fd, err);
        if (rc != -EAGAIN || monotonic_ms() >= deadline_ms)
            return rc;
        rc = pause_ms(BACKLOG_PAUSE_MS, interrupt_fd, err);
        if (rc < 0)
            return rc;
    }
}

int endpoint_connect(const struct endpoint *endpoint, int64_t deadline_ms, int interrupt_fd, struct err *err)
{
    if (*endpoint->socket_path)
        return connect_socket(endpoint->socket_path, deadline_ms, interrupt_fd, err);
    struct addrinfo *addresses;
    int rc = getaddrinfo(endpoint->host, endpoint->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                         &addresses);
    if (rc != 0)
        return err_set(err, -EHOSTUNREACH, "%s", gai_strerror(rc));
    rc = -EHOSTUNREACH;
    for (const struct addrinfo *next = addresses; next && rc < 0 && rc != -EINTR; next = next->ai_next)
        rc = connect_address(next->ai_addr, next->ai_addrlen, deadline_ms, interrupt_fd, err);
    freeaddrinfo(addresses);
    return rc;
}

char *user_folder(const char *variable, const char *fallback)
{
    const char *base = getenv(variable);
    if (base && *base == '/')
        return xasprintf("%s/sublet", base);
    const char *home = getenv("HOME");
    if (!home || *home != '/') {
        const struct passwd *account = getpwuid(getuid());
        home = account ? account->pw_dir : NULL;
    }
    return home ? xasprintf("%s/%s/sublet", home, fallback) : NULL;
}

char *local_state_folder(void)
{
    return user_folder("XDG_STATE_HOME", ".local/state");
}

bool endpoint_find_up(struct endpoint *out)
{
    AUTO_FREE char *folder = local_state_folder();
    if (!folder)
        return false;
    AUTO_FREE char *path = xasprintf("%s/" LOCAL_SOCKET, folder);
    /* The file outlives a killed allocator, so only a connection shows that one is running. */
    AUTO_CLOSE int probe = connect_socket(path, 0, -1, &(struct err){""});
    if (probe < 0 && probe != -EAGAIN)
        return false;
    set_socket(out, path);
    return true;
}

int endpoint_find_system(struct endpoint *out, struct err *err)
{
    if (access(SYSTEM_SOCKET, F_OK) < 0 && errno == ENOENT)
        return err_set(
            err, -ENOTCONN,
            "no allocator found: start one with 'sublet up', or name one with 'sublet login', --url "
            "or SUBLET_URL (there is no " SYSTEM_SOCKET ")");
    set_socket(out, SYSTEM_SOCKET);
    return 0;
}
