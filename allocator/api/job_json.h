/* Jobs as the caller may see them: the store's records, with what the core knows now. */
#pragma once

#include "allocator/api/request.h"

struct container_page {
    uint32_t first_index;
    size_t limit;
    unsigned states; /* A bit for each run_state. 0: all. */
};

struct job_version {
    char text[24];
};

struct job_version job_version(const struct stored_job *job);

/* Each of these replies with the error when it returns false. */
bool job_read(struct request *request, uint64_t id, struct stored_job *out);
bool job_read_container(struct request *request, const struct stored_job *job, uint32_t index,
                        struct container_record *out);
/* The job, and the container, that the path names. */
bool job_read_named(struct request *request, struct stored_job *out);
bool job_read_named_container(struct request *request, const struct stored_job *job,
                              struct container_record *out);
/* A job in a list. Adds the size of its program and terms, if they were read, to *program_bytes. */
bool job_render_summary(struct request *request, cJSON *object, const struct stored_job *job,
                        size_t *program_bytes);
/* The whole job but its containers. */
bool job_render(struct request *request, cJSON *object, const struct stored_job *job);
/* Answers with the whole job. */
bool job_reply(struct request *request, unsigned status, const struct stored_job *job,
               struct container_page page);

static inline bool state_is_final(enum run_state state)
{
    return state != STATE_PENDING && state != STATE_RUNNING;
}
