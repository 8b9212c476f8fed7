/* The demo's workloads, a hidden command: sublet demo-work ROLE SIZE FOLDER */
#include "allocator/cli/demo_work.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "allocator/cli/command.h"
#include "allocator/cli/waiting.h"
#include "shared/units.h"

#define GROWTH_STEP_BYTES (8 * MIB)

enum {
    GROWTH_PAUSE_MS = 50, /* 160 MiB/s: slow enough to watch. */
    HASHED_BYTES = 256 * 1024,
};

static int open_cue(const char *folder, enum cue cue, int flags, struct err *err)
{
    static const char *const names[CUE_COUNT] = {"grow", "leave", "close"};
    AUTO_FREE char *path = xasprintf("%s/%s.cue", folder, names[cue]);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    return fd < 0 ? err_errno(err, "open %s", path) : fd;
}

int cue_withhold(const char *folder, enum cue cue, struct err *err)
{
    int fd = open_cue(folder, cue, O_RDWR | O_CREAT, err);
    if (fd < 0 || flock(fd, LOCK_EX) == 0)
        return fd;
    close_indirect(&fd);
    return err_errno(err, "lock a file in %s", folder);
}

static int await_cue(const char *folder, enum cue cue, struct err *err)
{
    AUTO_CLOSE int fd = open_cue(folder, cue, O_RDONLY, err);
    if (fd < 0)
        return fd;
    return flock(fd, LOCK_SH) < 0 ? err_errno(err, "wait for a cue") : 0;
}

/* Kept until the process ends. */
static unsigned char *take_memory(int64_t bytes, struct err *err)
{
    void *memory =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    err_errno(err, "take %s of memory", size_text(bytes).text);
    return NULL;
}

static int idle(int64_t bytes, const char *folder, struct err *err)
{
    return take_memory(bytes, err) ? await_cue(folder, CUE_CLOSE, err) : -ENOMEM;
}

static int grow(int64_t bytes, const char *folder, struct err *err)
{
    int rc = await_cue(folder, CUE_GROW, err);
    for (int64_t taken = 0; rc == 0 && taken < bytes; taken += GROWTH_STEP_BYTES)
        rc = take_memory(GROWTH_STEP_BYTES, err) ? pause_ms(GROWTH_PAUSE_MS, -1, err) : -ENOMEM;
    return rc < 0 ? rc : await_cue(folder, CUE_LEAVE, err);
}

static int compute(int64_t bytes, const char *folder, struct err *err)
{
    AUTO_CLOSE int fd = open_cue(folder, CUE_CLOSE, O_RDONLY, err);
    if (fd < 0)
        return fd;
    unsigned char *memory = take_memory(bytes + HASHED_BYTES, err);
    if (!memory)
        return -ENOMEM;
    while (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        crypto_hash_sha256(memory, memory, HASHED_BYTES);
    return 0;
}

static int work(struct invocation *call, struct err *err)
{
    static const struct {
        const char *name;
        int (*play)(int64_t bytes, const char *folder, struct err *err);
    } roles[] = {{"idle", idle}, {"grow", grow}, {"compute", compute}};
    int64_t bytes;
    if (size_parse(call->operands[1], &bytes, err) < 0)
        return -EINVAL;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strcmp(call->operands[0], roles[i].name) == 0)
            return roles[i].play(bytes, call->operands[2], err);
    return err_set(err, -EINVAL, "unknown role '%s'", call->operands[0]);
}

const struct subcommand demo_work_command = {
    .name = DEMO_WORK_COMMAND,
    .operands = "idle|grow|compute SIZE FOLDER",
    .details = "A job of 'sublet demo', which runs this by itself.",
    .operands_least = 3,
    .operands_most = 3,
    .run = work,
};
