set(EBB_SANITIZED_BUILDS "" CACHE STRING "Build folders whose tests CTest runs in place of this one's unit tests")

find_program(PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(lab ${CMAKE_CURRENT_SOURCE_DIR}/lab/lab)
cmake_path(GET PROJECT_BINARY_DIR FILENAME build_name)
set(property_cases 100)
if("$ENV{EBB_FULL}")
  set(property_cases 300)
endif()

# One program from every source file in and below the current folder. It is compiled as one unit, because
# headers take most of the compile time, so names must be unique within it.
function(ebb_test_program name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE EBB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} lib::gmock lib::rapidcheck)
endfunction()

# Each folder of unit/ calls this with the libraries that it tests.
function(ebb_unit_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  ebb_test_program(unit_${name} ${ARGN})
  if(EBB_SANITIZED_BUILDS OR EBB_SANITIZE MATCHES "thread|fuzzer")
    set_target_properties(unit_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_dependencies(checks unit_${name})
  add_test(NAME unit/${name} COMMAND unit_${name} --gtest_brief=1)
  set_tests_properties(unit/${name} PROPERTIES LABELS unit FIXTURES_REQUIRED ${build_name}
    ENVIRONMENT "RC_PARAMS=seed=1 max_success=${property_cases};UBSAN_OPTIONS=print_stacktrace=1")
endfunction()

function(ebb_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS ${ARGN})
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# All that a sanitized build's tests need.
add_custom_target(checks)
ebb_add_folders(fuzz/CMakeLists.txt fuzz/seeded/CMakeLists.txt formats/CMakeLists.txt unit/*/*/CMakeLists.txt)

if(EBB_SANITIZE STREQUAL thread)
  add_dependencies(checks unit_kube ebb-agent ebb-controller)
  # The sanitizer's runtime cannot start where the kernel randomizes 32 bits of an address.
  set(unrandomized setarch --addr-no-randomize)
  add_test(NAME tsan/threads COMMAND ${unrandomized} $<TARGET_FILE:unit_kube> --gtest_brief=1 --gtest_filter=Threads.*:Sanitizers.*)
  set_tests_properties(tsan/threads PROPERTIES LABELS unit FIXTURES_REQUIRED ${build_name})
  # A program that has met a race exits with 66 when it is stopped, and the test then shows its log.
  add_test(NAME tsan/api_faults WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${unrandomized} ${lab} run -- ${PYTHON} -m pytest tests/cluster/test_api_faults.py -m "not full")
  set_tests_properties(tsan/api_faults PROPERTIES
    LABELS cluster FIXTURES_REQUIRED ${build_name} TIMEOUT 3600 ENVIRONMENT EBB_BIN=${PROJECT_BINARY_DIR}/bin)
endif()
if(EBB_SANITIZE)
  # The cluster tests mostly wait, so this build runs beside them with the CPU time that they leave.
  add_test(NAME build/${build_name} COMMAND nice --adjustment=19 ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target checks)
  set_tests_properties(build/${build_name} PROPERTIES FIXTURES_SETUP ${build_name} RESOURCE_LOCK compiler COST 1000)
  return()
endif()

list(TRANSFORM EBB_SANITIZED_BUILDS REPLACE "(.+)" "subdirs(\"\\1\")\n" OUTPUT_VARIABLE others)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/sanitized.cmake "" ${others})
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/sanitized.cmake)

ebb_add_folders(kernel/CMakeLists.txt guest/CMakeLists.txt bench/CMakeLists.txt)

add_test(NAME contract COMMAND ${PYTHON} -m pytest tests/contract WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME accuracy COMMAND ${PYTHON} -m pytest tests/accuracy/tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(contract accuracy PROPERTIES LABELS unit ENVIRONMENT EBB_BIN=${PROJECT_BINARY_DIR}/bin)

# Each file of cluster/ gets a lab of its own. A first line "# lab: OPTIONS" configures it, and
# "# lab: none" says that the file starts its own. A file whose tests are all marked `full` needs no lab without --full.
file(GLOB files CONFIGURE_DEPENDS cluster/test_*.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  string(REPLACE test_ cluster/ name ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} options LIMIT_COUNT 1 REGEX "^# lab: ")
  string(REPLACE "# lab: " "" options "${options}")
  separate_arguments(options)
  set(inside ${lab} run ${options} --)
  if(options STREQUAL none)
    set(inside "")
  endif()
  file(STRINGS ${file} only_full REGEX "^pytestmark = pytest.mark.full")
  list(TRANSFORM only_full REPLACE ".+" "CONFIGURATIONS;full")
  add_test(NAME ${name} ${only_full} COMMAND ${inside} ${PYTHON} -m pytest ${file}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS cluster TIMEOUT 3600 ENVIRONMENT EBB_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
# A new checkout has no times from earlier runs, and would start some of the longest tests last.
set(longest agent_faults drain gate harms install platform_causes records waits)
list(TRANSFORM longest PREPEND cluster/)
set_tests_properties(${longest} PROPERTIES COST 200)
set_tests_properties(cluster/heap cluster/soak cluster/system_libraries PROPERTIES COST 1200)
