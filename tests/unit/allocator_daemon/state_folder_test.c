/* The state folder: who can read what, and who can use it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/daemon/state_folder.h"
#include "shared/array.h"

struct fixture {
    char *path;
    glob_t files;
    struct state_folder folder;
    struct err err;
};

static int setup(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    fixture->path = xstrdup("/tmp/sublet-state-XXXXXX");
    assert_non_null(mkdtemp(fixture->path));
    assert_int_equal(rmdir(fixture->path), 0);
    umask(0);
    assert_int_equal(state_folder_open(&fixture->folder, fixture->path, &fixture->err), 0);
    AUTO_FREE char *pattern = xasprintf("%s/*", fixture->path);
    return glob(pattern, 0, NULL, &fixture->files);
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    state_folder_close(&fixture->folder);
    for (size_t i = 0; i < fixture->files.gl_pathc; i++)
        unlink(fixture->files.gl_pathv[i]);
    int rc = rmdir(fixture->path);
    globfree(&fixture->files);
    free(fixture->path);
    free(fixture);
    return rc;
}

static unsigned mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static int reopen(struct fixture *fixture)
{
    state_folder_close(&fixture->folder);
    return state_folder_open(&fixture->folder, fixture->path, &fixture->err);
}

static void the_folder_is_open_and_its_files_are_private(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(mode_of(fixture->path), 0755);
    assert_int_equal(fixture->files.gl_pathc, 4);
    for (size_t i = 0; i < fixture->files.gl_pathc; i++)
        assert_int_equal(mode_of(fixture->files.gl_pathv[i]), 0600);
}

static void one_allocator_at_a_time_finds_the_same_secrets(void **state)
{
    struct fixture *fixture = *state;
    struct state_folder second;
    assert_int_equal(state_folder_open(&second, fixture->path, &fixture->err), -EBUSY);
    state_folder_close(&second);

    AUTO_FREE char *token = xstrdup(fixture->folder.admin_token);
    struct allocator_keys keys = fixture->folder.keys;
    assert_int_equal(reopen(fixture), 0);
    assert_string_equal(fixture->folder.admin_token, token);
    assert_memory_equal(&fixture->folder.keys, &keys, sizeof keys);
}

static int reopen_with_token(struct fixture *fixture, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/admin.token", fixture->path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return reopen(fixture);
}

static void an_admin_token_must_be_one_long_word(void **state)
{
    struct fixture *fixture = *state;
    static const char *const bad[] = {"", "\n", "short\n", "0123456789abcdef more\n"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(reopen_with_token(fixture, bad[i]), -EINVAL);
        assert_non_null(strstr(fixture->err.message, "admin.token"));
    }
    assert_int_equal(reopen_with_token(fixture, "0123456789abcdef\r\n"), 0);
    assert_string_equal(fixture->folder.admin_token, "0123456789abcdef");
}

static void a_path_too_long_for_a_socket_creates_nothing(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FREE char *path = xasprintf("%s/%090d", fixture->path, 0);
    struct state_folder folder;
    assert_int_equal(state_folder_open(&folder, path, &fixture->err), -ENAMETOOLONG);
    state_folder_close(&folder);
    assert_int_equal(access(path, F_OK), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_folder_is_open_and_its_files_are_private, setup, teardown),
        cmocka_unit_test_setup_teardown(one_allocator_at_a_time_finds_the_same_secrets, setup, teardown),
        cmocka_unit_test_setup_teardown(an_admin_token_must_be_one_long_word, setup, teardown),
        cmocka_unit_test_setup_teardown(a_path_too_long_for_a_socket_creates_nothing, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
