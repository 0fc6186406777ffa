ebb_library(ebb_records USES ebb_runtime ebb_diagnosis ebb_otlp)
