# Every build links static libraries, which `tools/fetch libraries` prepares from Debian's packages. So the programs
# need nothing from the machine that runs them, and the tests check the same libraries that are shipped.
string(REPLACE x86_64 amd64 EBB_ARCH ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 EBB_ARCH ${EBB_ARCH})
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/fetch libraries ${EBB_ARCH}
                OUTPUT_VARIABLE EBB_LIBRARIES OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# Declares the target lib::NAME, which links those archives. Each one also gives the libraries that are only headers.
function(ebb_dependency name)
  add_library(lib::${name} INTERFACE IMPORTED)
  target_include_directories(lib::${name} INTERFACE ${EBB_LIBRARIES}/include)
  list(TRANSFORM ARGN REPLACE "(.+)" "${EBB_LIBRARIES}/lib/lib\\1.a")
  target_link_libraries(lib::${name} INTERFACE ${ARGN})
endfunction()

ebb_dependency(bpf bpf elf z)
ebb_dependency(curl curl ssl crypto)
ebb_dependency(fmt fmt)
ebb_dependency(httplib httplib)
ebb_dependency(prometheus prometheus-cpp-core)
ebb_dependency(simdjson simdjson)
ebb_dependency(spdlog spdlog fmt)
ebb_dependency(sqlite sqlite3)
ebb_dependency(test gmock_main gmock gtest rapidcheck)
ebb_dependency(yaml yaml-cpp)
ebb_dependency(zlib z)
target_compile_definitions(lib::spdlog INTERFACE SPDLOG_COMPILED_LIB SPDLOG_FMT_EXTERNAL)

find_program(BPF_CLANG NAMES clang-16 clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)
