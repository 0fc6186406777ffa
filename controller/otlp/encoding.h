// Encodes a finished record as a trace in OTLP's protobuf form. This code does no I/O.
#pragma once

#include "ebb/api/restart.h"

namespace ebb::otlp {

// Holds an ExportTraceServiceRequest with one trace. Several of them, joined, are a request with all their
// traces.
struct Trace {
  std::string request;
  size_t spans = 0;
};

// `resource` has the attributes that the user added.
Trace encode(const PodTeardown& record, StringMap resource);
Trace encode(const NodeTeardown& record, StringMap resource);
Trace encode(const ContainerRestart& record, StringMap resource);

struct PartialSuccess {
  int64_t rejectedSpans = 0;
  std::string message;
};

// Reads an ExportTraceServiceResponse. A body of another form counts as full success.
PartialSuccess decodeResponse(std::string_view body);

}  // namespace ebb::otlp
