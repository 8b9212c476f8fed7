/* Looks up groups through the C library, so that every source in nsswitch.conf counts. */
#include "allocator/api/groups.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

enum { FIRST_BUFFER_SIZE = 16384, FIRST_GROUP_COUNT = 64 };

/* A group's entry lists its members, so it has no bound. */
static void add_name(group_list *groups, gid_t id)
{
    AUTO_FREE char *buffer = NULL;
    struct group group, *found = NULL;
    int status = ERANGE;
    for (size_t size = FIRST_BUFFER_SIZE; status == ERANGE; size *= 4) {
        buffer = xreallocarray(buffer, size, 1);
        status = getgrgid_r(id, &group, buffer, size, &found);
    }
    if (found)
        ARRAY_PUSH(groups, xstrdup(found->gr_name));
}

group_list groups_of(const char *user)
{
    group_list groups = {0};
    struct passwd account, *found = NULL;
    char buffer[FIRST_BUFFER_SIZE];
    getpwnam_r(user, &account, buffer, sizeof buffer, &found);
    if (!found)
        return groups;
    AUTO_FREE gid_t *ids = NULL;
    int count = FIRST_GROUP_COUNT;
    do
        ids = xreallocarray(ids, (size_t)count, sizeof *ids);
    while (getgrouplist(user, found->pw_gid, ids, &count) < 0);
    for (int i = 0; i < count; i++)
        add_name(&groups, ids[i]);
    return groups;
}

void groups_free(group_list *groups)
{
    ARRAY_FOREACH (name, groups)
        free(*name);
    ARRAY_FREE(groups);
}
