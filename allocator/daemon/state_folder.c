/* Other users must reach the socket, so the folder is open to them and every file in it is private. */
#include "allocator/daemon/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "allocator/store/store.h"

enum { TOKEN_LENGTH_MIN = 16, TOKEN_FILE_BYTES_MAX = 256 };

static int make_folders(const char *path, struct err *err)
{
    AUTO_FREE char *prefix = xasprintf("%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0755) < 0 && errno != EEXIST)
            return err_errno(err, "create the folder %s", prefix);
        *slash = '/';
    }
    return 0;
}

/* The kernel drops the lock when the process ends, however it ends. */
static int take_lock(struct state_folder *folder, const char *path, struct err *err)
{
    AUTO_FREE char *lock_path = xasprintf("%s/allocator.lock", path);
    folder->lock_fd = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (folder->lock_fd < 0)
        return err_errno(err, "open %s", lock_path);
    if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return err_set(err, -EBUSY, "the state folder %s is in use: another sublet-allocator holds its lock",
                       path);
    return err_errno(err, "lock %s", lock_path);
}

static int create_admin_token(const char *path, struct err *err)
{
    char secret[TOKEN_SECRET_SIZE];
    store_make_secret(secret);
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    unlink(draft);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || dprintf(fd, "%s\n", secret) < 0 || fsync(fd) < 0 || rename(draft, path) < 0)
        return err_errno(err, "write %s", path);
    return 0;
}

static int read_admin_token(const char *path, char **token, struct err *err)
{
    char text[TOKEN_FILE_BYTES_MAX + 2] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (size < 0)
        return err_errno(err, "read %s", path);
    size_t length = strcspn(text, " \t\r\n");
    bool alone = length + strspn(text + length, " \t\r\n") == (size_t)size;
    text[length] = '\0';
    if (!alone || size > TOKEN_FILE_BYTES_MAX || length < TOKEN_LENGTH_MIN ||
        !text_is_name(text, sizeof text))
        return err_set(err, -EINVAL,
                       "%s must hold one word of at least %d letters, digits, '.', '_' or '-', in at most %d "
                       "bytes: remove it to get a new token",
                       path, TOKEN_LENGTH_MIN, TOKEN_FILE_BYTES_MAX);
    *token = xstrdup(text);
    return 0;
}

static int load_admin_token(struct state_folder *folder, const char *path, struct err *err)
{
    AUTO_FREE char *token_path = xasprintf("%s/admin.token", path);
    int rc = access(token_path, F_OK) == 0 ? 0 : create_admin_token(token_path, err);
    return rc < 0 ? rc : read_admin_token(token_path, &folder->admin_token, err);
}

int state_folder_open(struct state_folder *folder, const char *path, struct err *err)
{
    *folder = (struct state_folder){
        .lock_fd = -1,
        .database_path = xasprintf("%s/sublet.db", path),
        .socket_path = xasprintf("%s/sublet.sock", path),
    };
    size_t socket_path_max = sizeof((struct sockaddr_un){0}).sun_path - 1;
    if (strlen(folder->socket_path) > socket_path_max)
        return err_set(err, -ENAMETOOLONG,
                       "the socket's path is too long (%zu bytes, and Linux allows %zu), so choose a shorter "
                       "--state: %s",
                       strlen(folder->socket_path), socket_path_max, folder->socket_path);
    if (sodium_init() < 0)
        return err_set(err, -EIO, "libsodium cannot start");
    int rc = make_folders(path, err);
    if (rc == 0)
        rc = take_lock(folder, path, err);
    if (rc == 0)
        rc = load_admin_token(folder, path, err);
    return rc < 0 ? rc : allocator_keys_load(path, &folder->keys, err);
}

void state_folder_close(struct state_folder *folder)
{
    close_indirect(&folder->lock_fd);
    free(folder->database_path);
    free(folder->socket_path);
    free(folder->admin_token);
    *folder = (struct state_folder){.lock_fd = -1};
}
