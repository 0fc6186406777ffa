# Builds the BPF object and a skeleton header that embeds it.
file(GLOB headers CONFIGURE_DEPENDS *.h ${PROJECT_SOURCE_DIR}/vmlinux/*.h ${PROJECT_SOURCE_DIR}/include/ebb/bpf/*.h)
list(TRANSFORM bpf_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE libbpf_headers)

# With instruction set v2, the compiler emits no atomic instruction that Linux 5.10 lacks. Linking drops the DWARF
# and keeps the BTF.
add_custom_command(
  OUTPUT ebb.skel.h
  BYPRODUCTS ebb.bpf.o ebb.unlinked.o
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v2 -O2 -g -Wall $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror>
          -I${PROJECT_SOURCE_DIR}/vmlinux -I${PROJECT_SOURCE_DIR}/include ${libbpf_headers}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/ebb.bpf.c -o ebb.unlinked.o
  COMMAND ${BPFTOOL} gen object ebb.bpf.o ebb.unlinked.o
  COMMAND ${BPFTOOL} gen skeleton ebb.bpf.o name ebb_bpf > ebb.skel.h
  DEPENDS ebb.bpf.c ${headers}
  COMMAND_EXPAND_LISTS)

add_library(ebb_bpf INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/ebb.skel.h)
target_include_directories(ebb_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ebb_bpf INTERFACE lib::bpf)
