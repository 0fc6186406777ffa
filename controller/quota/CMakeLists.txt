add_subdirectory(model)
ebb_library(ebb_quota USES ebb_runtime ebb_quota_model)
