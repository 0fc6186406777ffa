ebb_library(ebb_runtime USES ebb_kube)
