// Declares the part of `ebb explain` that handles pods.
#pragma once

#include "cli/command.h"

namespace ebb::cli {

// Prints why a gated pod waits for its quota. `format` is text, json or yaml.
Result<int> explainPod(Session& session, const Subject& subject, const std::string& format);

}  // namespace ebb::cli
