sublet_unit_tests(proto proto)
