ebb_library(ebb_printers USES ebb_diagnosis)
