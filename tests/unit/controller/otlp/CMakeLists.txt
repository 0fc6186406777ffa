ebb_unit_tests(ebb_otlp)
