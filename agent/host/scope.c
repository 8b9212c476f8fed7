/* Asks systemd, over D-Bus, for what `systemd-run --scope --property=Delegate=yes` would give. */
#include "agent/host/scope.h"

#include <errno.h>
#include <poll.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include "agent/host/pool.h"
#include "shared/units.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager"

enum { RETRIES_MAX = 500, RETRY_MS = 10, CALL_TIMEOUT_US = 10 * 1000 * 1000 };

/* NULL unless it is on v2. */
static char *own_cgroup(void)
{
    __attribute__((cleanup(cgroup_free))) struct cgroup own = {0};
    pool_find_parent(getpid(), NULL, &own, &(struct err){""});
    return own.version == 2 ? xstrdup(own.directory[CONTROLLER_MEMORY]) : NULL;
}

static bool is_in_unlimited_scope(void)
{
    AUTO_FREE char *directory = own_cgroup();
    const char *suffix = directory ? strrchr(directory, '.') : NULL;
    return suffix && strcmp(suffix, ".scope") == 0 && cgroup2_ops.memory_limit(directory) > SIZE_BYTES_MAX &&
           cgroup2_ops.cpu_limit_milli(directory) == INT64_MAX;
}

static bool is_in(const char *unit)
{
    AUTO_FREE char *directory = own_cgroup();
    return directory && strcmp(basename(directory), unit) == 0;
}

static bool is_delegated(sd_bus *bus)
{
    int delegated = false;
    sd_bus_get_property_trivial(bus, SYSTEMD, "/org/freedesktop/systemd1/unit/self", SYSTEMD ".Scope",
                                "Delegate", NULL, 'b', &delegated);
    return delegated;
}

/* The scope stays in the caller's slice, so that the limits of that still hold. */
static int start_scope(sd_bus *bus, const char *unit, sd_bus_error *error)
{
    AUTO_FREE char *slice = NULL;
    if (geteuid() == 0)
        sd_pid_get_slice(0, &slice);
    return sd_bus_call_method(bus, MANAGER, "StartTransientUnit", error, NULL, "ssa(sv)a(sa(sv))", unit,
                              "fail", 6, "Description", "s", "Sublet agent and containers", "Slice", "s",
                              slice ? slice : "app.slice", "Delegate", "b", true, "TasksMax", "t", UINT64_MAX,
                              "CollectMode", "s", "inactive-or-failed", "PIDs", "au", 1, (uint32_t)getpid(),
                              0);
}

/* The scope exists while an earlier agent's containers run. It would end with the last of them, and take the
 * pool along, unless this agent is in it too. If it is just ending, a new one can be made shortly. */
static int start_or_join_scope(sd_bus *bus, const char *unit, sd_bus_error *error)
{
    for (int i = 0;; i++) {
        int rc = start_scope(bus, unit, error);
        if (!sd_bus_error_has_name(error, SYSTEMD ".UnitExists") || i == RETRIES_MAX)
            return rc;
        sd_bus_error_free(error);
        if (sd_bus_call_method(bus, MANAGER, "AttachProcessesToUnit", NULL, NULL, "ssau", unit, "/" POOL_LEAF,
                               1, (uint32_t)getpid()) >= 0)
            return 0;
        poll(NULL, 0, RETRY_MS);
    }
}

int scope_enter(const char *name, struct err *err)
{
    if (sd_booted() <= 0 || !is_in_unlimited_scope())
        return 0;
    __attribute__((cleanup(sd_bus_flush_close_unrefp))) sd_bus *bus = NULL;
    __attribute__((cleanup(sd_bus_error_free))) sd_bus_error error = SD_BUS_ERROR_NULL;
    AUTO_FREE char *unit = xasprintf("%s.scope", name);
    int rc = geteuid() == 0 ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
    if (rc < 0)
        return err_set(err, rc, "cannot ask systemd for a delegated scope without %s: %s",
                       geteuid() == 0 ? "D-Bus" : "a login session's D-Bus", strerror(-rc));
    sd_bus_set_method_call_timeout(bus, CALL_TIMEOUT_US);
    if (is_delegated(bus))
        return 0;
    rc = start_or_join_scope(bus, unit, &error);
    if (rc < 0)
        return err_set(err, rc, "systemd gave no delegated scope: %s",
                       error.message ? error.message : strerror(-rc));
    for (int i = 0; i < RETRIES_MAX && !is_in(unit); i++)
        poll(NULL, 0, RETRY_MS);
    return is_in(unit) ? 0 : err_set(err, -ETIMEDOUT, "systemd did not move the agent into %s", unit);
}
