/* Who is calling, and whom they may act for. */
#pragma once

#include "allocator/api/request.h"

void identity_set_up(struct api *api, const char *admin_token);

/* Fills in request->caller, who may be nobody. Replies 401 and returns false for a bad token. */
bool identity_find(struct request *request);

/* Whether the caller is that user or an admin. */
bool identity_speaks_for(const struct identity *caller, const char *user);

/* The account that a write is for: `named`, or the caller's if that is NULL. Replies with the error and
 * returns false if the caller may not name it, or it does not exist. */
bool identity_choose_user(struct request *request, const char *named, char user[NAME_SIZE]);
