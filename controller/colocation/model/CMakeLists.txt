ebb_library(ebb_colocation_model USES ebb_kube)
