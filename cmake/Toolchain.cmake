# Sets the compiler options, and defines the functions that declare libraries and programs.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Designated initializers leave members out on purpose.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fstack-protector-strong)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 wrongly reports these warnings inside std::string and std::optional.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict> -Wno-maybe-uninitialized)
endif()
if(EBB_SANITIZE)
  # An unoptimized build that compiles each folder as one unit takes a fraction of the usual time.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0")
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  add_compile_options(-fsanitize=${EBB_SANITIZE} -fno-sanitize-recover=all -g1)
  foreach(sanitizer address thread)
    string(TOUPPER ${sanitizer} name)
    if(EBB_SANITIZE MATCHES ${sanitizer})
      add_compile_definitions(EBB_SANITIZE_${name})
    endif()
  endforeach()
  # If the kernel randomizes 32 address bits, a position-independent program can overlap the sanitizer's memory.
  add_link_options(-fsanitize=${EBB_SANITIZE} -no-pie)
endif()

# Declares a library of every source file except main.cpp in the current folder and its FOLDERS. USES lists the
# libraries whose headers it may include, which tests/contract/test_layers.py checks.
function(ebb_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES;PRIVATE;FOLDERS")
  list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARG_USES})
  endif()
endfunction()

# Links a program without any shared library. The linker would warn about the parts of glibc that can load one, which
# prepareProcess switches off. A sanitizer's runtime cannot be linked in this way.
function(ebb_link_statically name)
  if(EBB_STATIC AND NOT EBB_SANITIZE)
    target_link_options(${name} PRIVATE -static-pie LINKER:--no-warnings,-z,pack-relative-relocs)
  endif()
endfunction()

function(ebb_program name)
  add_library(${name}-main OBJECT main.cpp)
  target_link_libraries(${name}-main PUBLIC ${ARGN})
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}-main)
  ebb_link_statically(${name})
  if(EBB_TESTS)
    # The tests set a wrong clock with LD_PRELOAD, which needs the same program with a shared C library.
    add_executable(${name}-dynamic)
    target_link_libraries(${name}-dynamic PRIVATE ${name}-main)
    set_target_properties(${name}-dynamic PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/dynamic)
  endif()
endfunction()
