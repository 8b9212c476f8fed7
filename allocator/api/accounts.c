/* One table for both kinds of question. That an account does not exist is remembered too. */
#include "allocator/api/accounts.h"

#include <pwd.h>
#include <uthash.h>

enum { REMEMBER_MS = 10 * 1000, ACCOUNTS_MAX = 16384, ENTRY_BUFFER_SIZE = 16384 };

struct account {
    char question[NAME_SIZE + 8]; /* "uid 1000" or "user ada". */
    char name[NAME_SIZE];         /* Empty: there is none. */
    group_list groups;
    bool has_groups;
    uint64_t asked_ms;
    UT_hash_handle hh;
};

static void forget_oldest(struct accounts *accounts)
{
    struct account *oldest = accounts->known;
    INVARIANT(!oldest->hh.prev);
    HASH_DEL(accounts->known, oldest);
    groups_free(&oldest->groups);
    free(oldest);
}

/* By `user`, or by `uid` if that is NULL. Valid until the next call. */
static struct account *look_up(struct accounts *accounts, const char *user, uid_t uid)
{
    uint64_t now_ms = uv_now(accounts->loop);
    while (accounts->known &&
           (now_ms - accounts->known->asked_ms >= REMEMBER_MS || HASH_COUNT(accounts->known) >= ACCOUNTS_MAX))
        forget_oldest(accounts);
    AUTO_FREE char *question = user ? xasprintf("user %.*s", NAME_SIZE, user) : xasprintf("uid %u", uid);
    struct account *account;
    HASH_FIND_STR(accounts->known, question, account);
    if (account)
        return account;

    struct passwd entry, *found = NULL;
    char buffer[ENTRY_BUFFER_SIZE];
    if (user)
        getpwnam_r(user, &entry, buffer, sizeof buffer, &found);
    else
        getpwuid_r(uid, &entry, buffer, sizeof buffer, &found);
    account = xcalloc(1, sizeof *account);
    account->asked_ms = now_ms;
    text_copy(account->question, sizeof account->question, question);
    if (found && strlen(found->pw_name) < NAME_SIZE)
        text_copy(account->name, NAME_SIZE, found->pw_name);
    HASH_ADD_STR(accounts->known, question, account);
    return account;
}

void accounts_name(struct accounts *accounts, uid_t uid, char name[NAME_SIZE])
{
    text_copy(name, NAME_SIZE, look_up(accounts, NULL, uid)->name);
    if (!name[0])
        text_format(name, NAME_SIZE, "%u", uid);
}

bool accounts_find(struct accounts *accounts, const char *user, char name[NAME_SIZE])
{
    const struct account *account = look_up(accounts, user, 0);
    if (account->name[0])
        text_copy(name, NAME_SIZE, account->name);
    return account->name[0];
}

group_list accounts_groups(struct accounts *accounts, const char *user)
{
    struct account *account = look_up(accounts, user, 0);
    if (account->name[0] && !account->has_groups)
        account->groups = groups_of(account->name);
    account->has_groups = true;
    group_list copy = {0};
    ARRAY_FOREACH (group, &account->groups)
        ARRAY_PUSH(&copy, xstrdup(*group));
    return copy;
}

void accounts_forget(struct accounts *accounts)
{
    while (accounts->known)
        forget_oldest(accounts);
}
