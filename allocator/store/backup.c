/* The database gets its name last, so that a backup which was cut short cannot be mistaken for a whole one.
 */
#include "allocator/store/backup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/store/rows.h"

enum { KEY_FILE_BYTES_MAX = 1 << 20 };

static int create_private(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int copy_key(const char *state_folder, const char *target, const char *name, struct err *err)
{
    AUTO_FREE char *from = xasprintf("%s/%s", state_folder, name);
    AUTO_FREE char *to = xasprintf("%s/%s", target, name);
    AUTO_CLOSE int in = open(from, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int out = in < 0 ? -1 : create_private(to);
    ssize_t copied = out < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, KEY_FILE_BYTES_MAX);
    return copied < 0 || fsync(out) < 0 ? err_errno(err, "copy %s", from) : 0;
}

static int copy_keys(const char *state_folder, const char *target, struct err *err)
{
    DIR *listing = opendir(state_folder);
    if (!listing)
        return err_errno(err, "list %s", state_folder);
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(listing));)
        if (entry->d_type != DT_DIR &&
            (strstr(entry->d_name, ".key") || strcmp(entry->d_name, "admin.token") == 0))
            rc = copy_key(state_folder, target, entry->d_name, err);
    closedir(listing);
    return rc;
}

static int copy_database(const char *from, const char *to, struct err *err)
{
    AUTO_CLOSE int fd = create_private(to);
    if (fd < 0)
        return err_errno(err, "create %s", to);
    struct database database;
    int rc = database_open(&database, from, err);
    if (rc == 0)
        rc = query_run(QUERY(&database, "VACUUM INTO ?", sql_text(to)), err);
    database_close(&database);
    return rc;
}

/* Tells the allocator that starts from it that the cluster has moved on. The commit also syncs the file. */
static int mark_as_backup(const char *path, int64_t now_ms, struct err *err)
{
    struct database database;
    struct totals_record totals = {0};
    int rc = database_open(&database, path, err);
    if (rc == 0) {
        struct query query = PLAIN_QUERY(&database, "SELECT " TOTALS_COLUMNS " FROM totals");
        if (query_next(&query))
            row_read_totals(&query, &totals);
        rc = query_close(&query, err);
    }
    totals.backup_ms = now_ms;
    if (rc == 0)
        rc = row_write_totals(&database, &totals, err);
    database_close(&database);
    return rc;
}

static int fill(const char *state_folder, const char *target, int64_t now_ms, int64_t *bytes, struct err *err)
{
    AUTO_FREE char *original = xasprintf("%s/sublet.db", state_folder);
    AUTO_FREE char *draft = xasprintf("%s/sublet.db.new", target);
    AUTO_FREE char *copy = xasprintf("%s/sublet.db", target);
    int rc;
    if ((rc = copy_keys(state_folder, target, err)) < 0 || (rc = copy_database(original, draft, err)) < 0 ||
        (rc = mark_as_backup(draft, now_ms, err)) < 0)
        return rc;
    AUTO_CLOSE int folder = open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || stat(draft, &status) < 0 || rename(draft, copy) < 0 || fsync(folder) < 0)
        return err_errno(err, "finish %s", copy);
    *bytes = status.st_size;
    return 0;
}

static void remove_folder(const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

int backup_write(const char *state_folder, const char *target, int64_t now_ms, int64_t *bytes,
                 struct err *err)
{
    if (mkdir(target, 0700) < 0)
        return err_errno(err, "the allocator cannot make the new folder %s", target);
    int rc = fill(state_folder, target, now_ms, bytes, err);
    if (rc == 0)
        return 0;
    remove_folder(target);
    return err_wrap(err, rc, "cannot back up to %s", target);
}
