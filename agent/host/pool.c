/* On v2 a cgroup other than the root cannot both hold processes and give controllers to children. So whatever
 * is in the pool's parent (the agent, and often the shell or `sublet up` that started it) moves into a leaf
 * beside the pool. All limits of the parent still apply there, and agents that share a parent share the leaf.
 */
#include "agent/host/pool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "agent/host/kernel_file.h"
#include "shared/text.h"

#define POOL_PREFIX "sublet-"

enum { RETRIES_MAX = 200, RETRY_MS = 5 };

int pool_find_parent(pid_t pid, const char *path, struct cgroup *parent, struct err *err)
{
    AUTO_FREE char *process = pid == getpid() ? xstrdup("/proc/self") : xasprintf("/proc/%d", pid);
    int rc = cgroup_locate(process, path, parent, err);
    for (size_t i = 0; i < CONTROLLER_COUNT && parent->version == 2; i++) {
        char *name = strrchr(parent->directory[i], '/');
        if (strcmp(name, "/" POOL_LEAF) == 0)
            *name = '\0';
    }
    return rc;
}

char *pool_name(const char *state_path)
{
    /* The inode tells apart equal paths in different mount namespaces. */
    struct stat status = {0};
    stat(state_path, &status);
    unsigned hash;
    HASH_FNV(state_path, strlen(state_path), hash);
    const char *folder = basename(state_path);
    return xasprintf(POOL_PREFIX "%s-%08x-%jx", text_is_name(folder, NAME_SIZE) ? folder : "state", hash,
                     (uintmax_t)status.st_ino);
}

/* Keeps agents from rearranging a parent at once. Any user can take the lock, so the wait is bounded. */
static int lock_directory(const char *directory)
{
    int fd = kernel_file_open(directory, ".", O_RDONLY);
    for (int i = 0; fd >= 0 && i < RETRIES_MAX && flock(fd, LOCK_EX | LOCK_NB) < 0; i++)
        poll(NULL, 0, RETRY_MS);
    return fd;
}

static int move_processes(char *from, const char *to, struct err *err)
{
    pid_list pids = {0};
    cgroup_list(&(struct cgroup){.version = 2, .directory[CONTROLLER_MEMORY] = from}, &pids);
    int rc = 0;
    for (size_t i = 0; i < pids.count && (rc == 0 || rc == -ESRCH); i++)
        rc = kernel_file_set(to, "cgroup.procs", pids.items[i], err);
    ARRAY_FREE(&pids);
    return rc == -ESRCH ? 0 : rc;
}

static int give_memory_controller(char *parent, struct err *err)
{
    AUTO_FREE char *controllers = kernel_file_read(parent, "cgroup.controllers");
    if (!list_has(controllers, "memory"))
        return err_set(err, -ENOTSUP, "the cgroup %s has not been given the memory controller", parent);
    AUTO_FREE char *leaf = xasprintf("%s/" POOL_LEAF, parent);
    for (int i = 0;; i++) { /* Again, if a process forked meanwhile. */
        int rc = kernel_file_write(parent, "cgroup.subtree_control", "+memory", err);
        if (rc != -EBUSY || i == RETRIES_MAX)
            return rc;
        if (mkdir(leaf, 0755) < 0 && errno != EEXIST)
            return err_errno(err, "make the cgroup %s", leaf);
        rc = move_processes(parent, leaf, err);
        if (rc < 0)
            return rc;
    }
}

static bool has_pools(const char *parent)
{
    DIR *listing = opendir(parent);
    bool found = false;
    for (struct dirent *entry; listing && !found && (entry = readdir(listing));)
        found = strncmp(entry->d_name, POOL_PREFIX, strlen(POOL_PREFIX)) == 0;
    if (listing)
        closedir(listing);
    return found;
}

static void restore_parent(const char *parent)
{
    if (!kernel_file_exists(parent, POOL_LEAF) || has_pools(parent))
        return;
    AUTO_FREE char *leaf = xasprintf("%s/" POOL_LEAF, parent);
    kernel_file_write(parent, "cgroup.subtree_control", "-memory -cpu -pids", NULL);
    for (int i = 0; i < RETRIES_MAX && rmdir(leaf) < 0; i++)
        if (move_processes(leaf, parent, NULL) < 0)
            return;
}

static void drop_controller(struct cgroup *pool, enum controller controller)
{
    free(pool->directory[controller]);
    pool->directory[controller] = NULL;
}

static int make_v2(char *parent, struct cgroup *pool, struct err *err)
{
    int rc = give_memory_controller(parent, err);
    if (rc == 0)
        rc = cgroup_make(pool, err);
    if (rc == 0)
        rc = kernel_file_write(pool->directory[CONTROLLER_MEMORY], "cgroup.subtree_control", "+memory", err);
    static const enum controller optional[] = {CONTROLLER_CPU, CONTROLLER_PIDS};
    for (size_t i = 0; i < COUNT_OF(optional) && rc == 0; i++) {
        AUTO_FREE char *request = xasprintf("+%s", controller_names[optional[i]]);
        kernel_file_write(parent, "cgroup.subtree_control", request, NULL);
        if (kernel_file_write(pool->directory[optional[i]], "cgroup.subtree_control", request, NULL) < 0)
            drop_controller(pool, optional[i]);
    }
    return rc;
}

static int make_v1(const struct cgroup *parent, struct cgroup *pool, struct err *err)
{
    if (!pool->directory[CONTROLLER_CPUACCT])
        return err_set(err, -ENOTSUP, "the cpuacct controller is not mounted");
    static const enum controller optional[] = {CONTROLLER_CPU, CONTROLLER_PIDS};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (parent->directory[optional[i]] && access(parent->directory[optional[i]], W_OK) < 0)
            drop_controller(pool, optional[i]);
    return cgroup_make(pool, err);
}

int pool_make(const struct cgroup *parent, const char *name, struct cgroup *pool, struct err *err)
{
    char *directory = parent->directory[CONTROLLER_MEMORY];
    int lock = parent->version == 2 ? lock_directory(directory) : -1;
    *pool = cgroup_child(parent, name);
    int rc = parent->version == 2 ? make_v2(directory, pool, err) : make_v1(parent, pool, err);
    if (rc < 0) {
        cgroup_remove(pool);
        cgroup_free(pool);
        restore_parent(directory);
    }
    close_indirect(&lock);
    return rc;
}

/* Returns how many are left. */
static size_t clear_once(const struct cgroup *pool, const char *directory,
                         bool (*wanted)(const char *name, void *context), void *context)
{
    DIR *listing = directory ? opendir(directory) : NULL;
    if (!listing)
        return 0;
    size_t left = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.' || (wanted && wanted(entry->d_name, context)))
            continue;
        struct cgroup leftover = cgroup_child(pool, entry->d_name);
        cgroup_lift(&leftover, SHARES_MAX);
        cgroup_kill(&leftover);
        left += !cgroup_remove(&leftover);
        cgroup_free(&leftover);
    }
    closedir(listing);
    return left;
}

void pool_clear(const struct cgroup *pool, bool (*wanted)(const char *name, void *context), void *context)
{
    int retries = 0;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        while (clear_once(pool, pool->directory[i], wanted, context) > 0 && retries++ < RETRIES_MAX)
            poll(NULL, 0, RETRY_MS);
}

void pool_remove(const struct cgroup *pool)
{
    if (pool->version != 2 || !pool->directory[CONTROLLER_MEMORY]) {
        cgroup_remove(pool);
        return;
    }
    const char *directory = pool->directory[CONTROLLER_MEMORY];
    AUTO_FREE char *parent = xasprintf("%.*s", (int)(basename(directory) - directory), directory);
    int lock = lock_directory(parent);
    cgroup_remove(pool);
    restore_parent(parent);
    close_indirect(&lock);
}
