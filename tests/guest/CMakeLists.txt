# Cluster tests on an emulated node with cgroup v2 and the systemd driver. Only `ctest -C full` runs them.
function(ebb_guest_test name)
  add_test(NAME guest/${name} CONFIGURATIONS full COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # An emulated machine needs a core of its own, so it takes two of the four places for tests.
  set_tests_properties(guest/${name} PROPERTIES
    LABELS guest PROCESSORS 2 TIMEOUT 7200 ENVIRONMENT "EBB_BIN=${PROJECT_BINARY_DIR}/bin;EBB_PATIENCE=6")
endfunction()

set(in_guest ${CMAKE_CURRENT_SOURCE_DIR}/run)
set(pytest ${PYTHON} -m pytest)

foreach(name workload_causes platform_causes report)
  ebb_guest_test(${name} ${in_guest} ${pytest} tests/cluster/test_${name}.py)
endforeach()
ebb_guest_test(runc-1.4 ${in_guest} --runtime runc-1.4 sh -c
  "runc --version | grep 'runc version 1.4' && ${PYTHON} -m pytest tests/cluster/test_workload_causes.py")
ebb_guest_test(demo ${in_guest} --alone ${pytest} tests/cluster/test_demo.py -k story)
# Here the API server is emulated too, and it exits if its start takes too long.
set_tests_properties(guest/demo PROPERTIES RUN_SERIAL ON)
ebb_guest_test(power ${lab} run --no-kubelet -- ${pytest} tests/cluster/guest/test_power.py)
