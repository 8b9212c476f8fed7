#include "allocator/store/advice.h"

#include <sys/param.h>

#include "shared/units.h"

enum {
    MARGIN_PERCENT = 25,
    CPU_STEP_MILLI = 100,
    MEMORY_STEP_MIB = 64,
    GIB_PER_CPU = 4, /* As in a common server. Weighs one resource against the other. */
};

void evidence_add(struct evidence *evidence, const struct container_record *attempt, int64_t run_ms)
{
    const struct attempt_end *end = &attempt->end;
    evidence->run_s += (double)run_ms / 1000;
    evidence->succeeded |= end->reason == END_EXITED && end->exit_code == 0;
    evidence->out_of_memory |= end->reason == END_OUT_OF_MEMORY;
    evidence->cpu_known |= !attempt->borrower && run_ms > 0;
    evidence->most.memory_bytes = MAX(evidence->most.memory_bytes, end->peak_memory_bytes);
    if (run_ms > 0)
        evidence->most.cpu_milli = MAX(evidence->most.cpu_milli, end->cpu_us / run_ms);
}

static int64_t smaller_request(int64_t asked, int64_t used, int64_t step)
{
    int64_t enough = MAX(step, roundup(used + used * MARGIN_PERCENT / 100, step));
    return enough <= asked / 2 ? enough : asked;
}

struct usage advice_for(const struct evidence *evidence, struct usage asked)
{
    struct usage better = asked, most = evidence->most;
    if (!evidence->succeeded) /* A job that fails early says little about what it needs. */
        return asked;
    if (evidence->cpu_known)
        better.cpu_milli = smaller_request(asked.cpu_milli, most.cpu_milli, CPU_STEP_MILLI);
    if (most.memory_bytes > 0 && !evidence->out_of_memory)
        better.memory_bytes = smaller_request(asked.memory_bytes, most.memory_bytes, MEMORY_STEP_MIB * MIB);
    return better;
}

double advice_worth(const struct evidence *evidence, struct usage asked)
{
    struct usage better = advice_for(evidence, asked);
    return evidence->run_s *
           ((double)(asked.cpu_milli - better.cpu_milli) / MILLI_PER_CPU +
            (double)(asked.memory_bytes - better.memory_bytes) / (double)(GIB_PER_CPU * GIB));
}
