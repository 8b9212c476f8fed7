/* The database file: private, and left alone when it cannot be trusted. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/store/schema.h"
#include "tests/unit/allocator_store/fixture.h"

enum { PAGE_BYTES = 4096, FILE_BYTES_MAX = 1024 * 1024 };

static char *read_file(const char *path, size_t *length)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    char *bytes = xcalloc(FILE_BYTES_MAX, 1);
    ssize_t count = read(fd, bytes, FILE_BYTES_MAX);
    assert_in_range(count, 0, FILE_BYTES_MAX - 1);
    *length = (size_t)count;
    return bytes;
}

static void overwrite(const char *path, off_t offset)
{
    char junk[PAGE_BYTES];
    memset(junk, 'x', sizeof junk);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(pwrite(fd, junk, sizeof junk, offset), sizeof junk);
}

static struct fixture *closed_with_a_job(void **state)
{
    fixture_submit(*state, "ada", 1, NULL);
    fixture_settle(*state);
    fixture_close(*state);
    return *state;
}

static void assert_refused_untouched(struct fixture *fixture, const char *cause)
{
    size_t length_before, length_after;
    AUTO_FREE char *before = read_file(fixture->path, &length_before);
    assert_true(fixture_open(fixture) < 0);
    if (!strstr(fixture->err.message, cause) || !strstr(fixture->err.message, fixture->path))
        fail_msg("expected the path and '%s' in: %s", cause, fixture->err.message);
    AUTO_FREE char *after = read_file(fixture->path, &length_after);
    assert_int_equal(length_after, length_before);
    assert_memory_equal(after, before, length_before);
}

static void a_newer_schema_is_refused(void **state)
{
    fixture_execute(closed_with_a_job(state), "PRAGMA user_version = 999");
    assert_refused_untouched(*state, "newer Sublet");
}

static void another_programs_database_is_refused(void **state)
{
    fixture_execute(closed_with_a_job(state), "PRAGMA application_id = 7");
    assert_refused_untouched(*state, "not a Sublet database");
}

static void a_damaged_header_is_refused(void **state)
{
    overwrite(closed_with_a_job(state)->path, 0);
    assert_refused_untouched(*state, "not a database");
}

static void damage_that_a_restore_would_not_read_is_refused(void **state)
{
    struct fixture *fixture = closed_with_a_job(state);
    struct stat status;
    assert_int_equal(stat(fixture->path, &status), 0);
    overwrite(fixture->path, status.st_size - PAGE_BYTES);
    assert_refused_untouched(fixture, "damaged");
}

static void a_file_cut_short_is_refused(void **state)
{
    struct fixture *fixture = closed_with_a_job(state);
    assert_int_equal(truncate(fixture->path, 5 * PAGE_BYTES), 0);
    assert_refused_untouched(fixture, "malformed");
    assert_int_equal(truncate(fixture->path, 0), 0);
    assert_refused_untouched(fixture, "empty");
}

static void an_unknown_name_in_a_row_is_refused(void **state)
{
    fixture_execute(closed_with_a_job(state), "UPDATE jobs SET class = 'royal'");
    assert_refused_untouched(*state, "'class'");
}

static void a_log_without_its_database_is_refused(void **state)
{
    struct fixture *fixture = closed_with_a_job(state);
    AUTO_FREE char *log = xasprintf("%s-wal", fixture->path);
    overwrite(log, 0);
    assert_int_equal(unlink(fixture->path), 0);
    assert_true(fixture_open(fixture) < 0);
    assert_non_null(strstr(fixture->err.message, log));
    assert_int_equal(access(fixture->path, F_OK), -1);
}

static void the_files_are_private_and_hold_no_secret(void **state)
{
    struct fixture *fixture = *state;
    char secret[TOKEN_SECRET_SIZE];
    store_create_token(fixture->store, &(struct stored_token){.user = "the-holder"}, secret);
    fixture_settle(fixture);
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = xasprintf("%s%s", fixture->path, suffixes[i]);
        struct stat status;
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
    fixture_close(fixture);
    size_t length;
    AUTO_FREE char *bytes = read_file(fixture->path, &length);
    assert_non_null(memmem(bytes, length, "the-holder", strlen("the-holder")));
    assert_null(memmem(bytes, length, secret, strlen(secret)));
}

static int64_t read_number(struct database *database, const char *sql)
{
    struct query query = PLAIN_QUERY(database, sql);
    assert_true(query_next(&query));
    int64_t number = column_integer(&query);
    assert_int_equal(query_close(&query, &(struct err){0}), 0);
    return number;
}

static void an_upgrade_keeps_the_rows_and_stops_whole_at_a_step_that_fails(void **state)
{
    static const char *const steps[] = {"never run", "ALTER TABLE jobs ADD later INTEGER DEFAULT 7;",
                                        "DELETE FROM jobs; DROP TABLE missing;"};
    struct fixture *fixture = closed_with_a_job(state);
    struct database database = {0};
    assert_int_equal(schema_open(&database, fixture->path, &fixture->err), 0);
    assert_true(schema_migrate(&database, steps, 1, 3, &fixture->err) < 0);
    assert_non_null(strstr(fixture->err.message, "version 3"));
    database_close(&database);

    database = (struct database){0};
    assert_int_equal(database_open(&database, fixture->path, &fixture->err), 0);
    assert_int_equal(read_number(&database, "PRAGMA user_version"), 2);
    assert_int_equal(read_number(&database, "SELECT later FROM jobs WHERE user = 'ada'"), 7);
    database_close(&database);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_newer_schema_is_refused),
        FIXTURE_TEST(an_upgrade_keeps_the_rows_and_stops_whole_at_a_step_that_fails),
        FIXTURE_TEST(another_programs_database_is_refused),
        FIXTURE_TEST(a_damaged_header_is_refused),
        FIXTURE_TEST(damage_that_a_restore_would_not_read_is_refused),
        FIXTURE_TEST(a_file_cut_short_is_refused),
        FIXTURE_TEST(an_unknown_name_in_a_row_is_refused),
        FIXTURE_TEST(a_log_without_its_database_is_refused),
        FIXTURE_TEST(the_files_are_private_and_hold_no_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
