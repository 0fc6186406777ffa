ebb_unit_tests(ebb_printers ebb_kube)
