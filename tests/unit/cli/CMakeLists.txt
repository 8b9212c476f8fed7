sublet_unit_tests(cli sublet_code)
