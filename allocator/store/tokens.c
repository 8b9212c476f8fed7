/* Bearer tokens. A secret is 256 random bits, so a plain hash is enough to keep it from a reader of the file.
 */
#include <sodium.h>

#include "allocator/store/internal.h"

#define TOKEN_COLUMNS "id, user, admin, created_ms, expires_ms"

enum { SECRET_BYTES = 32 };

static void hash_secret(const char *secret, uint8_t hash[TOKEN_HASH_SIZE])
{
    crypto_generichash(hash, TOKEN_HASH_SIZE, (const uint8_t *)secret, strlen(secret), NULL, 0);
}

void store_make_secret(char secret[TOKEN_SECRET_SIZE])
{
    uint8_t bytes[SECRET_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    char digits[2 * SECRET_BYTES + 1];
    text_format(secret, TOKEN_SECRET_SIZE, "sublet_%s",
                sodium_bin2hex(digits, sizeof digits, bytes, sizeof bytes));
}

void store_create_token(struct store *store, struct stored_token *token, char secret[TOKEN_SECRET_SIZE])
{
    store_make_secret(secret);
    token->id = ++store->last_token_id;
    struct token_change *change = ARRAY_ADD(&store->gathering.token_changes);
    change->token = *token;
    hash_secret(secret, change->hash);
}

void store_revoke_token(struct store *store, uint64_t id)
{
    struct token_change change = {.revoke = true, .token.id = id};
    ARRAY_PUSH(&store->gathering.token_changes, change);
}

int token_change_write(struct database *database, const struct token_change *change, struct err *err)
{
    const struct stored_token *token = &change->token;
    if (change->revoke)
        return query_run(QUERY(database, "DELETE FROM tokens WHERE id = ?", sql_id(token->id)), err);
    return query_run(QUERY(database, "REPLACE INTO tokens (" TOKEN_COLUMNS ", hash) VALUES (?,?,?,?,?,?)",
                           sql_id(token->id), sql_text(token->user), sql_integer(token->admin),
                           sql_integer(token->created_ms), sql_integer(token->expires_ms),
                           sql_blob(change->hash, sizeof change->hash)),
                     err);
}

int token_read_last_id(struct database *database, uint64_t *id, struct err *err)
{
    struct query query = PLAIN_QUERY(database, "SELECT seq FROM sqlite_sequence WHERE name = 'tokens'");
    *id = query_next(&query) ? column_id(&query) : 0;
    return query_close(&query, err);
}

static void read_row(struct query *query, struct stored_token *out)
{
    out->id = column_id(query);
    column_copy_text(query, out->user, sizeof out->user);
    out->admin = column_bool(query);
    out->created_ms = column_integer(query);
    out->expires_ms = column_integer(query);
}

static int read_one(struct query query, struct stored_token *out, struct err *err)
{
    if (query_next(&query))
        read_row(&query, out);
    return query_close_found(&query, "token", err);
}

int store_find_token(struct store *store, const char *secret, struct stored_token *out, struct err *err)
{
    static const char sql[] = "SELECT " TOKEN_COLUMNS " FROM tokens WHERE hash = ?";
    uint8_t hash[TOKEN_HASH_SIZE];
    hash_secret(secret, hash);
    return read_one(QUERY(&store->reader, sql, sql_blob(hash, sizeof hash)), out, err);
}

int store_read_token(struct store *store, uint64_t id, struct stored_token *out, struct err *err)
{
    static const char sql[] = "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = ?";
    return read_one(QUERY(&store->reader, sql, sql_id(id)), out, err);
}

int store_list_tokens(struct store *store, const char *user, struct page page, stored_token_list *out,
                      struct err *err)
{
    static const char *const all[] = PAGE_QUERIES("SELECT " TOKEN_COLUMNS " FROM tokens WHERE", "id");
    static const char *const own[] =
        PAGE_QUERIES("SELECT " TOKEN_COLUMNS " FROM tokens WHERE user = ? AND", "id");
    struct query query =
        user ? QUERY(&store->reader, own[page.newest_first], sql_text(user), PAGE_VALUES(page))
             : QUERY(&store->reader, all[page.newest_first], PAGE_VALUES(page));
    while (query_next(&query))
        read_row(&query, ARRAY_ADD(out));
    return query_close(&query, err);
}
