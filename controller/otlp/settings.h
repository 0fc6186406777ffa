// Reads OpenTelemetry's standard environment variables. This code does no I/O.
#pragma once

#include "ebb/api/labels.h"
#include "kube/config.h"

namespace ebb::otlp {

struct Settings {
  kube::Config collector;  // `server` is the whole URL, and is empty if export is off
  Duration timeout = 10s;
  bool gzip = false;
  StringMap resource;                 // attributes for every trace
  std::vector<std::string> warnings;  // one for each variable that is ignored; none has a header's value
};

// `variable` returns the value of an environment variable, or empty text.
Settings readSettings(const std::function<std::string(const char*)>& variable);

}  // namespace ebb::otlp
