/* sublet-tls HOST: verifies the server on one socket, then relays between it and the plain text on another.
 * It trusts the authorities in the file that its second argument or SUBLET_CA_FILE names, or else the
 * system's. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocator/cli/tls/contract.h"

enum { RECORD_BYTES_MAX = 16384 };

static int load_authorities(gnutls_certificate_credentials_t trust, const char *named, struct err *err)
{
    const char *path = named ? named : getenv("SUBLET_CA_FILE");
    const char *source = named ? "the login's --ca-file" : "SUBLET_CA_FILE";
    if (!path || !*path) {
        gnutls_certificate_set_x509_system_trust(trust); /* With none, no server is trusted. */
        return 0;
    }
    if (access(path, R_OK) < 0)
        return err_set(err, -EPROTO, "%s: cannot read %s: %s", source, path, strerror(errno));
    if (gnutls_certificate_set_x509_trust_file(trust, path, GNUTLS_X509_FMT_PEM) <= 0)
        return err_set(err, -EPROTO, "%s: %s holds no PEM certificate", source, path);
    return 0;
}

static int explain(gnutls_session_t session, int code, const char *host, struct err *err)
{
    if (code != GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return err_set(err, -ECONNRESET, "the TLS handshake failed; does it serve HTTPS? %s",
                       gnutls_strerror(code));
    unsigned status = gnutls_session_get_verify_cert_status(session);
    gnutls_datum_t text;
    INVARIANT(gnutls_certificate_verification_status_print(status, GNUTLS_CRT_X509, &text, 0) == 0);
    err_set(err, -EPROTO, "cannot verify %s: %s%s", host, (const char *)text.data,
            status & GNUTLS_CERT_SIGNER_NOT_FOUND
                ? "Name its authority's file in SUBLET_CA_FILE, or with login's --ca-file."
                : "");
    gnutls_free(text.data);
    return -EPROTO;
}

static int shake_hands(gnutls_session_t session, const char *host, struct err *err)
{
    struct in6_addr numeric;
    if (inet_pton(AF_INET, host, &numeric) != 1 && inet_pton(AF_INET6, host, &numeric) != 1)
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, strlen(host));
    INVARIANT(gnutls_set_default_priority_append(session, "-VERS-TLS1.0:-VERS-TLS1.1", NULL, 0) == 0);
    gnutls_session_set_verify_cert(session, host, 0);
    gnutls_handshake_set_timeout(session, GNUTLS_DEFAULT_HANDSHAKE_TIMEOUT);
    gnutls_transport_set_int(session, RELAY_FD_NETWORK);
    int code;
    do
        code = gnutls_handshake(session);
    while (code < 0 && !gnutls_error_is_fatal(code));
    return code < 0 ? explain(session, code, host, err) : 0;
}

static bool pass_in(gnutls_session_t session)
{
    char bytes[RECORD_BYTES_MAX];
    ssize_t count = gnutls_record_recv(session, bytes, sizeof bytes);
    if (count < 0)
        return !gnutls_error_is_fatal((int)count);
    return count > 0 && send(RELAY_FD_PLAIN, bytes, (size_t)count, MSG_NOSIGNAL) == count;
}

/* A failure to send is left for pass_in to find, after whatever the server has answered. */
static bool pass_out(gnutls_session_t session)
{
    char bytes[RECORD_BYTES_MAX];
    ssize_t count = read(RELAY_FD_PLAIN, bytes, sizeof bytes);
    for (ssize_t sent = 0, step = 0; sent < count && step >= 0; sent += step)
        step = gnutls_record_send(session, bytes + sent, (size_t)(count - sent));
    return count > 0;
}

static void relay(gnutls_session_t session)
{
    struct pollfd ends[] = {{.fd = RELAY_FD_NETWORK, .events = POLLIN},
                            {.fd = RELAY_FD_PLAIN, .events = POLLIN}};
    for (bool open = true; open;) {
        if (gnutls_record_check_pending(session) > 0)
            open = pass_in(session);
        else
            open = poll(ends, 2, -1) > 0 && (ends[0].revents ? pass_in(session) : pass_out(session));
    }
}

int main(int count, char **arguments)
{
    static const char usage[] =
        "Usage: sublet-tls HOST [CA_FILE]\nsublet runs it for https:// URLs; it is not for use by hand.\n";
    if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "--version") == 0)) {
        fputs(strcmp(arguments[1], "--help") == 0 ? usage : "sublet-tls " SUBLET_VERSION "\n", stdout);
        return 0;
    }
    if (count < 2 || count > 3) {
        fputs(usage, stderr);
        return 2;
    }
    fcntl(RELAY_FD_NETWORK, F_SETFL, 0);
    setsockopt(RELAY_FD_NETWORK, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    gnutls_certificate_credentials_t trust;
    gnutls_session_t session;
    INVARIANT(gnutls_certificate_allocate_credentials(&trust) == 0);
    INVARIANT(gnutls_init(&session, GNUTLS_CLIENT | GNUTLS_NO_SIGNAL) == 0);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, trust);

    struct relay_verdict verdict = {0};
    verdict.rc = load_authorities(trust, arguments[2], &verdict.err);
    if (verdict.rc == 0)
        verdict.rc = shake_hands(session, arguments[1], &verdict.err);
    if (send(RELAY_FD_PLAIN, &verdict, sizeof verdict, MSG_NOSIGNAL) == sizeof verdict && verdict.rc == 0)
        relay(session);
    gnutls_deinit(session);
    gnutls_certificate_free_credentials(trust);
    return verdict.rc < 0;
}
