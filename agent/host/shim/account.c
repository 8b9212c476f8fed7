#include "agent/host/shim/account.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

char *account_look_up(const char *name)
{
    errno = 0;
    const struct passwd *user = getpwnam(name);
    if (!user)
        return NULL;
    AUTO_FREE char *home = xstrdup(user->pw_dir);
    AUTO_FREE char *own_name = xstrdup(user->pw_name);
    char *line = NULL;
    size_t length;
    FILE *out = open_memstream(&line, &length);
    if (!out)
        return NULL;
    fprintf(out, "%s:%u:%u:", own_name, user->pw_uid, user->pw_gid);
    int count = NGROUPS_MAX;
    AUTO_FREE gid_t *groups = xcalloc(NGROUPS_MAX, sizeof *groups);
    getgrouplist(own_name, user->pw_gid, groups, &count);
    for (int i = 0; i < count && i < NGROUPS_MAX; i++)
        fprintf(out, "%s%u", i ? "," : "", groups[i]);
    fprintf(out, ":%s", home);
    fclose(out);
    return line;
}

static bool parse_id(const char *text, unsigned *id)
{
    char *end;
    *id = (unsigned)strtoul(text, &end, 10);
    return end != text && *end == '\0';
}

bool account_parse(char *line, struct account *account)
{
    account->name = strsep(&line, ":");
    const char *uid = strsep(&line, ":"), *gid = strsep(&line, ":");
    char *groups = strsep(&line, ":");
    account->home = line;
    bool whole = line && parse_id(uid, &account->uid) && parse_id(gid, &account->gid);
    while (whole && groups)
        whole = parse_id(strsep(&groups, ","), ARRAY_ADD(&account->groups));
    return whole;
}
