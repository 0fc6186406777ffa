configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/base/version.h)
ebb_library(ebb_base
  USES fmt::fmt tl::expected nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE CLI11::CLI11 simdjson::simdjson spdlog::spdlog yaml-cpp PkgConfig::prometheus PkgConfig::httplib)
target_include_directories(ebb_base PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
