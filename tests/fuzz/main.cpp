// libFuzzer's way in. EBB_PARSER names the parser.
#include <cstdlib>

#include "base/process.h"
#include "fuzz/invariants.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto kCheck = ebb::fuzz::kChecks.at(ebb::environment("EBB_PARSER"));
  if (ebb::exitStatus("broken invariant", kCheck({data, size})) != 0) std::abort();
  return 0;
}
