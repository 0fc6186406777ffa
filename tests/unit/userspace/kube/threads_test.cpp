// What threads share, used from several at once. `./run test --full` also runs these under ThreadSanitizer.
#include <gtest/gtest.h>
#include <poll.h>

#include <latch>

#include "base/mailbox.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/core.h"
#include "kube/credentials.h"
#include "kube/store.h"
#include "kube/work_queue.h"
#include "unit/support/scratch.h"

namespace ebb::kube {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 300;

void together(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::array<std::jthread, kThreads> threads;
  for (int number = 0; auto& thread : threads) {
    thread = std::jthread([&, own = number++] {
      start.arrive_and_wait();
      work(own);
    });
  }
}

#ifdef EBB_SANITIZE_THREAD
TEST(Sanitizers, FailATestThatRaces) {
  const auto race = [] {
    int unguarded = 0;
    together([&](int /*thread*/) {
      for (int i = 0; i < kRounds; ++i, std::this_thread::yield()) ++unguarded;
    });
    std::exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(race(), ::testing::ExitedWithCode(66), "data race");
}
#endif

TEST(Threads, AQueueNeverGivesOneKeyToTwoWorkersNorLosesAWakeUp) {
  std::atomic<int> state = 0;
  std::atomic<int> inside = 0;
  Mailbox<int> seen;
  const auto reconcile = [&](const std::string& /*key*/) {
    EXPECT_EQ(++inside, 1);
    seen.post(state);
    --inside;
    return Result<Requeue>();
  };
  WorkQueue queue("shared", systemClock(), reconcile);
  const std::array workers{queue.startWorker(), queue.startWorker()};
  together([&](int /*thread*/) {
    for (int i = 0; i < kRounds; ++i) {
      ++state;
      queue.add("key");
    }
  });
  pollfd posted{.fd = seen.fd(), .events = POLLIN};
  for (int last = 0; last < kThreads * kRounds; last = seen.takeAll().back())
    ASSERT_EQ(::poll(&posted, 1, 60'000), 1);
}

TEST(Threads, ReadersSeeAWholeListOrNoneOfIt) {
  Store<Object> store(parseObject, [](const Object& object) { return object.meta.ns; });
  const auto relist = [&](int version) {
    store.beginList();
    for (const char* name : {"a", "b"}) {
      store.listed(
          json::Document::of(
              fmt::format(R"({{"metadata": {{"name": "{}", "resourceVersion": "{}"}}}})", name, version))
              ->root());
    }
    store.endList();
  };
  relist(0);
  together([&](int thread) {
    for (int i = 1; i < kRounds; ++i) {
      if (thread == 0) relist(i);
      const auto objects = thread % 2 == 0 ? store.all() : store.indexed("");
      ASSERT_EQ(objects.size(), 2);
      ASSERT_EQ(objects[0]->meta.resourceVersion, objects[1]->meta.resourceVersion);
    }
  });
}

TEST(Threads, LoseNoCountAndNoToken) {
  RateLimiter limit(1, 0);
  together([&](int /*thread*/) {
    for (int i = 0; i < kRounds; ++i) {
      metrics::count({"ebb_shared_total", "From several threads."});
      limit.take(BootTime());
    }
  });
  EXPECT_NE(metrics::text().find(fmt::format("ebb_shared_total {}", kThreads * kRounds)), std::string::npos);
  EXPECT_EQ(limit.take(BootTime()), std::chrono::seconds(kThreads * kRounds + 1));
}

TEST(Threads, ThatAreAllRejectedAskThePluginOnce) {
  testing::Scratch scratch;
  const std::string script = scratch.write(
      "plugin", R"sh(echo >> "$0.log"; echo "{\"status\": {\"token\": \"$(wc -l < "$0.log")\"}}")sh");
  const Config config{.plugin = ExecPlugin{{.arguments = {"sh", script}}}};
  Credentials credentials(config, systemClock());
  const auto rejected = credentials.current().value();
  together([&](int /*thread*/) {
    credentials.invalidate(*rejected);
    EXPECT_EQ(credentials.current().value()->token, "2");
  });
}

}  // namespace
}  // namespace ebb::kube
