cmake_minimum_required(VERSION 3.25)
project(ebbtrace VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Explains why Kubernetes pods and nodes terminate slowly")

option(EBB_TESTS "Build the tests" OFF)
set(EBB_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(include/ebb/api)
add_subdirectory(include/ebb/bpf)
add_subdirectory(bpf)
add_subdirectory(userspace)
add_subdirectory(controller)
include(cmake/Packaging.cmake)

if(EBB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
