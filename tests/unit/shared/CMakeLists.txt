sublet_unit_tests(shared shared)
