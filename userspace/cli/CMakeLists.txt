ebb_library(ebb_cli USES ebb_diagnosis ebb_kube ebb_colocation_model ebb_quota_model ebb_cleanup_api PRIVATE ZLIB::ZLIB)
ebb_program(ebb ebb_cli)
