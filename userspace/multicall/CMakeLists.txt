add_executable(ebb-multicall main.cpp)
ebb_link_statically(ebb-multicall)

# It links each program's own main.cpp, with `main` renamed.
foreach(program ebb ebb-agent ebb-controller)
  string(MAKE_C_IDENTIFIER ${program}_main entry)
  add_custom_command(OUTPUT ${entry}.o DEPENDS ${program}-main $<TARGET_OBJECTS:${program}-main>
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${entry} $<TARGET_OBJECTS:${program}-main> ${entry}.o)
  target_sources(ebb-multicall PRIVATE ${entry}.o)
  target_link_libraries(ebb-multicall PRIVATE $<TARGET_PROPERTY:${program}-main,INTERFACE_LINK_LIBRARIES>)
endforeach()
