ebb_library(ebb_api USES ebb_base)
