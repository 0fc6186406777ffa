#include "cli/subject.h"

#include <gmock/gmock.h>

#include "kube/records.h"

namespace ebb::cli {
namespace {

TEST(Subject, TakesEachOfKubectlsSpellings) {
  for (const char* kind : {"deploy", "deployment", "Deployments", "deploy.apps", "deployments.v1.apps"})
    EXPECT_EQ(parseSubject({kind, "web"})->text(), "deployment/web") << kind;
  for (const char* kind :
       {"sts", "StatefulSet", "statefulsets.apps", "ds", "daemonsets", "job", "jobs.batch"})
    EXPECT_EQ(parseSubject({std::string(kind) + "/a.b"})->kind, Subject::Kind::Workload) << kind;
  for (const char* typed : {"deploy.batch/web", "service/web", "web", "deploy/", "shop/deploy/web"})
    EXPECT_FALSE(parseSubject({typed})) << typed;
}

TEST(Subject, ASelectorKeepsEverythingButItsKeys) {
  EXPECT_EQ(kube::aboutPodsWith("app=web, !example.com/canary,tier notin (a,b),n!=1,x").value(),
            fmt::format("{},{}=web, !{},{} notin (a,b),{}!=1,{}", kPodLabelsCopiedLabel,
                        recordLabelFor("app"), recordLabelFor("example.com/canary"), recordLabelFor("tier"),
                        recordLabelFor("n"), recordLabelFor("x")));
  for (const char* typed : {"=web", "a=b,", ",", "!", " ", "(a)"})
    EXPECT_FALSE(kube::aboutPodsWith(typed)) << typed;
}

TEST(Subject, OnlyANameThatResemblesItIsSuggested) {
  const std::vector<std::string> names{"billing", "web-5d8f7c9b64-x7k2p", "webs", "checkout"};
  EXPECT_THAT(similarNames("web", names), ::testing::ElementsAre("webs", "web-5d8f7c9b64-x7k2p"));
  EXPECT_THAT(similarNames("chekout", names), ::testing::ElementsAre("checkout"));
  EXPECT_THAT(similarNames("database", names), ::testing::IsEmpty());
}

}  // namespace
}  // namespace ebb::cli
