foreach(folder runtime otlp records colocation quota cleanup requeue)
  add_subdirectory(${folder})
endforeach()

ebb_program(ebb-controller ebb_records ebb_colocation ebb_quota ebb_cleanup ebb_requeue)
