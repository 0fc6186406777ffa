foreach(folder base kube tracer diagnosis printers agent cli)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(multicall)
