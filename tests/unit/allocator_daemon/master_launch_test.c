/* Where masters are sent, and what their tokens are good for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "allocator/daemon/master_launch.h"

static void assert_url(const char *http, const char *listen, const char *expected, bool local)
{
    struct master_contact contact = {0};
    struct options options = {.http = http, .listen = listen};
    assert_int_equal(master_contact_choose_url(&contact, &options, &(struct err){0}), 0);
    assert_string_equal(contact.default_url, expected);
    assert_int_equal(contact.default_is_local, local);
}

static void the_default_url_is_one_that_nodes_reach(void **state)
{
    (void)state;
    char host[256];
    assert_int_equal(gethostname(host, sizeof host), 0);
    AUTO_FREE char *by_name = xasprintf("http://%s:81", host);
    assert_url("127.0.0.1:81", "127.0.0.1:80", "http://127.0.0.1:81", false);
    assert_url("127.0.0.1:81", "0.0.0.0:80", "http://127.0.0.1:81", true);
    assert_url("[2001:db8::1]:81", "0.0.0.0:80", "http://[2001:db8::1]:81", false);
    assert_url("0.0.0.0:81", "192.0.2.1:80", "http://192.0.2.1:81", false);
    assert_url("0.0.0.0:81", "[2001:db8::1]:80", by_name, false);
    assert_url("0.0.0.0:81", "0.0.0.0:80", by_name, false);
}

static void a_token_fits_one_job_of_one_allocator(void **state)
{
    (void)state;
    struct master_key key = master_key_derive((uint8_t[MASTER_KEY_SIZE]){1});
    struct master_key other_key = master_key_derive((uint8_t[MASTER_KEY_SIZE]){2});
    struct job_record job = {.id = 17, .master = true, .submitted_ms = 5}, namesake = job;
    namesake.submitted_ms++;
    struct master_token token = master_token_make(&key, &job);
    assert_int_equal(master_token_job(token.text), 17);
    assert_true(master_token_matches(&key, &job, token.text));
    assert_false(master_token_matches(&other_key, &job, token.text));
    assert_false(master_token_matches(&key, &namesake, token.text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_url_is_one_that_nodes_reach),
        cmocka_unit_test(a_token_fits_one_job_of_one_allocator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
