ebb_library(ebb_otlp USES ebb_runtime PRIVATE lib::protozero lib::zlib)
