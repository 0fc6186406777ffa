ebb_unit_tests(ebb_agent ebb_cleanup_model lib::sqlite lib::zlib)
