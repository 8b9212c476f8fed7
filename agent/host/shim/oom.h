/* Notices that the kernel has killed in a container for memory, and says whose fault that was. It is the
 * shim's job because v1 keeps no count of it, and the agent may be away. */
#pragma once

#include "agent/host/record.h"

struct oom {
    const struct record *record;
    struct oom_watch watch;
    int64_t alert_until_us;
    int64_t check_at_us;
    int64_t kills; /* At the last look: in the cgroup or, without one, on the machine. */
    int64_t first_kill_us;
    int64_t last_kill_us;
    bool killed;
};

int oom_open(struct oom *oom, const struct record *record, struct err *err);
/* How long may pass before the next oom_check. */
int oom_timeout_ms(const struct oom *oom);
/* Whether a process has been killed. `notified`: the watch's descriptor is ready. */
bool oom_check(struct oom *oom, bool notified);
/* Whether v1 is still killing one process after another for the pool's or the machine's sake. The kernel
 * waits for its own victims to free their memory, but it cannot see a process that somebody else has killed.
 * So to kill the rest of a borrower now could leave an owner as the only victim in sight. */
bool oom_is_unsettled(struct oom *oom);
/* Rewrites the end if it was the kernel's doing. */
void oom_explain(struct oom *oom, struct attempt_end *end);
