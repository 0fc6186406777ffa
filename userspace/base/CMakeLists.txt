configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/base/version.h)
# The header of a cpp-httplib that was built with TLS calls libcrypto, which its pkg-config file does not link.
ebb_library(ebb_base USES lib::expected lib::fmt lib::json
  PRIVATE lib::cli11 lib::crypto lib::httplib lib::prometheus lib::simdjson lib::spdlog lib::yaml)
target_include_directories(ebb_base PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
