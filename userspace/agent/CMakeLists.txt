add_subdirectory(usage)
ebb_library(ebb_agent USES ebb_tracer ebb_diagnosis ebb_kube ebb_agent_usage PRIVATE SQLite::SQLite3 ZLIB::ZLIB)
ebb_program(ebb-agent ebb_agent)
