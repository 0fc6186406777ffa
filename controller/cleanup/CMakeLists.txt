add_subdirectory(model)
add_subdirectory(api)
ebb_library(ebb_cleanup USES ebb_runtime ebb_cleanup_api)
