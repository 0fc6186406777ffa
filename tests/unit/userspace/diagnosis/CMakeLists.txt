ebb_unit_tests(ebb_diagnosis ebb_kube lib::zlib)
