add_executable(workload ../lab/workload.c)
set_target_properties(workload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ebb_link_statically(workload)

ebb_test_program(kernel_tests ebb_tracer lib::bpf)
ebb_link_statically(kernel_tests)
add_dependencies(kernel_tests workload)
add_test(NAME kernel/tracer COMMAND ${lab} run --no-cluster -- $<TARGET_FILE:kernel_tests> --gtest_brief=1)
set_tests_properties(kernel/tracer PROPERTIES LABELS kernel TIMEOUT 300)

set(emulate ${CMAKE_CURRENT_SOURCE_DIR}/emulate)
# Each test loads the programs again, which is slow under emulation. These few run every program on an older kernel.
add_test(NAME kernel/linux-6.1-brief COMMAND ${emulate} 6.1 $<TARGET_FILE:kernel_tests>)
set(brief *FromCreationToRelease *EveryKindOfListener *RepeatTheirSyn *OnlyAFailedProbe* *AnOomKill* *GroupedByWho*
  *EachKilledChild*)
list(JOIN brief : brief)
set_tests_properties(kernel/linux-6.1-brief PROPERTIES LABELS kernel TIMEOUT 1800 ENVIRONMENT GTEST_FILTER=${brief})
foreach(version 5.10 6.1 6.12)
  add_test(NAME kernel/linux-${version} CONFIGURATIONS full COMMAND ${emulate} ${version} $<TARGET_FILE:kernel_tests>)
endforeach()
# Each CPU reserves entries of an LRU map, so a map that is large enough for two CPUs can be too small for many.
add_test(NAME kernel/16-cpus CONFIGURATIONS full COMMAND ${emulate} --cpus 16 6.1 $<TARGET_FILE:kernel_tests>)
add_test(NAME kernel/arm64 CONFIGURATIONS full COMMAND ${emulate} 6.1 ${PROJECT_BINARY_DIR}/arm64/tests/kernel_tests arm64)
set_tests_properties(kernel/linux-6.1 kernel/linux-5.10 kernel/linux-6.12 kernel/16-cpus kernel/arm64 PROPERTIES
  LABELS kernel TIMEOUT 1800)
