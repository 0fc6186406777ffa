#include <rapidcheck.h>

#include "unit/controller/cleanup/fixtures.h"

namespace ebb::cleanup {
namespace {

std::string refusalOf(std::string_view text) {
  const auto rules = parseRules(text, "rules.yaml");
  return rules ? "accepted" : rules.error().message;
}

TEST(Rules, BuiltInOnesDeleteBookkeepingAndNothingElse) {
  std::vector<std::string> deleted;
  for (const Rule& rule : withBuiltIn({})) {
    if (rule.action == Action::Delete) deleted.push_back(keyOf(rule.ns, rule.kind));
  }
  EXPECT_THAT(deleted, ::testing::ElementsAre("kube-node-lease/Lease", "CSINode", "NodeMetric", "NodeSLO",
                                              "NodeResourceTopology", "NodeFeature"));
}

TEST(Rules, OnlyReportUnlessToldOtherwise) {
  EXPECT_EQ(ruleFrom("- {group: a.io, kind: W, node: name}").action, Action::Report);
}

TEST(Rules, ReplaceABuiltInOneByAnyPlural) {
  for (const char* text : {"- {group: topology.node.k8s.io, kind: noderesourcetopologies, node: name}",
                           "- {group: storage.k8s.io, kind: csinodes, node: name}"})
    EXPECT_EQ(withBuiltIn({ruleFrom(text)}).size(), withBuiltIn({}).size()) << text;
}

TEST(Rules, ReadTheSameHoweverTheyAreTyped) {
  for (const char* text : {
           "version: 1\nrules:\n- group: a.io\n  kind: Widget\n  node:\n    field: spec.node\n  action: "
           "Delete",
           "\xef\xbb\xbf# ours\r\n\r\n- Group: A.io\r\n  Kind: Widget \r\n  NODE: {Field: .spec.node}\r\n"
           "  action: delete # really\r\n",
           R"({"rules": [{"apiVersion": "a.io/v1", "kind": "Widget", "node": {"field": "{.spec.node}"},
                          "action": "DELETE"}]})",
           "- {<<: {group: a.io, kind: Gadget, action: Delete}, kind: Widget, node: {field: spec.node}}",
           "---\n# nothing yet\n---\n- {group: a.io, kind: Widget, node: {field: spec.node}, action: "
           "Delete}\n---\n",
       }) {
    const auto rules = parseRules(text, "rules.yaml");
    ASSERT_TRUE(rules) << rules.error().message;
    ASSERT_EQ(rules->size(), 1) << text;
    const Rule& rule = rules->front();
    EXPECT_EQ(join({rule.group, rule.kind, rule.describeSource()}, " "), "a.io Widget its field spec.node");
    EXPECT_EQ(rule.action, Action::Delete);
  }
}

TEST(Rules, OnWhatOnlyAPersonMayDeleteMayOnlyReport) {
  for (const char* kind :
       {"group: core, kind: Pod", "apiVersion: v1, kind: pods", "group: '', kind: NODE",
        "group: core, kind: Namespace", "group: core, kind: PersistentVolume",
        "group: core, kind: persistentvolumeclaims", "apiVersion: storage.k8s.io/v1, kind: VolumeAttachment",
        "group: apps, kind: StatefulSet", "group: karpenter.sh, kind: NodeClaim"}) {
    EXPECT_THAT(refusalOf(fmt::format("- {{{}, node: name, action: Delete}}", kind)),
                HasSubstr("may only report"));
    EXPECT_EQ(refusalOf(fmt::format("- {{{}, node: name}}", kind)), "accepted");
  }
}

TEST(Rules, AWrongOneIsRefusedWithItsLineAndTheReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  node: name\n  namespase: x", "line 4: unknown key \"namespase\""},
      {"  node: name\n  namespace:", "line 4: \"namespace\" needs one value"},
      {"  node: name\n  namespace: a,b", "line 4: \"a,b\" is not a valid namespace"},
      {"  node: name\n  action: Remove", "line 4: action must be Delete or Report"},
      {"  node: name\n  kind: Other", "line 4: \"kind\" is given twice"},
      {"  node: name\n  apiVersion: a.io/v1", "line 4: give group or apiVersion"},
      {"  node: spec.nodeName", "line 3: node must be"},
      {"  node: affinity", "line 3: node must be"},
      {"  node: {label: a, field: b}", "line 3: node must be"},
      {"  node: {label: ''}", "line 3: node must be"},
      {"  node: {label: a=b}", "line 3: \"a=b\" is not a valid label"},
      {"  node: {field: 'spec.nodes[0]'}", "line 3: \"spec.nodes[0]\" is not a valid field"},
      {"  node: {label: kubernetes.io/hostname}\n  action: Delete",
       "line 4: a rule by kubernetes.io/hostname"},
      {"  action: Delete", "line 1: the rule has no key node"},
      {"  node: name\n- {group: a.io, kind: widgets, node: name}", "line 4: widgets has a rule already"},
      {"  node: name\n- {kind: Gadget, node: name}", "line 4: the rule has no group"},
      {"  node: name\n- {group: a.io/v1, kind: G, node: name}", "line 4: \"a.io/v1\" has a version"},
      {"  node: name\n- {apiVersion: a.io, kind: G, node: name}", "line 4: \"a.io\" has no version"},
      {"  node: name\n- {group: a.io., kind: G, node: name}", "line 4: \"a.io.\" is not a valid group"},
      {"  node: name: x", "line 3: this is not YAML"},
  };
  for (const auto& [rest, reason] : cases)
    EXPECT_THAT(refusalOf("- group: a.io\n  kind: Widget\n" + rest), HasSubstr("rules.yaml: " + reason));
  EXPECT_THAT(refusalOf("[]\n,"), HasSubstr("line 2: a comma"));
  EXPECT_THAT(refusalOf("version: 2\nrules: []"), HasSubstr("line 1: this release reads version 1"));
}

TEST(Rules, AnEmptyOrEndlessFileIsRefused) {
  EXPECT_THAT(loadRules("/dev/null").error().message, HasSubstr("the file has no rules"));
  for (const char* cutShort : {"# ours\n", "version: 1\n", "version: 1\nrules:\n"})
    EXPECT_THAT(refusalOf(cutShort), HasSubstr("the file has no rules"));
  EXPECT_TRUE(parseRules("rules: []", "rules.yaml"));
  EXPECT_THAT(loadRules("/dev/zero").error().message, HasSubstr("over the limit"));
}

TEST(Rules, AreLimitedInNumber) {
  std::string text;
  for (size_t i = 0; i <= kMaxRules; ++i)
    text += fmt::format("- {{group: a.io, kind: K{}, node: name}}\n", i);
  EXPECT_THAT(refusalOf(text), HasSubstr("line 101: the file is over the limit"));
}

TEST(Rules, AUsersReplacesABuiltInOneOnlyWhereTheyOverlap) {
  const size_t builtInCount = withBuiltIn({}).size();
  const auto lease = [](const char* ns) {
    return ruleFrom(
        fmt::format("- {{group: coordination.k8s.io, kind: leases, namespace: {}, node: name}}", ns));
  };
  EXPECT_EQ(withBuiltIn({lease("kube-node-lease")}).size(), builtInCount);
  EXPECT_EQ(withBuiltIn({lease("longhorn-system")}).size(), builtInCount + 1);
}

TEST(Rules, AnyTextIsReadOrRefusedWithALine) {
  EXPECT_TRUE(rc::check([] {
    const auto pieces = *rc::gen::container<std::vector<std::string>>(
        rc::gen::element<std::string>("- ", "\n", "  ", "{", "}", "[", "]", ",", ": ", "? ", "rules", "kind",
                                      "node", "name", "&a ", "*a", "---", "'"));
    RC_ASSERT(refusalOf(join(pieces, "")) == "accepted" ||
              refusalOf(join(pieces, "")).starts_with("rules.yaml: line "));
  }));
}

}  // namespace
}  // namespace ebb::cleanup
