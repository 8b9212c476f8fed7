/* A line with the version, a head, the owners, and a hash of those two. The structs are in this machine's own
 * layout. Nothing is synced: a file that a crash tore fails its hash, and costs only a cautious day. */
#include "agent/daemon/history_file.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#define KIND "sublet-history "

enum { VERSION = 1, OWNERS_MAX = 1000 * 1000, HASH_SIZE = crypto_generichash_BYTES };

struct head {
    int64_t wall_ms;
    uint64_t owner_count;
    struct node_history node;
};

_Static_assert(sizeof(struct head) == 4968 && sizeof(struct owner_history) == 96,
               "a new layout needs a new VERSION");

static void hash_of(const struct head *head, const struct owner_history *owners, uint8_t hash[HASH_SIZE])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, HASH_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)head, sizeof *head);
    if (head->owner_count > 0)
        crypto_generichash_update(&state, (const uint8_t *)owners, head->owner_count * sizeof *owners);
    crypto_generichash_final(&state, hash, HASH_SIZE);
}

static bool read_body(FILE *in, struct agent_history *history, int64_t *saved_wall_ms)
{
    struct head head;
    if (fread(&head, sizeof head, 1, in) != 1 || head.owner_count > OWNERS_MAX)
        return false;
    while (history->owners.count < head.owner_count)
        if (fread(ARRAY_ADD(&history->owners), sizeof(struct owner_history), 1, in) != 1)
            return false;
    uint8_t stored[HASH_SIZE], computed[HASH_SIZE];
    hash_of(&head, history->owners.items, computed);
    history->node = head.node;
    *saved_wall_ms = head.wall_ms;
    return fread(stored, HASH_SIZE, 1, in) == 1 && memcmp(stored, computed, HASH_SIZE) == 0;
}

int history_file_read(const char *state_path, struct agent_history *history, int64_t *saved_wall_ms,
                      struct err *err)
{
    *history = (struct agent_history){0};
    AUTO_FREE char *path = xasprintf("%s/history", state_path);
    FILE *in = fopen(path, "re");
    if (!in)
        return err_errno(err, "read %s", path);
    char line[64];
    long version = 0;
    if (fgets(line, sizeof line, in) && strncmp(line, KIND, strlen(KIND)) == 0)
        version = strtol(line + strlen(KIND), NULL, 10);
    bool whole = version == VERSION && read_body(in, history, saved_wall_ms);
    fclose(in);
    if (version > VERSION)
        return err_set(err, -EPROTO,
                       "%s is of version %ld, and this agent knows only %d: upgrade it, or remove the file",
                       path, version, VERSION);
    return whole ? 0 : err_set(err, -EBADMSG, "%s is damaged", path);
}

int history_file_write(const char *state_path, const struct agent_history *history, int64_t wall_ms,
                       struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/history", state_path);
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    struct head head = {wall_ms, history->owners.count, history->node};
    uint8_t hash[HASH_SIZE];
    hash_of(&head, history->owners.items, hash);
    unlink(draft);
    FILE *out = fopen(draft, "wxe");
    if (!out)
        return err_errno(err, "write %s", draft);
    fprintf(out, KIND "%d\n", VERSION);
    fwrite(&head, sizeof head, 1, out);
    ARRAY_FOREACH (owner, &history->owners)
        fwrite(owner, sizeof *owner, 1, out);
    fwrite(hash, sizeof hash, 1, out);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed || rename(draft, path) < 0)
        return err_errno(err, "write %s", path);
    return 0;
}
