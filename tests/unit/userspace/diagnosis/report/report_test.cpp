#include "diagnosis/report/report.h"

#include <gmock/gmock.h>

namespace ebb::diagnosis {
namespace {

const WallTime kMidnight(2400h);

DrainedPod drained(const std::string& name, int64_t from, int64_t to, bool critical) {
  return {.pod = {"shop", name, name},
          .startMs = from,
          .endMs = to,
          .critical = critical,
          .workload = Workload{"Deployment", name}};
}

Report reportOnDrain(std::vector<DrainedPod> pods, int64_t costMs, std::vector<std::string> slow) {
  NodeTeardown record;
  record.status.startedAt = kMidnight;
  record.status.durationMs = 70'000;
  record.status.pods = std::move(pods);
  record.status.causes = {{.code = Code::SignalIgnored, .costMs = costMs, .pods = std::move(slow)}};
  ReportBuilder builder(kMidnight, kMidnight + 1h, "");
  builder.add(record);
  return std::move(builder).finish();
}

TEST(Report, AFixSavesADrainOnlyTheTimeUntilItsNextSlowestPod) {
  const Report together =
      reportOnDrain({drained("a", 0, 31'000, true), drained("b", 0, 21'000, false)}, 30'000, {"shop/a"});
  EXPECT_EQ(std::pair(together.totals.criticalMs, together.fixes.at(0).drainSavedMs),
            std::pair(30'000L, 10'000L));

  const Report inTurn = reportOnDrain({drained("a", 0, 40'000, true), drained("b", 40'000, 60'000, true),
                                       drained("c", 40'000, 41'000, false)},
                                      54'000, {"shop/a", "shop/b"});
  EXPECT_EQ(std::pair(inTurn.fixes.at(0).workload.name, inTurn.fixes.at(0).drainSavedMs),
            std::pair(std::string("a"), 36'000L));
  EXPECT_EQ(inTurn.fixes.at(1).drainSavedMs, 18'000);
}

TEST(Report, CountsEachStopInOneWindowAndSaysWhatItCannotPlace) {
  const auto stops = [](Duration from, Duration to, int64_t count) {
    return StopTotals{.from = after(kMidnight, from),
                      .to = after(kMidnight, to),
                      .stops = count,
                      .wastedMsByCode = {{"SlowShutdown", 1000 * count}}};
  };
  ReportBuilder builder(kMidnight, kMidnight + 1h, "");
  builder.add(WorkloadHistory{.spec = {{"Deployment", "web"}},
                              .status = {.totals = {stops(-3h, -2h, 1), stops(-1min, 1min, 2),
                                                    stops(0s, 1min, 4), stops(1h, 2h, 8)}}});
  const Report report = std::move(builder).finish();
  EXPECT_EQ(std::tuple(report.previous.stops, report.totals.stops, report.totals.totalMs),
            std::tuple(2, 4, 4000));
  EXPECT_THAT(report.incomplete, ::testing::ElementsAre(::testing::StartsWith("2 stops or restarts")));
}

}  // namespace
}  // namespace ebb::diagnosis
