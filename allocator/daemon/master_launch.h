/* What a master is told at its launch: where the API is, and the token for its job. */
#pragma once

#include "allocator/api/master_token.h"
#include "allocator/config/config.h"
#include "allocator/daemon/options.h"

struct master_contact {
    struct master_key key;
    char advertised_url[URL_SIZE]; /* From the configuration. Empty: the default. */
    char default_url[URL_SIZE];
    bool https;
    bool default_is_local; /* Agents can connect from other hosts, but their masters could not. */
};

int master_contact_choose_url(struct master_contact *contact, const struct options *options, struct err *err);
/* Sets SUBLET_URL and SUBLET_TOKEN, in place of the job's own, in a program that the store has read. */
void master_contact_give(const struct master_contact *contact, const struct job_record *job,
                         struct program *program);
