#include "unit/controller/quota/fixtures.h"

namespace ebb::quota {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Json createdAt(const std::string& ns, const std::string& time) {
  return {{"metadata", {{"namespace", ns}, {"creationTimestamp", time}}}};
}

auto complaintAbout(const std::string& key, const std::string& words) {
  return ::testing::AllOf(Field(&QuotaProblem::key, key), Field(&QuotaProblem::message, HasSubstr(words)));
}

TEST(QuotaSpec, DefaultToALendingLeafUnderTheRootWeighedByItsMax) {
  EXPECT_EQ(
      makeQuota("a", 1, 4)->spec,
      (QuotaSpec{.parent = kRootQuota, .min = cores(1), .max = cores(4), .weight = cores(4), .lends = true}));
}

TEST(QuotaSpec, AnnotationsMayBeSpacedAsPeopleTypeThem) {
  EXPECT_THAT(
      makeQuota("a", 1, 4, annotated("namespaces", "[\r\n  \"x\",\r\n  \"y\"\r\n]\r\n"))->spec.namespaces,
      ElementsAre("x", "y"));
  EXPECT_EQ(makeQuota("a", 1, 4, annotated("shared-weight", " {\"cpu\": 2}\n"))->spec.weight, cores(2));
}

TEST(QuotaSpec, AnAllZeroWeightIsTheMax) {
  const QuotaSpec spec = makeQuota("a", 1, 4, annotated("shared-weight", R"({"cpu":"0"})"))->spec;
  EXPECT_EQ(spec.weight, cores(4));
  EXPECT_THAT(spec.warnings, IsEmpty());
}

TEST(QuotaSpec, WhatCannotBeReadIsNamedAndLeavesTheDefault) {
  const QuotaSpec plain = makeQuota("a", 1, 4)->spec;
  for (const auto& [mistake, words] : std::vector<std::pair<Json, std::string>>{
           {annotated("shared-weight", "cpu: 2"), "shared-weight"},
           {annotated("shared-weight", R"({"cpu":"two"})"), "shared-weight"},
           {annotated("shared-weight", R"({"cpu":"-2"})"), "shared-weight"},
           {annotated("namespaces", "x,y"), "namespaces"},
           {annotated("namespaces", "[1]"), "namespaces"},
           {labelled("allow-lent-resource", "False"), "allow-lent-resource"},
           {labelled("is-parent", "yes"), "is-parent"},
           {{{"spec", {{"min", {{"memory", "1Gi"}}}}}}, "memory is in spec.min but not"}}) {
    QuotaSpec spec = makeQuota("a", 1, 4, mistake)->spec;
    EXPECT_THAT(std::exchange(spec.warnings, {}), ElementsAre(HasSubstr(words)));
    EXPECT_EQ(spec, plain) << mistake;
  }
}

TEST(QuotaSpec, MinStaysBetweenZeroAndMax) {
  EXPECT_EQ(makeQuota("a", 9, 4)->spec.min, cores(4));
  EXPECT_THAT(makeQuota("a", 9, 4)->spec.warnings, ElementsAre(HasSubstr("above spec.max")));
  EXPECT_EQ(makeQuota("a", -1, -4)->spec.max.at("cpu"), 0);
  EXPECT_THAT(makeQuota("a", -1, 4)->spec.warnings, ElementsAre(HasSubstr("negative")));
}

TEST(Patches, AReportReadsBackAsWrittenAndDropsWhatIsNoLongerLimited) {
  Json object = quotaObject("a", 1, 4, {{"status", {{"used", {{"cpu", "3"}, {"memory", "1Gi"}}}}}});
  const Report report{.runtime = {{"cpu", 1500}}, .request = cores(2), .release = "grace"};
  const Json patch = reportPatch(*quotaFrom(object), report);
  object.merge_patch(patch);
  EXPECT_EQ(patch["metadata"]["resourceVersion"], "1");
  EXPECT_EQ(object["status"]["used"], Json({{"cpu", "0"}}));
  EXPECT_EQ(object["metadata"]["annotations"][kPrefix + "runtime"], R"({"cpu":"1500m"})");
  EXPECT_EQ(quotaFrom(object)->report, report);
}

TEST(Tree, APodGoesByLabelThenNamesakeThenListThenDefault) {
  const Tree tree({makeQuota("shop", 1, 4),
                   makeQuota("lister", 1, 4, annotated("namespaces", R"(["shop","x"])")),
                   makeQuota("away", 1, 4, {{"metadata", {{"namespace", "elsewhere"}}}})});
  EXPECT_EQ(tree.quotaOf({"shop", "away"}).name, "away");
  EXPECT_EQ(tree.quotaOf({"shop", "missing"}).name, kDefaultQuota);
  EXPECT_EQ(tree.quotaOf({"shop", ""}).name, "shop");
  EXPECT_EQ(tree.quotaOf({"x", ""}).name, "lister");
  EXPECT_EQ(tree.quotaOf({"away", ""}).name, kDefaultQuota);
  EXPECT_THAT(tree.problems(), IsEmpty());
}

TEST(Tree, TheOlderKeepsAName) {
  const Tree tree({makeQuota("q", 1, 99, createdAt("a", "2026-02-01T00:00:00Z")),
                   makeQuota("q", 1, 4, createdAt("b", "2026-01-01T00:00:00Z"))});
  EXPECT_EQ(tree.at("q").spec.max, cores(4));
  EXPECT_THAT(tree.problems(), ElementsAre(complaintAbout("a/q", "b/q is older")));
}

TEST(Tree, ANamespaceIsBoundOnce) {
  const Json binding = annotated("namespaces", R"(["x"])");
  const Tree tree({makeQuota("b", 1, 4, binding), makeQuota("a", 1, 4, binding)});
  EXPECT_EQ(tree.quotaOf({"x", ""}).name, "a");
  EXPECT_THAT(tree.problems(), ElementsAre(complaintAbout("b/b", "namespace x")));
}

TEST(Tree, WhatDoesNotHangFromTheRootIsAtFault) {
  const auto parentUnder = [](const std::string& name, const std::string& parent) {
    Json labels = labelled("parent", parent);
    labels.merge_patch(labelled("is-parent", "true"));
    return makeQuota(name, 1, 4, labels);
  };
  const Tree tree({parentUnder("a", "b"), parentUnder("b", "a"), parentUnder("self", "self"),
                   parentUnder("orphan", "missing"), makeQuota("leaf", 1, 4), parentUnder("twig", "leaf")});
  EXPECT_THAT(tree.topDown(), ElementsAre(kRootQuota, "leaf"));
  EXPECT_THAT(tree.problems(),
              ElementsAre(complaintAbout("a/a", "does not lead to the root"), complaintAbout("b/b", "root"),
                          complaintAbout("orphan/orphan", "missing does not exist"),
                          complaintAbout("self/self", "root"), complaintAbout("twig/twig", "is-parent")));
}

TEST(Tree, AResourceThatTheParentLacksIsNamed) {
  Json child = labelled("parent", "top");
  child["spec"]["max"]["memory"] = "1Gi";
  const Tree tree({makeQuota("top", 1, 4, labelled("is-parent", "true")), makeQuota("a", 1, 4, child)});
  EXPECT_THAT(tree.problems(), ElementsAre(complaintAbout("a/a", "no memory")));
}

}  // namespace
}  // namespace ebb::quota
