/* A better request for jobs that ask for far more than they use. */
#pragma once

#include "allocator/core/records.h"

/* What the attempts of like jobs have shown. Zeroed is nothing. */
struct evidence {
    bool succeeded, out_of_memory;
    bool cpu_known;    /* Only an owner shows what CPU it wants: a borrower may have been kept short. */
    struct usage most; /* Of any attempt: its mean CPU, and its peak memory. */
    double run_s;
};

void evidence_add(struct evidence *evidence, const struct container_record *attempt, int64_t run_ms);
/* A resource stays as it was asked for unless it can be at least halved. */
struct usage advice_for(const struct evidence *evidence, struct usage asked);
/* What the better request would have freed, in CPU seconds. */
double advice_worth(const struct evidence *evidence, struct usage asked);
