add_executable(workload ../lab/workload.c)
set_target_properties(workload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(workload PRIVATE Threads::Threads)

ebb_test_program(kernel_tests ebb_tracer)
add_dependencies(kernel_tests workload)
add_test(NAME kernel/tracer COMMAND ${lab} run --no-cluster -- $<TARGET_FILE:kernel_tests> --gtest_brief=1)
set_tests_properties(kernel/tracer PROPERTIES LABELS kernel TIMEOUT 300)

foreach(version 6.1 6.12)
  add_test(NAME kernel/linux-${version} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/emulate ${version} $<TARGET_FILE:kernel_tests>)
  set_tests_properties(kernel/linux-${version} PROPERTIES LABELS kernel TIMEOUT 1800)
endforeach()
