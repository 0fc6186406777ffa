// A sanitizer that only printed would let every other test pass.
#ifdef EBB_SANITIZE_ADDRESS

#include <gtest/gtest.h>

#include <climits>
#include <memory>

#include "base/text.h"

namespace ebb {
namespace {

TEST(Sanitizers, FailATestThatReadsOutOfBoundsInALibrary) {
  const auto bytes = std::make_unique<char[]>(4);
  EXPECT_DEATH(hashOf({bytes.get(), 5}), "heap-buffer-overflow");
}

TEST(Sanitizers, FailATestThatOverflows) {
  [[maybe_unused]] int most = INT_MAX;
  EXPECT_DEATH(++most, "signed integer overflow");
}

TEST(Sanitizers, FailATestThatLeaks) {
  const auto leak = [] {
    for (int i = 0; i < 100; ++i) std::ignore = std::make_unique<int>().release();
    std::exit(0);
  };
  EXPECT_DEATH(leak(), "detected memory leaks");
}

}  // namespace
}  // namespace ebb

#endif
