#include "agent/host/shim/oom.h"

#include <signal.h>
#include <sys/param.h>

#include "agent/host/clock.h"
#include "agent/host/kernel_file.h"
#include "shared/units.h"

enum {
    /* v1 notifies before it kills, and not at all when it is the machine that is short. */
    ALERT_US = 250 * 1000,
    ALERT_CHECK_US = 2 * 1000,
    QUIET_CHECK_US = 5 * 1000 * 1000, /* Every shim of the node wakes this often. */
    BLIND_CHECK_US =
        1000 * 1000, /* Without cgroups, where only the time of a kill ties it to the container. */
    UNSETTLED_US_MAX = 10 * 1000 * 1000,
    DYING_US_MAX = 3 * 1000 * 1000,
    POOL_FILLED_PERCENT = 97,
};

static int64_t count_kills(const struct cgroup *cgroup)
{
    AUTO_FREE char *text = cgroup->version ? kernel_file_read(cgroup->directory[CONTROLLER_MEMORY],
                                                              cgroup_ops(cgroup)->kills_file)
                                           : kernel_file_read("/proc", "vmstat");
    return field_or_zero(text, "oom_kill");
}

static int64_t quiet_us(const struct cgroup *cgroup)
{
    return cgroup->version ? QUIET_CHECK_US : BLIND_CHECK_US;
}

int oom_open(struct oom *oom, const struct record *record, struct err *err)
{
    const struct cgroup *cgroup = &record->cgroup;
    *oom = (struct oom){.record = record, .watch.fd = -1, .check_at_us = monotonic_us() + quiet_us(cgroup)};
    if (cgroup->version)
        return cgroup_ops(cgroup)->open_oom_watch(cgroup, &oom->watch, err);
    oom->kills = count_kills(cgroup);
    return 0;
}

int oom_timeout_ms(const struct oom *oom)
{
    int64_t left_us = oom->check_at_us - monotonic_us();
    return (int)(MAX(left_us, 0) / 1000) + 1;
}

static void look(struct oom *oom)
{
    const struct cgroup *cgroup = &oom->record->cgroup;
    int64_t now_us = monotonic_us();
    int64_t kills = count_kills(cgroup);
    bool news = kills > oom->kills;
    if (news)
        oom->last_kill_us = now_us;
    oom->kills = kills;
    if (cgroup->version) {
        news = cgroup_ops(cgroup)->read_oom_watch(&oom->watch) || news;
        if (kills > 0 && !oom->killed)
            oom->first_kill_us = now_us;
        oom->killed = oom->killed || kills > 0;
    }
    if (news && cgroup->version == 1)
        oom->alert_until_us = now_us + ALERT_US;
    oom->check_at_us = now_us + (now_us < oom->alert_until_us ? ALERT_CHECK_US : quiet_us(cgroup));
}

bool oom_check(struct oom *oom, bool notified)
{
    if (notified || monotonic_us() >= oom->check_at_us)
        look(oom);
    return oom->killed;
}

bool oom_is_unsettled(struct oom *oom)
{
    if (oom->record->cgroup.version != 1)
        return false;
    look(oom);
    int64_t now_us = monotonic_us();
    return oom->killed && oom->watch.own_limit_hits <= 0 && now_us < oom->alert_until_us &&
           now_us - oom->first_kill_us < UNSETTLED_US_MAX;
}

void oom_explain(struct oom *oom, struct attempt_end *end)
{
    const struct record *record = oom->record;
    look(oom);
    /* The best that can be known without a cgroup: it died of SIGKILL soon after the kernel killed something.
     */
    if (!record->cgroup.version)
        oom->killed = end->exit_code == 128 + SIGKILL && oom->last_kill_us > 0 &&
                      monotonic_us() - oom->last_kill_us < DYING_US_MAX;
    if (!oom->killed)
        return;
    /* One that asked for the whole node meets the pool's limit a moment before its own. */
    bool filled_pool =
        record->cgroup.version && end->peak_memory_bytes >= record->pool_bytes / 100 * POOL_FILLED_PERCENT &&
        record->container.launch.request.memory_bytes >= record->pool_bytes / 100 * POOL_FILLED_PERCENT;
    end->exit_code = 128 + SIGKILL;
    if (oom->watch.own_limit_hits > 0 || filled_pool) {
        end->reason = END_OUT_OF_MEMORY;
        text_format(end->detail, sizeof end->detail, "it needed more memory than the %s it asked for",
                    size_text(record->container.launch.request.memory_bytes).text);
    } else {
        end->reason = END_EVICTED;
        text_format(end->detail, sizeof end->detail,
                    "the node ran out of memory and the kernel killed it; it had used at most %s of the %s "
                    "it asked for",
                    size_text(end->peak_memory_bytes).text,
                    size_text(record->container.launch.request.memory_bytes).text);
    }
}
