// Parses the output of the task iterator.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ebb/bpf/abi.h"

namespace ebb::tracer {

// Holds the records that the task iterator wrote about one thread.
struct SampledThread : ebb_thread {
  std::shared_ptr<const ebb_descriptors> descriptors;
  std::string lookup;
  std::vector<std::string> stack;
};

std::vector<SampledThread> parseThreads(std::string_view bytes);

}  // namespace ebb::tracer
