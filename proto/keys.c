/* Key files: one line, "sublet-KIND-key VERSION BASE64". The decoded bytes end in a checksum, so that a slip
 * in copying is told apart from another cluster's key. */
#include "proto/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "shared/alloc.h"
#include "shared/text.h"
#include "shared/units.h"

#define BLANKS " \t\r\n"

enum {
    KEY_FILE_VERSION = 1,
    KEY_FILE_BYTES_MAX = 4096,
    CHECKSUM_SIZE = 4,
    CHECKED_SIZE_MAX = sizeof(struct join_key) + crypto_hash_sha256_BYTES,
};

static const char join_label[] = "sublet-join-key";
static const char agent_label[] = "sublet-agent-key";

static int decode_key(const char *base64, void *key, size_t size, struct err *err)
{
    uint8_t bytes[CHECKED_SIZE_MAX] = {0}, digest[crypto_hash_sha256_BYTES];
    size_t length;
    int rc = sodium_base642bin(bytes, sizeof bytes, base64, strlen(base64), BLANKS, &length, NULL,
                               sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    crypto_hash_sha256(digest, bytes, size);
    if (rc != 0 || length != size + CHECKSUM_SIZE || memcmp(digest, bytes + size, CHECKSUM_SIZE) != 0)
        return err_set(err, -EINVAL, "the key is damaged, cut short or followed by other text");
    memcpy(key, bytes, size);
    return 0;
}

static int parse_key(char *text, const char *label, void *key, size_t size, struct err *err)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    char *rest;
    const char *word = strtok_r(text, BLANKS, &rest);
    if (!word)
        return err_set(err, -EINVAL, "the key file is empty");
    if (strcasecmp(word, label) != 0)
        return err_set(err, -EINVAL,
                       "not the right kind of key file: it must be UTF-8 text that starts with '%s'", label);
    word = strtok_r(NULL, BLANKS, &rest);
    int64_t version;
    if (!word || integer_parse(word, 1, INT32_MAX, &version, err) < 0)
        return err_set(err, -EINVAL, "the key is damaged: its version is missing");
    if (version > KEY_FILE_VERSION)
        return err_set(err, -ENOTSUP,
                       "the key's format, version %d, is newer than this program: upgrade Sublet",
                       (int)version);
    return decode_key(rest, key, size, err);
}

static int read_stream(FILE *file, const char *name, const char *label, void *key, size_t size,
                       struct err *err)
{
    char text[KEY_FILE_BYTES_MAX + 2] = "";
    size_t length = fread(text, 1, KEY_FILE_BYTES_MAX + 1, file);
    if (ferror(file))
        return err_errno(err, "cannot read the key file %s", name);
    if (length > KEY_FILE_BYTES_MAX)
        return err_set(err, -EFBIG, "%s is too large to be a key file", name);
    int rc = parse_key(text, label, key, size, err);
    return rc < 0 ? err_wrap(err, rc, "%s", name) : 0;
}

static int read_key(const char *path, const char *label, void *key, size_t size, struct err *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return err_errno(err, "cannot open the key file %s", path);
    int rc = read_stream(file, path, label, key, size, err);
    fclose(file);
    return rc;
}

static struct key_text encode_key(const char *label, const void *key, size_t size)
{
    uint8_t bytes[CHECKED_SIZE_MAX];
    crypto_hash_sha256(mempcpy(bytes, key, size), key, size);
    char base64[2 * CHECKED_SIZE_MAX];
    sodium_bin2base64(base64, sizeof base64, bytes, size + CHECKSUM_SIZE,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    struct key_text line;
    text_format(line.text, sizeof line.text, "%s %d %s", label, KEY_FILE_VERSION, base64);
    return line;
}

static int write_key(const char *directory, const char *path, const char *label, const void *key, size_t size,
                     bool replace, struct err *err)
{
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC); /* Mode 0600. */
    AUTO_CLOSE int directory_fd = fd < 0 ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Unlike rename, link never replaces a key that another process has just made. */
    bool written = directory_fd >= 0 && dprintf(fd, "%s\n", encode_key(label, key, size).text) > 0 &&
                   fsync(fd) == 0 &&
                   (replace ? rename(temporary, path) == 0 : link(temporary, path) == 0 || errno == EEXIST) &&
                   fsync(directory_fd) == 0;
    int rc = written ? 0 : err_errno(err, "cannot create the key file %s", path);
    if (fd >= 0)
        unlink(temporary);
    return rc;
}

/* *key comes in as the value to store if there is no file yet. */
static int load_key(const char *directory, const char *name, const char *label, void *key, size_t size,
                    struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    int rc = read_key(path, label, key, size, err);
    if (rc != -ENOENT)
        return rc;
    rc = write_key(directory, path, label, key, size, false, err);
    return rc < 0 ? rc : read_key(path, label, key, size, err);
}

static int load_identity(const char *directory, const char *name, const char *label,
                         struct key_pair *identity, struct err *err)
{
    key_pair_generate(identity);
    int rc = load_key(directory, name, label, identity->secret_key, KEY_SIZE, err);
    crypto_scalarmult_base(identity->public_key, identity->secret_key);
    return rc;
}

int allocator_keys_load(const char *state_directory, struct allocator_keys *keys, struct err *err)
{
    int rc = load_identity(state_directory, "allocator.key", "sublet-allocator-key", &keys->identity, err);
    if (rc < 0)
        return rc;
    memcpy(keys->join.allocator_public_key, keys->identity.public_key, KEY_SIZE);
    randombytes_buf(keys->join.secret, KEY_SIZE);
    rc = load_key(state_directory, "join.key", join_label, &keys->join, sizeof keys->join, err);
    if (rc == 0 && memcmp(keys->join.allocator_public_key, keys->identity.public_key, KEY_SIZE) != 0)
        return err_set(err, -EINVAL,
                       "%s/join.key does not match allocator.key: restore the right allocator.key, or remove "
                       "join.key and give every agent the new one",
                       state_directory);
    return rc;
}

int agent_key_load(const char *state_directory, struct key_pair *identity, struct err *err)
{
    return load_identity(state_directory, "agent.key", agent_label, identity, err);
}

int agent_key_read(const char *state_directory, struct key_pair *identity, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/agent.key", state_directory);
    key_pair_generate(identity);
    int rc = read_key(path, agent_label, identity->secret_key, KEY_SIZE, err);
    crypto_scalarmult_base(identity->public_key, identity->secret_key);
    return rc;
}

struct key_text join_key_text(const struct join_key *key)
{
    return encode_key(join_label, key, sizeof *key);
}

int join_key_read_stream(FILE *file, const char *name, struct join_key *key, struct err *err)
{
    return read_stream(file, name, join_label, key, sizeof *key, err);
}

int join_key_read(const char *path, struct join_key *key, struct err *err)
{
    return read_key(path, join_label, key, sizeof *key, err);
}

int join_key_replace(const char *state_directory, struct join_key *key, char **path, struct err *err)
{
    struct join_key next = *key;
    randombytes_buf(next.secret, KEY_SIZE);
    *path = xasprintf("%s/join.key", state_directory);
    int rc = write_key(state_directory, *path, join_label, &next, sizeof next, true, err);
    if (rc == 0)
        *key = next;
    return rc;
}

void key_pair_generate(struct key_pair *pair)
{
    INVARIANT(sodium_init() >= 0);
    randombytes_buf(pair->secret_key, KEY_SIZE);
    crypto_scalarmult_base(pair->public_key, pair->secret_key);
}
