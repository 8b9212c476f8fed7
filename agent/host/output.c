/* Containers' output: the files JOB.INDEX.ATTEMPT.out and .err in the state folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"

enum { STREAMS = 2, FILE_BYTES_LEAST = 4096 }; /* Empty files count too, so that their number is bounded. */

static const char *const suffixes[STREAMS] = {SUFFIX_STDOUT, SUFFIX_STDERR};

static char *output_path(const struct state *state, struct attempt_id id, int stream)
{
    return xasprintf("%s/%s%s", state->output, record_name(id).text, suffixes[stream]);
}

static void output_remove(const struct state *state, struct attempt_id id)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        AUTO_FREE char *path = output_path(state, id, stream);
        unlink(path);
    }
}

int output_prepare(const struct state *state, struct attempt_id id, int *folder_fd, struct err *err)
{
    output_remove(state, id);
    *folder_fd = open(state->output, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *folder_fd < 0 ? err_errno(err, "open %s", state->output) : 0;
}

static bool has_file(const struct state *state, struct attempt_id id, int stream)
{
    AUTO_FREE char *path = output_path(state, id, stream);
    return access(path, F_OK) == 0;
}

/* The emptied record becomes the file: making and removing inodes is a good part of what a short job costs.
 */
void output_keep(const struct state *state, struct attempt_id id)
{
    AUTO_FREE char *record = xasprintf("%s/%s", state->records, record_name(id).text);
    AUTO_FREE char *path = output_path(state, id, 0);
    if (!has_file(state, id, 0) && truncate(record, 0) == 0)
        rename(record, path);
}

int64_t host_read_output(const struct host *host, struct attempt_id id, int stream, int64_t offset,
                         void *buffer, size_t size, struct err *err)
{
    INVARIANT(stream >= 0 && stream < STREAMS);
    AUTO_FREE char *path = output_path(&host->state, id, stream);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && (container_find(host, id) || has_file(&host->state, id, 0)))
        return 0;
    ssize_t length = fd < 0 ? -1 : pread(fd, buffer, size, offset);
    return length < 0 ? err_errno(err, "read %s", path) : length;
}

struct kept_output {
    struct attempt_id id;
    int64_t written_ms; /* By the wall clock. */
    int64_t bytes;
};

static struct kept_output measure(const struct state *state, struct attempt_id id)
{
    struct kept_output kept = {.id = id};
    for (int stream = 0; stream < STREAMS; stream++) {
        AUTO_FREE char *path = output_path(state, id, stream);
        struct stat status;
        if (stat(path, &status) < 0)
            continue;
        kept.bytes += MAX(status.st_size, FILE_BYTES_LEAST);
        kept.written_ms =
            MAX(kept.written_ms, status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000);
    }
    return kept;
}

static int newest_first(const void *a, const void *b)
{
    int64_t a_ms = ((const struct kept_output *)a)->written_ms;
    int64_t b_ms = ((const struct kept_output *)b)->written_ms;
    return (a_ms < b_ms) - (a_ms > b_ms);
}

int host_prune_output(const struct host *host, int64_t age_ms, int64_t total_bytes, struct err *err)
{
    const struct state *state = &host->state;
    DIR *listing = opendir(state->output);
    if (!listing)
        return err_errno(err, "list %s", state->output);
    ARRAY(struct kept_output) outputs = {0};
    for (struct dirent *entry; (entry = readdir(listing));) {
        struct attempt_id id;
        const char *suffix = record_name_parse(entry->d_name, &id);
        if (suffix &&
            (strcmp(suffix, suffixes[0]) == 0 ||
             (strcmp(suffix, suffixes[1]) == 0 && !has_file(state, id, 0))) &&
            !kernel_file_exists(state->records, record_name(id).text))
            ARRAY_PUSH(&outputs, measure(state, id));
    }
    closedir(listing);
    if (outputs.count > 0)
        qsort(outputs.items, outputs.count, sizeof *outputs.items, newest_first);
    int64_t now_ms = clock_us(CLOCK_REALTIME) / 1000;
    int64_t bytes = 0;
    ARRAY_FOREACH (kept, &outputs) {
        bytes += kept->bytes;
        if ((bytes > total_bytes || now_ms - kept->written_ms > age_ms) &&
            !kernel_file_exists(state->records, record_name(kept->id).text))
            output_remove(state, kept->id);
    }
    ARRAY_FREE(&outputs);
    return 0;
}
