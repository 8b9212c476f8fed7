#include "allocator/cli/saved_login.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "allocator/cli/fields.h"
#include "allocator/cli/http.h"
#include "shared/alloc.h"
#include "shared/file.h"
#include "shared/text.h"

enum { LOGIN_VERSION = 1, LOGIN_BYTES_MAX = 16 * 1024 };

static int parse(const char *text, struct saved_login *login, struct err *err)
{
    AUTO_JSON cJSON *json = cJSON_Parse(text);
    if (field_integer(json, "version") > LOGIN_VERSION)
        return err_set(err, -ENOTSUP, "%s was saved by a newer Sublet: upgrade this one", login->path);
    if (field_integer(json, "version") != LOGIN_VERSION || !http_is_word(field_text(json, "token")) ||
        endpoint_parse(field_text(json, "url"), &login->endpoint, err) < 0 || !*login->endpoint.host)
        return err_set(err, -EBADMSG, "%s is damaged: run 'sublet login' again, or 'sublet logout'",
                       login->path);
    text_copy(login->token, sizeof login->token, field_text(json, "token"));
    text_copy(login->endpoint.ca_file, PATH_MAX, field_text(json, "ca_file"));
    return 0;
}

int saved_login_read(struct saved_login *login, struct err *err)
{
    *login = (struct saved_login){0};
    AUTO_FREE char *folder = user_folder("XDG_CONFIG_HOME", ".config");
    if (!folder)
        return err_set(err, -ENOENT, "there is no home folder to keep a login in: set XDG_CONFIG_HOME");
    text_format(login->path, sizeof login->path, "%s/login.json", folder);
    /* Under sudo or su, HOME may be a folder that this user cannot search. */
    if (access(login->path, F_OK) < 0)
        return err_set(err, -ENOENT, "no login is saved");
    FILE *file = fopen(login->path, "re");
    if (!file)
        return err_errno(err, "cannot read %s", login->path);
    char text[LOGIN_BYTES_MAX];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return parse(text, login, err);
}

int saved_login_write(const struct saved_login *login, struct err *err)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", LOGIN_VERSION);
    cJSON_AddStringToObject(json, "url", login->endpoint.url);
    cJSON_AddStringToObject(json, "token", login->token);
    if (*login->endpoint.ca_file)
        cJSON_AddStringToObject(json, "ca_file", login->endpoint.ca_file);
    AUTO_FREE char *object = cJSON_Print(json);
    AUTO_FREE char *text = xasprintf("%s\n", object);
    int rc = file_make_parents(login->path, 0700, err);
    return rc < 0 ? rc : file_replace(login->path, text, 0600, err);
}

bool saved_login_is_for(const struct saved_login *login, const struct endpoint *endpoint)
{
    const struct endpoint *saved = &login->endpoint;
    return saved->tls == endpoint->tls && strcasecmp(saved->host, endpoint->host) == 0 &&
           strcmp(saved->port, endpoint->port) == 0;
}
