/* Users and their groups, remembered briefly: a look-up may wait for a directory service, on the loop. */
#pragma once

#include <sys/types.h>
#include <uv.h>

#include "allocator/api/groups.h"

struct account;

/* With a loop and the rest zeroed, it is ready. */
struct accounts {
    uv_loop_t *loop;
    struct account *known; /* Oldest first. */
};

/* An account that has no name, or one too long to keep whole, goes by its number. */
void accounts_name(struct accounts *accounts, uid_t uid, char name[NAME_SIZE]);
/* The name as the host spells it. False if there is no such account. */
bool accounts_find(struct accounts *accounts, const char *user, char name[NAME_SIZE]);
/* None for an unknown user. The caller passes it to groups_free. */
group_list accounts_groups(struct accounts *accounts, const char *user);
void accounts_forget(struct accounts *accounts);
