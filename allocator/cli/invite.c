/* sublet invite */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define SYSTEM_CONFIG "/etc/sublet/allocator.conf"

enum { COMMAND_SIZE = 4096 };

/* The line is pasted into root's shell, so nothing in it may end a quote. */
static bool has_only(const char *text, const char *characters)
{
    return text && *text && *text != '-' && !text[strspn(text, characters)];
}

static int add_address(char command[COMMAND_SIZE], const char *address, struct err *err)
{
    if (!has_only(address, WORD_CHARACTERS ":[]"))
        return err_set(err, -EPROTO, "'%s' is not a host's name or address", address ? address : "");
    text_append(command, COMMAND_SIZE, *address == '[' ? " '%s'" : " %s", address);
    return 0;
}

/* HOST, HOST:PORT, an IPv6 address, or one in brackets with or without a port. */
static char *with_port(const char *host, const char *colon_and_port)
{
    const char *colon = strrchr(host, ':');
    if (*host != '[' && colon != strchr(host, ':'))
        return xasprintf("[%s]%s", host, colon_and_port);
    return xasprintf("%s%s", host, colon && !strchr(colon, ']') ? "" : colon_and_port);
}

static int explain_loopback(const cJSON *invitation, const char *colon_and_port, struct err *err)
{
    const char *file = field_text(invitation, "listen_file");
    note("the allocator listens for agents only on %s, which no other host reaches",
         field_text(invitation, "listen"));
    if (*file)
        fprintf(stderr, "Set listen = \"0.0.0.0%s\" in its configuration file", colon_and_port);
    else
        fprintf(stderr, "Start it with --listen 0.0.0.0%s", colon_and_port);
    fprintf(stderr, " (or [::]%s for IPv6 too)%s\n", colon_and_port, *file ? ":" : ".");
    if (*file) {
        print_line(stderr, STYLE_PLAIN, "  %s", file);
        fprintf(stderr, "Then restart it%s\n",
                strcmp(file, SYSTEM_CONFIG) == 0 ? ":\n  sudo systemctl restart sublet-allocator" : ".");
    }
    return err_set(err, -EADDRNOTAVAIL, "running jobs outlast the restart; then run 'sublet invite' again");
}

static int invite(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *invitation = NULL;
    int rc = client_get(&call->client, "/v1/invitation", &invitation, err);
    if (rc < 0)
        return rc;
    const char *key = field_text(invitation, "key");
    const char *port = strrchr(field_text(invitation, "listen"), ':');
    const cJSON *addresses = field(invitation, "addresses"), *address;
    if (!has_only(key, WORD_CHARACTERS " ") || !has_only(port, ":0123456789"))
        return err_set(err, -EPROTO, "%s sent no invitation", call->client.endpoint.url);

    char command[COMMAND_SIZE];
    text_format(command, sizeof command, "echo '%s' | sudo sublet-agent join", key);
    if (flag_given(call, "address")) {
        AUTO_FREE char *given = with_port(flag_value(call, "address"), port);
        if (add_address(command, given, err) < 0)
            return err_wrap(err, -EINVAL, "--address");
    } else if (cJSON_GetArraySize(addresses) == 0) {
        return explain_loopback(invitation, port, err);
    } else {
        cJSON_ArrayForEach (address, addresses)
            if ((rc = add_address(command, cJSON_GetStringValue(address), err)) < 0)
                return rc;
    }
    if (call->json) {
        cJSON_AddStringToObject(invitation, "command", command);
        json_print(invitation);
        return STATUS_OK;
    }
    note("run this on each new host, once it has sublet-agent. It holds the join key, so keep it secret.");
    puts(command);
    return STATUS_OK;
}

const struct subcommand invite_command = {
    .name = "invite",
    .summary = "Print the one command that joins a new host",
    .details = "For admins. The command works for any number of hosts, until 'sublet join-key replace'.",
    .flags =
        (const struct flag[]){
            {"address", 0, "HOST[:PORT]",
             "How hosts reach the allocator, if not by its own name or addresses"},
            {0},
        },
    .run = invite,
};
