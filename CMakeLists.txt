cmake_minimum_required(VERSION 3.25)

# Helm installs the chart straight from the checkout and reads only literal text, so the version is set there.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS deploy/chart/Chart.yaml)
file(STRINGS deploy/chart/Chart.yaml version REGEX "^version: ")
string(REGEX MATCH "[^ ]+$" version "${version}")
project(ebbtrace VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "Explains why Kubernetes pods and nodes terminate slowly")

option(EBB_TESTS "Build the tests" OFF)
option(EBB_STATIC "Link each program as one file, which needs a static build of every library" OFF)
set(EBB_NOTICES "" CACHE PATH "A folder of the libraries' licences, to install with programs that contain them")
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
