ebb_library(ebb_cleanup_model USES ebb_kube PRIVATE lib::yaml)
