add_subdirectory(usage)
ebb_library(ebb_agent USES ebb_tracer ebb_printers ebb_kube ebb_agent_usage PRIVATE lib::sqlite lib::zlib)
ebb_program(ebb-agent ebb_agent)
