ebb_library(ebb_tracer USES ebb_api ebb_bpf_headers PRIVATE ebb_bpf)
