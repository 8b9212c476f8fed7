/* The agent's end of a container's input ring, the file JOB.INDEX.ATTEMPT.in beside its output. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/host/input_ring.h"
#include "agent/host/internal.h"
#include "agent/host/shim_contract.h"

static char *input_path(const struct state *state, const struct record *record)
{
    return xasprintf("%s/%s" SUFFIX_INPUT, state->output, record_name(record->container.launch.id).text);
}

int input_create(const struct state *state, struct record *record, struct err *err)
{
    record->has_input = true;
    AUTO_FREE char *path = input_path(state, record);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? err_errno(err, "make %s", path) : 0;
}

void input_remove(const struct state *state, const struct record *record)
{
    AUTO_FREE char *path = record->has_input ? input_path(state, record) : NULL;
    if (path)
        unlink(path);
}

/* Returns a negative errno if the disk takes no more. `mark` tells how far it got. */
static int put(int fd, const struct host_input *input, int64_t limit, struct input_mark *mark)
{
    int64_t end = input->offset + (int64_t)input->length;
    while (input->offset <= mark->count && mark->count < MIN(end, limit)) {
        ssize_t length = input_ring_put(fd, mark->count, input->bytes + (mark->count - input->offset),
                                        (size_t)(MIN(end, limit) - mark->count));
        if (length < 0)
            return (int)length;
        mark->count += length;
    }
    mark->done = input->end && mark->count == end;
    return 0;
}

int host_write_input(struct host *host, struct attempt_id id, const struct host_input *input,
                     struct host_input_state *state, struct err *err)
{
    struct container *container = container_find(host, id);
    *state = (struct host_input_state){.offset = container ? container->input_taken : 0, .closed = true};
    if (!container || !container_is_live(container) || !container->record.has_input)
        return 0;
    state->closed = false;
    AUTO_FREE char *path = input_path(&host->state, &container->record);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    struct input_mark marks[INPUT_SIDE_COUNT] = {0};
    int rc = fd < 0 ? -errno : input_ring_read_marks(fd, marks);
    struct input_mark mark = marks[INPUT_AGENT];
    if (rc == 0) {
        if (!mark.done && !marks[INPUT_SHIM].done)
            rc = put(fd, input, marks[INPUT_SHIM].count + INPUT_RING_BYTES, &mark);
        bool news = mark.count != marks[INPUT_AGENT].count || mark.done != marks[INPUT_AGENT].done;
        if (rc == 0 && news)
            rc = input_ring_write_mark(fd, INPUT_AGENT, mark);
        if (rc < 0)
            mark = marks[INPUT_AGENT];
        else if (news)
            container_tell_shim(container, SHIM_SIGNAL_INPUT, 0);
        container->input_taken = mark.count;
        *state = (struct host_input_state){mark.count, mark.done || marks[INPUT_SHIM].done};
    }
    if (rc < 0 && rc != -EAGAIN)
        return err_set(err, rc, "pass input through %s: %s", path, strerror(-rc));
    return 0;
}
