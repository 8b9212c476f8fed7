#include "shared/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/alloc.h"

int file_make_parents(const char *path, mode_t mode, struct err *err)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xasprintf("%.*s", (int)(slash - path), path);
        if (mkdir(folder, mode) < 0 && errno != EEXIST)
            return err_errno(err, "cannot make the folder %s", folder);
    }
    return 0;
}

int file_replace(const char *path, const char *text, mode_t mode, struct err *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", target);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    bool written = fd >= 0 && dprintf(fd, "%s", text) >= 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
                   rename(temporary, target) == 0;
    int rc = written ? 0 : err_errno(err, "cannot write %s", path);
    if (!written && fd >= 0)
        unlink(temporary);
    return rc;
}
