ebb_unit_tests(ebb_agent ebb_stale)
