ebb_unit_tests(ebb_records lib::zlib)
