/* Who is calling, and whom they may act for. */
#pragma once

#include "allocator/api/request.h"

void identity_set_up(struct api *api, const char *admin_token);

/* Fills in request->caller, who may be nobody. Replies 401 and returns false for a bad token. */
bool identity_find(struct request *request);

/* Whether the caller is that user or an admin. */
bool identity_speaks_for(const struct identity *caller, const char *user);
/* Whether the caller is the job's user, its master or an admin. */
bool identity_owns_job(const struct identity *caller, const struct job_record *job);
/* The same, but replies 403 if not. `action` is a phrase such as "read its output". */
bool identity_check_job(struct request *request, const struct job_record *job, const char *action);
/* Whether the caller is the job's user or an admin. Replies 403 if not. */
bool identity_check_user(struct request *request, const struct job_record *job, const char *action);
/* Whether the caller is the job's user, an administrator of its queue or an admin. */
bool identity_controls_job(const struct request *request, const struct job_record *job);
/* The same, but replies 403 if not. */
bool identity_check_control(struct request *request, const struct job_record *job, const char *action);
/* Whether the caller is on the `administer` list of that queue, or of one above it. */
bool identity_administers(const struct request *request, const char *queue);

/* The account that a write is for: `named`, or the caller's if that is NULL. Replies with the error and
 * returns false if the caller may not name it, or it does not exist. */
bool identity_choose_user(struct request *request, const char *named, char user[NAME_SIZE]);
