/* The address and token that `sublet login` keeps, in $XDG_CONFIG_HOME/sublet/login.json. */
#pragma once

#include "allocator/cli/endpoint.h"

enum { TOKEN_SIZE = 1024 };

struct saved_login {
    char path[PATH_MAX];
    struct endpoint endpoint; /* With the authorities' file, if one was named. */
    char token[TOKEN_SIZE];
};

/* Always sets the path, which is empty for a user with no home. -ENOENT if none is saved, and -ENOTSUP if a
 * newer Sublet saved it. */
int saved_login_read(struct saved_login *login, struct err *err);
int saved_login_write(const struct saved_login *login, struct err *err);
/* Whether scheme, host and port are the saved ones. Nowhere else may the token go. */
bool saved_login_is_for(const struct saved_login *login, const struct endpoint *endpoint);
