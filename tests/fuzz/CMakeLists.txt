# The invariants serve both the seeded tests in seeded/ and libFuzzer.
ebb_library(ebb_invariants USES ebb_colocation_model ebb_cleanup_model ebb_diagnosis ebb_otlp ebb_tracer)
set_target_properties(ebb_invariants PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(ebb_invariants PUBLIC ${PROJECT_SOURCE_DIR}/tests)

# Only clang can link it; elsewhere it is declared for clang-tidy's sake.
add_executable(fuzzer EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fuzzer PRIVATE ebb_invariants)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

if(EBB_SANITIZE MATCHES fuzzer)
  add_dependencies(checks fuzzer)
  add_test(NAME fuzz/parsers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} 10)
  set_tests_properties(fuzz/parsers PROPERTIES LABELS "unit;fuzz" FIXTURES_REQUIRED ${build_name})
endif()
