/* HOST:PORT, good and bad. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "proto/address.h"
#include "shared/alloc.h"
#include "shared/array.h"

static void good_addresses_print_as_they_were_written(void **state)
{
    (void)state;
    const char *texts[] = {"head-1.example:7420", "127.0.0.1:1", "[::1]:65535", "[2001:db8::5]:80"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct address address;
        assert_int_equal(address_parse(texts[i], &address, &(struct err){0}), 0);
        assert_string_equal(address_text(&address).text, texts[i]);
    }
}

static void numeric_addresses_resolve_to_themselves_at_every_turn(void **state)
{
    (void)state;
    const struct address addresses[] = {{"127.0.0.1", 80}, {"::1", 65535}};
    for (unsigned turn = 0; turn < 4; turn++) {
        struct sockaddr_storage resolved;
        assert_int_equal(address_resolve(&addresses[turn % 2], turn, &resolved, &(struct err){0}), 0);
        struct address back = address_from_socket(&resolved);
        assert_string_equal(back.host, addresses[turn % 2].host);
        assert_int_equal(back.port, addresses[turn % 2].port);
    }
}

static void bad_addresses_are_refused_with_the_cause(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = xasprintf("%0*d:80", HOST_SIZE, 0);
    const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "not HOST:PORT"},
        {"head", "not HOST:PORT"},
        {":7420", "not HOST:PORT"},
        {"[::1]", "not HOST:PORT"},
        {"tcp://head:7420", "not HOST:PORT"},
        {"head:", "the port of"},
        {"head:0", "the port of"},
        {"head:65536", "the port of"},
        {"head:http", "the port of"},
        {"::1:7420", "in brackets"},
        {"[]:7420", "not a host's name"},
        {"[head]:7420", "not a host's name"},
        {"[:7420", "not a host's name"},
        {"head node:7420", "not a host's name"},
        {too_long, "limit of 255 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address = {"kept", 1};
        struct err err = {0};
        if (address_parse(cases[i].text, &address, &err) >= 0 || !strstr(err.message, cases[i].cause))
            fail_msg("'%s' gave '%s'", cases[i].text, err.message);
        assert_string_equal(address_text(&address).text, "kept:1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_addresses_print_as_they_were_written),
        cmocka_unit_test(numeric_addresses_resolve_to_themselves_at_every_turn),
        cmocka_unit_test(bad_addresses_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
