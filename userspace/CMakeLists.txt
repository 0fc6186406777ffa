foreach(folder base kube tracer diagnosis agent cli)
  add_subdirectory(${folder})
endforeach()
