/* A master's token is its job's id and a keyed hash of it. So nothing is stored, it outlives a restart, and
 * every launch of the master can be given it again. */
#pragma once

#include "allocator/core/records.h"

#define MASTER_TOKEN_PREFIX "sublet_job"
#define TOKEN_VARIABLE "SUBLET_TOKEN"

enum { MASTER_KEY_SIZE = 32 };

struct master_key {
    uint8_t bytes[MASTER_KEY_SIZE];
};

struct master_token {
    char text[112];
};

/* From a lasting secret, of which it reveals nothing. */
struct master_key master_key_derive(const uint8_t secret[MASTER_KEY_SIZE]);
struct master_token master_token_make(const struct master_key *key, const struct job_record *job);
/* The job that this text claims to be for, or 0 if it is no master's token. */
uint64_t master_token_job(const char *text);
bool master_token_matches(const struct master_key *key, const struct job_record *job, const char *text);
