ebb_library(ebb_diagnosis USES ebb_api ebb_bpf_headers FOLDERS findings pod restart node forecast workload fix report)
