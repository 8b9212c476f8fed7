#include "agent/host/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"

enum { LOCK_WAIT_MS = 1000, LOCK_RETRY_MS = 10 };

enum { STATE_VERSION = 1 };

static int make_folder(const char *path, mode_t mode, struct err *err)
{
    return mkdir(path, mode) < 0 && errno != EEXIST ? err_errno(err, "make the folder %s", path) : 0;
}

static int make_with_parents(const char *path, struct err *err)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(parent, 0755);
        *slash = '/';
    }
    return make_folder(path, 0700, err);
}

static void copy_line(char out[BOOT_ID_SIZE], const char *line)
{
    text_format(out, BOOT_ID_SIZE, "%.*s", line ? (int)strcspn(line, "\n") : 0, line ? line : "");
}

static int read_uuid(const char *name, char out[BOOT_ID_SIZE], struct err *err)
{
    AUTO_FREE char *text = kernel_file_read("/proc/sys/kernel/random", name);
    if (!text)
        return err_errno(err, "read /proc/sys/kernel/random/%s", name);
    copy_line(out, text);
    return 0;
}

static int load(struct state *state, struct err *err)
{
    AUTO_FREE char *text = kernel_file_read(state->path, "agent.state");
    if (!text && errno != ENOENT)
        return err_errno(err, "read %s/agent.state", state->path);
    int64_t version = field_or_zero(text, "version");
    if (version > STATE_VERSION)
        return err_set(err, -EPROTO,
                       "%s/agent.state has version %" PRId64 ", from a newer Sublet; this one reads %d",
                       state->path, version, STATE_VERSION);
    char saved_boot_id[BOOT_ID_SIZE];
    copy_line(saved_boot_id, field_find(text, "boot_id"));
    if (strcmp(saved_boot_id, state->boot_id) == 0)
        state->pool = cgroup_parse(text);
    /* Without its records the agent has forgotten launches, and the epoch must say so. */
    if (kernel_file_exists(state->path, "records"))
        copy_line(state->id, field_find(text, "id"));
    return state->id[0] ? 0 : read_uuid("uuid", state->id, err);
}

int state_open(struct state *state, const char *path, struct err *err)
{
    *state = (struct state){.lock_fd = -1};
    int rc = make_with_parents(path, err);
    if (rc < 0)
        return rc;
    state->path = realpath(path, NULL);
    if (state->path)
        state->lock_fd = kernel_file_open(state->path, "agent.lock", O_RDWR | O_CREAT | O_NOFOLLOW);
    if (state->lock_fd < 0)
        return err_errno(err, "use the state folder %s", path);
    /* A shim that a killed agent had just spawned shares this lock until its exec. */
    for (int waited_ms = 0; flock(state->lock_fd, LOCK_EX | LOCK_NB) < 0 && waited_ms < LOCK_WAIT_MS;
         waited_ms += LOCK_RETRY_MS)
        poll(NULL, 0, LOCK_RETRY_MS);
    if (flock(state->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? err_set(err, -EBUSY, "another agent is using the state folder %s", path)
                                    : err_errno(err, "lock the state folder %s", path);
    state->records = xasprintf("%s/records", state->path);
    state->output = xasprintf("%s/output", state->path);
    rc = read_uuid("boot_id", state->boot_id, err);
    if (rc == 0)
        rc = load(state, err);
    if (rc == 0)
        rc = make_folder(state->records, 0700, err);
    return rc < 0 ? rc : make_folder(state->output, 0700, err);
}

int state_save(const struct state *state, const struct cgroup *pool, struct err *err)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    INVARIANT(out);
    fprintf(out, "version %d\nid %s\nboot_id %s\n", STATE_VERSION, state->id, state->boot_id);
    cgroup_print(pool, out);
    fclose(out);
    AUTO_FREE char *saved = kernel_file_read(state->path, "agent.state");
    if (saved && strcmp(saved, text) == 0) /* So that a full disk cannot keep an agent from its containers. */
        return 0;

    AUTO_FREE char *path = xasprintf("%s/agent.state", state->path);
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    unlink(draft);
    out = fopen(draft, "wxe");
    if (!out)
        return err_errno(err, "write %s", draft);
    fputs(text, out);
    if (fclose(out) != 0 || rename(draft, path) < 0)
        return err_errno(err, "write %s", path);
    return 0;
}

void state_close(struct state *state)
{
    close_indirect(&state->lock_fd);
    free(state->path);
    free(state->records);
    free(state->output);
    cgroup_free(&state->pool);
}

int state_open_record(const struct state *state, struct attempt_id id, int flags)
{
    return kernel_file_open(state->records, record_name(id).text, flags | O_RDWR | O_APPEND | O_NOFOLLOW);
}

void state_remove_record(const struct state *state, struct attempt_id id)
{
    AUTO_FREE char *path = xasprintf("%s/%s", state->records, record_name(id).text);
    unlink(path);
}
