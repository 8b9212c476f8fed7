/* The groups that the allocator's host knows a user by. */
#pragma once

#include "allocator/core/config.h"

typedef ARRAY(char *) group_list;

/* None for an unknown user. May block on a directory service. The caller passes it to groups_free. */
group_list groups_of(const char *user);
void groups_free(group_list *groups);

static inline struct principal principal_of(const char *user, const group_list *groups)
{
    return (struct principal){user, groups->count, (const char *const *)groups->items};
}
