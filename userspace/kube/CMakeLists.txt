ebb_library(ebb_kube USES ebb_api ebb_bpf_headers PRIVATE lib::curl lib::protozero lib::yaml)
