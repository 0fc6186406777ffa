// The inputs and results of E1 to E12 are those of Koordinator's own test tables.
#include "controller/colocation/model/capacity.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "unit/support/labelling.h"
#include "unit/support/scripted_api.h"

namespace ebb::colocation {

void PrintTo(const Amount& amount, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << amount.cpu << "m, " << amount.memory << " bytes";
}

namespace {

using ::testing::HasSubstr;

constexpr int64_t kG = 1'000'000'000;
constexpr WallTime kNow(1'767'225'600s);

constexpr Amount coresAndG(int64_t cores, int64_t gigabytes) { return {cores * 1000, gigabytes * kG}; }
Resources listOf(Amount amount) { return {{"cpu", amount.cpu}, {"memory", amount.memory}}; }

class Capacity : public ::testing::Test {
 public:
  Pod& addPod(const std::string& name, const std::string& qos, Amount request, std::optional<Amount> usage,
              PodPhase phase = PodPhase::Running) {
    const auto pod =
        std::make_shared<Pod>(Pod{.meta = {.ns = "test", .name = name, .uid = "uid-" + name},
                                  .requests = listOf(request),
                                  .phase = phase,
                                  .qos = request == Amount() ? QosClass::BestEffort : QosClass::Guaranteed});
    if (!qos.empty()) testing::label(pod->meta, "koordinator.sh/qosClass", qos);
    if (usage) report.pods.push_back({.ns = "test", .name = name, .amount = *usage});
    pods.push_back(pod);
    return *pod;
  }

  void addSetA() {
    addPod("a1", "LS", coresAndG(20, 20), coresAndG(11, 11));
    addPod("a2", "BE", {}, coresAndG(10, 10));
    addPod("a3", "", coresAndG(20, 40), coresAndG(22, 22), PodPhase::Pending);
    addPod("a4", "BE", coresAndG(10, 10), {}, PodPhase::Succeeded);
  }

  void useMidFixture() {
    node.capacity = listOf(coresAndG(100, 210));
    node.allocatable = listOf(coresAndG(100, 200));
    addPod("prod", "LS", coresAndG(20, 40), {}).priority = 9000;
    addPod("batch", "BE", coresAndG(15, 30), {}).priority = 5999;
    report = {.at = kNow, .node = coresAndG(30, 50), .prodReclaimable = coresAndG(15, 30)};
    strategy.midCpuCapPercent = strategy.midUnallocatedPercent = 10;
    strategy.midStaticCpuPercent = strategy.midStaticMemoryPercent = 10;
    strategy.midMemoryCapPercent = 20;
  }

  void reclaim(int64_t cpu, int64_t memory) {
    strategy.cpuReclaimPercent = cpu;
    strategy.memoryReclaimPercent = memory;
  }

  void reserve(const std::string& text) { node.annotations["node.koordinator.sh/reservation"] = text; }

  [[nodiscard]] Result<CapacityResult> offer(WallTime now = kNow) const {
    const NodeMetric metric{.meta = {.createdAt = kNow - 1h}, .report = report};
    return computeCapacity(node, pods, &metric, strategy, now);
  }
  [[nodiscard]] Amount batch() const { return offer().value().batch.offered; }
  [[nodiscard]] Mid mid() const { return offer().value().mid; }

  kube::Node node{.capacity = listOf(coresAndG(100, 120)), .allocatable = listOf(coresAndG(100, 120))};
  Pods pods;
  Report report{.at = kNow, .system = coresAndG(7, 12)};
  Strategy strategy{.enable = true, .cpuReclaimPercent = 65};
};

TEST_F(Capacity, E1ByUsage) {
  addSetA();
  EXPECT_EQ(offer()->batch.margin, coresAndG(35, 42));
  EXPECT_EQ(offer()->batch.pods, coresAndG(33, 33));
  EXPECT_EQ(batch(), coresAndG(25, 33));
}

TEST_F(Capacity, E2ReservedCpusReplaceTheReservedAmount) {
  addSetA();
  reserve(R"({"resources": {"cpu": "20"}, "reservedCPUs": "0-9"})");
  EXPECT_EQ(batch(), coresAndG(22, 33));
}

TEST_F(Capacity, E3ReservationsDoNotAddUp) {
  addSetA();
  node.allocatable = listOf(coresAndG(90, 100));
  reserve(R"({"resources": {"cpu": "2", "memory": "5G"}})");
  EXPECT_EQ(batch(), coresAndG(22, 25));
}

TEST_F(Capacity, E4MemoryByRequest) {
  addSetA();
  reclaim(70, 80);
  strategy.memoryPolicy = strategy.cpuPolicy = "request";  // which for cpu means usage
  EXPECT_EQ(batch(), coresAndG(30, 36));
}

TEST_F(Capacity, E5CpuByTheLargerOfUsageAndRequest) {
  addSetA();
  reclaim(70, 80);
  strategy.memoryPolicy = "request";
  strategy.cpuPolicy = "maxUsageRequest";
  EXPECT_EQ(batch(), coresAndG(21, 36));
}

TEST_F(Capacity, E6OvercommittedAndCapped) {
  addSetA();
  reclaim(150, 120);
  strategy.memoryPolicy = "maxUsageRequest";
  strategy.batchCpuCapPercent = strategy.batchMemoryCapPercent = 100;
  EXPECT_EQ(batch(), coresAndG(100, 72));
}

TEST_F(Capacity, E7HostApplicationsCountAsSystem) {
  addSetA();
  report.system = coresAndG(4, 6);
  report.hostApplications = {{.amount = coresAndG(3, 6), .priority = Priority::Prod},
                             {.amount = coresAndG(9, 9), .priority = Priority::Batch}};
  EXPECT_EQ(batch(), coresAndG(25, 33));
}

TEST_F(Capacity, E8PodsWithoutEntriesAndEntriesWithoutPods) {
  addPod("b1", "LS", coresAndG(10, 10), coresAndG(5, 5));
  addPod("b2", "", coresAndG(10, 10), {}).priority = 9999;
  report.pods.push_back({.ns = "test", .name = "b3", .amount = coresAndG(10, 10)});
  report.pods.push_back(
      {.ns = "test", .name = "batch", .amount = coresAndG(9, 9), .priority = Priority::Batch});
  report.system = coresAndG(5, 10);
  EXPECT_EQ(batch(), coresAndG(35, 43));
}

TEST_F(Capacity, E9ExclusiveCoresAndMidPriority) {
  addPod("c1", "LSE", coresAndG(10, 10), coresAndG(5, 5));
  addPod("c2", "", coresAndG(10, 10), coresAndG(6, 6)).priority = 9999;
  addPod("c3", "BE", coresAndG(10, 10), coresAndG(10, 10));
  addPod("c4", "BE", coresAndG(20, 40), coresAndG(22, 22), PodPhase::Pending).priority = 7000;
  addPod("c5", "", coresAndG(10, 10), {}, PodPhase::Succeeded);
  EXPECT_EQ(batch(), coresAndG(20, 33));
}

TEST_F(Capacity, E10AnEmptyReport) {
  addPod("d1", "LS", coresAndG(20, 20), {});
  node.capacity = node.allocatable = listOf(coresAndG(20, 40));
  const Json status{{"updateTime", formatSeconds(kNow)}, {"nodeMetric", Json::object()}};
  report = parseNodeMetric(testing::parsed({{"status", status}}).root()).report.value_or(report);
  EXPECT_EQ(offer()->resources(),
            (Resources{{kBatchCpu, 0}, {kBatchMemory, 6 * kG}, {kMidCpu, 0}, {kMidMemory, 0}}));
}

TEST_F(Capacity, E11DynamicMid) {
  useMidFixture();
  EXPECT_EQ(mid().unused, coresAndG(70, 160));
  EXPECT_EQ(mid().unallocated, coresAndG(80, 160));
  EXPECT_EQ(mid().offered, coresAndG(10, 42));
  strategy.midCpuCapPercent = strategy.midMemoryCapPercent = 100;
  EXPECT_EQ(mid().offered, coresAndG(23, 46));
}

TEST_F(Capacity, E12StaticMid) {
  useMidFixture();
  strategy.midMode = "static";
  EXPECT_EQ(mid().offered, coresAndG(10, 21));
}

TEST_F(Capacity, TruncatesAsKoordinatorDoes) {
  reclaim(42, 65);
  EXPECT_EQ(offer()->batch.margin.cpu, 57999);
}

TEST_F(Capacity, ThirdPartiesComeOffAfterTheOriginIsNoted) {
  addSetA();
  node.annotations["node.koordinator.sh/thirdPartyAllocations"] = R"({"allocations": [
      {"priority": "koord-batch", "resources": {"kubernetes.io/batch-cpu": 5000, "kubernetes.io/batch-memory": "40G"}},
      {"priority": "koord-mid", "resources": {"kubernetes.io/batch-cpu": "9k"}}]})";
  EXPECT_EQ(offer()->batch.origin, coresAndG(25, 33));
  EXPECT_EQ(batch(), coresAndG(20, 0));
}

TEST_F(Capacity, ABadReservationCountsForNothing) {
  reserve(R"({"reservedCPUs": "0-3,2-5,8"})");
  EXPECT_EQ(offer()->reserved, coresAndG(7, 0));
  for (const char* cpus : {"9-0", "x", "0-99999999999", "1-"}) {
    reserve(fmt::format(R"({{"resources": {{"memory": "5G"}}, "reservedCPUs": "{}"}})", cpus));
    EXPECT_EQ(offer()->reserved, Amount()) << cpus;
  }
}

TEST_F(Capacity, ANewPodDoesNotInheritTheUsageOfItsName) {
  Pod& pod = addPod("web", "LS", coresAndG(10, 10), coresAndG(1, 1));
  EXPECT_EQ(offer()->batch.pods, coresAndG(1, 1));
  pod.meta.createdAt = kNow + 1s;
  EXPECT_EQ(offer()->batch.pods, coresAndG(11, 11));
  report.pods[0].uid = pod.meta.uid;
  EXPECT_EQ(offer()->batch.pods, coresAndG(1, 1));
  report.pods[0].uid = "its predecessor";
  EXPECT_EQ(offer()->batch.pods, coresAndG(11, 11));
}

TEST_F(Capacity, ANewNodeDoesNotInheritTheReportOfItsName) {
  node.meta.createdAt = kNow + 1s;
  EXPECT_THAT(offer().error().message, HasSubstr("earlier Node"));
  report.at = kNow + 2s;
  EXPECT_TRUE(offer());
}

TEST_F(Capacity, DegradesStrictlyAfterItsTime) {
  EXPECT_TRUE(offer(kNow + 15min));
  EXPECT_THAT(offer(kNow + 15min + 1us).error().message, HasSubstr("over 15 minutes ago"));
  strategy.degradeMinutes = std::numeric_limits<int64_t>::max();
  EXPECT_TRUE(offer(kNow + 24h));
}

TEST_F(Capacity, AReportWithoutTotalsIsNoReport) {
  const NodeMetric metric =
      parseNodeMetric(testing::parsed({{"status", {{"updateTime", formatSeconds(kNow)}}}}).root());
  EXPECT_THAT(computeCapacity(node, pods, &metric, strategy, kNow).error().message,
              HasSubstr("not been reported"));
}

TEST_F(Capacity, MaxUsageRequestNeverOffersMoreThanUsage) {
  EXPECT_TRUE(rc::check([this](const std::vector<std::tuple<uint8_t, uint8_t, bool, bool>>& drawn) {
    pods.clear();
    report.pods.clear();
    for (const auto& [request, usage, reported, exclusive] : drawn) {
      addPod(std::to_string(pods.size()), exclusive ? "LSE" : "LS", {request * 10L, request * kG / 100},
             reported ? std::optional(Amount{usage * 10L, usage * kG / 100}) : std::nullopt);
    }
    strategy.cpuPolicy = strategy.memoryPolicy = "usage";
    const Amount byUsage = batch();
    strategy.cpuPolicy = strategy.memoryPolicy = "maxUsageRequest";
    RC_ASSERT(batch().cpu <= byUsage.cpu && batch().memory <= byUsage.memory);
  }));
}

TEST_F(Capacity, AbsurdNumbersNeverWrapAround) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  reclaim(kHuge, 0);
  for (int i = 0; i < 20; ++i) addPod(std::to_string(i), "LS", {kHuge, kHuge}, {});
  EXPECT_EQ(batch(), coresAndG(93, 0));
}

TEST(Threshold, IsStrictAndSeesKeysComeAndGo) {
  const Resources before{{kBatchCpu, 1000}, {kMidCpu, 0}};
  EXPECT_FALSE(differsMuch(before, {{kBatchCpu, 1100}, {kMidCpu, 0}}, 0.1));
  EXPECT_TRUE(differsMuch(before, {{kBatchCpu, 899}, {kMidCpu, 0}}, 0.1));
  EXPECT_TRUE(differsMuch(before, {{kBatchCpu, 1000}, {kMidCpu, 1}}, 0.1));
  EXPECT_TRUE(differsMuch(before, {{kBatchCpu, 1000}}, 0.1));
  EXPECT_TRUE(differsMuch({}, before, 0.1));
}

TEST(Classes, LabelThenPriorityThenQos) {
  Pod pod{.priority = 2'000'000'000, .qos = QosClass::BestEffort};
  EXPECT_EQ(priorityOf(pod), Priority::Batch);
  testing::label(pod.meta, "koordinator.sh/qosClass", "SYSTEM");
  EXPECT_EQ(priorityOf(pod), Priority::Prod);
  for (const auto& [value, priority] : std::map<int32_t, Priority>{{2999, Priority::Prod},
                                                                   {3000, Priority::Free},
                                                                   {5999, Priority::Batch},
                                                                   {6000, Priority::Prod},
                                                                   {7000, Priority::Mid}}) {
    pod.priority = value;
    EXPECT_EQ(priorityOf(pod), priority) << value;
  }
  testing::label(pod.meta, "koordinator.sh/priority-class", "koord-free");
  EXPECT_EQ(priorityOf(pod), Priority::Free);
  testing::label(pod.meta, "koordinator.sh/priority-class", "unknown");
  EXPECT_EQ(priorityOf(pod), Priority::Prod);
}

}  // namespace
}  // namespace ebb::colocation
