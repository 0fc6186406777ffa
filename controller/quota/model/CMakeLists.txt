ebb_library(ebb_quota_model USES ebb_kube)
