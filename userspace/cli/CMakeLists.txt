foreach(shell bash zsh fish)
  set(script ${PROJECT_SOURCE_DIR}/deploy/completion/ebb.${shell})
  file(READ ${script} ${shell})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
endforeach()
configure_file(completion_scripts.h.in ${PROJECT_BINARY_DIR}/generated/cli/completion_scripts.h @ONLY)

ebb_library(ebb_cli USES ebb_printers ebb_kube ebb_colocation_model ebb_quota_model ebb_cleanup_api PRIVATE lib::zlib)
ebb_program(ebb ebb_cli)
