#include "agent/daemon/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/alloc.h"

#define HEADER "time,node,cpu_capacity,cpu_used,memory_capacity,memory_used\n"

static int open_trace(const char *path, int *fd, off_t *size, struct err *err)
{
    struct stat status;
    char start[sizeof HEADER] = "";
    *fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return err_errno(err, "open %s", path);
    *size = status.st_size;
    if (!S_ISREG(status.st_mode) ||
        (*size > 0 && (pread(*fd, start, strlen(HEADER), 0) < 0 || strcmp(start, HEADER) != 0)))
        return err_set(err, -EEXIST, "%s is not a trace, and is left alone", path);
    return 0;
}

/* Opens the file anew for each row, so that it can be moved away at any time. */
static int append(const struct trace_settings *settings, const char *row, struct err *err)
{
    AUTO_CLOSE int fd = -1;
    off_t size = 0;
    int rc = open_trace(settings->path, &fd, &size, err);
    if (rc == 0 && size > 0 && size + (off_t)strlen(row) > settings->bytes_max / 2) {
        AUTO_FREE char *old = xasprintf("%s.old", settings->path);
        if (rename(settings->path, old) < 0)
            return err_errno(err, "rename %s to %s", settings->path, old);
        close(fd);
        rc = open_trace(settings->path, &fd, &size, err);
    }
    if (rc < 0 || dprintf(fd, "%s%s", size == 0 ? HEADER : "", row) >= 0)
        return rc;
    rc = err_errno(err, "write %s", settings->path);
    /* Half a row would spoil the whole trace. */
    return ftruncate(fd, size) < 0 ? err_errno(err, "truncate %s", settings->path) : rc;
}

int recorder_note(struct recorder *recorder, const struct trace_settings *settings,
                  const struct node_description *node, struct usage used, int64_t now_ms, int64_t wall_ms,
                  struct err *err)
{
    struct usage peak = {MAX(recorder->peak.cpu_milli, used.cpu_milli),
                         MAX(recorder->peak.memory_bytes, used.memory_bytes)};
    recorder->peak = peak;
    if (now_ms < recorder->row_due_ms)
        return 0;
    *recorder =
        (struct recorder){.row_due_ms = now_ms - now_ms % settings->interval_ms + settings->interval_ms};
    AUTO_FREE char *row =
        xasprintf("%" PRId64 ",%s,%.3f,%.3f,%" PRId64 ",%" PRId64 "\n", wall_ms / 1000, node->name,
                  (double)node->capacity.cpu_milli / 1000, (double)peak.cpu_milli / 1000,
                  node->capacity.memory_bytes, peak.memory_bytes);
    return append(settings, row, err);
}
