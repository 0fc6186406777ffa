ebb_library(ebb_requeue USES ebb_runtime)
