/* Chance, and the story of a run. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/sim/sim.h"

int64_t between(struct sim *sim, int64_t least, int64_t most)
{
    sim->random = sim->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return least + (int64_t)(sim->random >> 33) % (most - least + 1);
}

bool one_in(struct sim *sim, int64_t times)
{
    return between(sim, 1, times) == 1;
}

bool strikes(struct sim *sim, int64_t times)
{
    bool struck = sim->faulty && sim->phase == PHASE_BUSY && one_in(sim, times);
    sim->tally->faults += struck;
    return struck;
}

void trace(struct sim *sim, const char *format, ...)
{
    char *line = sim->trace[sim->trace_count++ % TRACE_LINES];
    int length = snprintf(line, TRACE_WIDTH, "%8.2fs  ", (double)sim->now_ms / 1000);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(line + length, TRACE_WIDTH - (size_t)length, format, arguments);
    va_end(arguments);
    if (sim->verbose)
        puts(line);
}

void sim_fail(struct sim *sim, const char *format, ...)
{
    char message[ERR_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t first = sim->trace_count > TRACE_LINES ? sim->trace_count - TRACE_LINES : 0;
    for (size_t i = first; i < sim->trace_count && !sim->verbose; i++)
        puts(sim->trace[i % TRACE_LINES]);
    printf("FAILED at %.2fs with seed %" PRIu64 ": %s\nFor the whole trace: sim --first %" PRIu64
           " --seeds 1 --verbose\n",
           (double)sim->now_ms / 1000, sim->seed, message, sim->seed);
    fflush(stdout);
    _Exit(1);
}
