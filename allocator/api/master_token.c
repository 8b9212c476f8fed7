/* Making and checking masters' tokens. */
#include "allocator/api/master_token.h"

#include <inttypes.h>
#include <sodium.h>

struct master_key master_key_derive(const uint8_t secret[MASTER_KEY_SIZE])
{
    struct master_key key;
    crypto_kdf_derive_from_key(key.bytes, sizeof key.bytes, 1, "masters_", secret);
    return key;
}

struct master_token master_token_make(const struct master_key *key, const struct job_record *job)
{
    /* With the time, because a fresh database uses the ids again. */
    char subject[48];
    text_format(subject, sizeof subject, "%" PRIu64 " %" PRId64, job->id, job->submitted_ms);
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)subject, strlen(subject), key->bytes,
                       sizeof key->bytes);
    char digits[2 * sizeof hash + 1];
    struct master_token token;
    text_format(token.text, sizeof token.text, MASTER_TOKEN_PREFIX "%" PRIu64 "_%s", job->id,
                sodium_bin2hex(digits, sizeof digits, hash, sizeof hash));
    return token;
}

uint64_t master_token_job(const char *text)
{
    size_t length = strlen(MASTER_TOKEN_PREFIX);
    return strncmp(text, MASTER_TOKEN_PREFIX, length) == 0 ? strtoull(text + length, NULL, 10) : 0;
}

bool master_token_matches(const struct master_key *key, const struct job_record *job, const char *text)
{
    struct master_token token = master_token_make(key, job);
    size_t length = strlen(token.text);
    return job->master && strlen(text) == length && sodium_memcmp(text, token.text, length) == 0;
}
