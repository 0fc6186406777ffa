#include "diagnosis/findings/wording.h"

#include <gmock/gmock.h>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/grouping.h"
#include "diagnosis/findings/harms.h"
#include "diagnosis/findings/reasons.h"
#include "diagnosis/findings/remedies.h"

namespace ebb::diagnosis {
namespace {

Facts everyFact() {
  Facts facts{std::nullopt,
              Component::Shim,
              Process{1, "a"},
              Process{2, "b"},
              Process{3, "c"},
              4,
              "SIGTERM",
              5,
              std::vector<uint32_t>{80},
              6,
              7,
              8,
              9,
              10};
  facts.killed = true;
  for (const std::string_view name :
       split("address budgets called caller container containers culprit deadline deletion drainer driver "
             "entry error "
             "holder idleMs kind markKind mountPoint path plugin pod previous runtimeClass type unready "
             "server setting stopSignal until value volume listener node probe service workload",
             " "))
    facts.names[std::string(name)] = "x";
  return facts;
}

template <class Finding>
Finding worded(Finding finding) {
  putIntoWords(finding);
  return finding;
}

// A clause with a misspelt name would be left out in silence, so this looks at the tables themselves.
TEST(Wording, EveryNameInEveryTableIsAFact) {
  std::set<std::string, std::less<>> known{"s",     "were", "others", "cores",    "itsMount",
                                           "grace", "port", "size",   "limitSize"};
  const Facts facts = everyFact();
  for (const auto& [name, value] : facts.names) known.insert(name);
  Facts::fields(facts, [&](const char* name, const auto& /*member*/) { known.insert(name); });
  const auto check = [&](std::string_view sentence) {
    EXPECT_EQ(std::ranges::count(sentence, '['), std::ranges::count(sentence, ']')) << sentence;
    for (size_t open = 0; (open = sentence.find('{', open)) != std::string_view::npos; ++open) {
      const std::string_view name = sentence.substr(open + 1, sentence.find('}', open) - open - 1);
      EXPECT_TRUE(known.contains(name) || name.find('/') != std::string_view::npos) << sentence;
    }
  };
  for (const auto& row : kCauses) check(row.detail);
  for (const auto& row : kWaits) check(row.detail);
  for (const auto& row : kHarms) check(row.detail);
  for (const auto& row : kReasons) check(row.detail);
  for (const auto& row : kRemedies) check(row.fix);
}

TEST(Wording, EveryReasonAndRemedyMakesASentence) {
  const auto isSentence = ::testing::MatchesRegex("[^{}]+\\.");
  Facts facts = everyFact();
  for (const auto& row : kReasons) {
    facts.reason = row.key;
    EXPECT_THAT(sentenceOf(facts), isSentence) << nameOf(row.key);
  }
  for (const auto& row : kRemedies)
    EXPECT_THAT(worded(Harm{.facts = facts, .remedy = Remedy{row.key}}).fix, isSentence) << nameOf(row.key);
}

TEST(Wording, AClauseNeedsAllItsFactsAndTheTenseFollowsTheFault) {
  Facts facts{.names = {{"path", "volumes/[a|b]{path}"}}, .current = true};
  EXPECT_EQ(worded(causeOf(Code::VolumeStuck, Basis::Observed, facts, "data")).detail,
            "The processes have exited, but volume data is still mounted at volumes/[a|b]{path}.");
  facts = {.process = Process{7, "rsync"}, .names = {{"path", "v"}}};
  EXPECT_EQ(worded(causeOf(Code::VolumeStuck, Basis::Observed, facts, "data")).detail,
            "The processes have exited, but volume data stayed mounted at v, held by rsync (pid 7).");
}

TEST(Wording, AFindingOfAnotherReleaseKeepsItsTexts) {
  const Cause earlier{.code = Code::Frozen, .detail = "Stored.", .fix = "Stored too."};
  Cause later = earlier;
  later.facts.reason = Extensible<Reason>(std::string("NewReason"));
  later.remedy = Remedy{Extensible<RemedyKind>(std::string("NewRemedy"))};
  for (const Cause& cause : {earlier, later}) {
    EXPECT_EQ(worded(cause).detail, "Stored.");
    EXPECT_EQ(worded(cause).fix, "Stored too.");
  }
}

PodTeardown harmedPod(const std::string& name, Harm harm, const std::string& container = "app") {
  PodTeardown record{.spec = {.pod = {"shop", name}}};
  record.status.harms.emplace_back(std::move(harm)).container = container;
  return record;
}

std::vector<Harm> harmsOfWorkload(const std::vector<PodTeardown>& records) {
  std::vector<Harm> groups;
  for (const PodTeardown& record : records) joinGroups(groups, harmGroupsOf(record));
  return groups;
}

TEST(Grouping, HarmsAreOneGroupOnlyIfTheyShareARemedy) {
  const Harm orphaned = harmOf(HarmCode::ChildrenKilled, Basis::Observed, {.count = 2});
  const PodTeardown a = harmedPod("a", orphaned);
  const PodTeardown b = harmedPod("b", orphaned, "web");
  const PodTeardown c =
      harmedPod("c", harmOf(HarmCode::ChildrenKilled, Basis::Observed, {Reason::WorkerTimeout}));
  EXPECT_EQ(harmsOfWorkload({a, b, c}).size(), 3);
  const auto ofNode = groupHarmsOfNode({&a, &b, &c});
  ASSERT_EQ(ofNode.size(), 2);
  EXPECT_EQ(ofNode[0].count, 4);
  EXPECT_EQ(ofNode[0].pods, (std::vector<std::string>{"shop/a", "shop/b"}));
  EXPECT_EQ(ofNode[1].remedy.value().kind, RemedyKind::RaiseWorkerTimeout);
}

TEST(Grouping, StoredHarmsWithoutARemedyGetTheFixOfThePodThatNeededMost) {
  const auto stored = [](const std::string& name, int64_t seconds) {
    PodTeardown record = harmedPod(name, {.code = HarmCode::ConnectionsRefused, .fix = name});
    record.status.traffic = TrafficSummary{.sleepSeconds = seconds};
    return record;
  };
  const PodTeardown other = harmedPod("d", {.code = HarmCode::RequestsCut, .fix = "d"});
  const auto groups = harmsOfWorkload({stored("a", 3), stored("b", 12), stored("c", 9), other});
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0].fix, "b");
  EXPECT_EQ(groups[1].fix, "d");
}

}  // namespace
}  // namespace ebb::diagnosis
