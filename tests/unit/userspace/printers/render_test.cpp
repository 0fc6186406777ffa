#include "printers/render.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "kube/records.h"
#include "unit/support/scene.h"

namespace ebb::printers {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Anyone who can write a record controls all of its text.
PodReport hostile() {
  const std::string text = "\"><script>\x1b[2J\nforged";
  PodReport report{testing::deafScene().record()};
  report.record.spec = {.pod = {text, text}, .node = {text}};
  report.record.status.causes = {
      {.container = text, .detail = text, .fix = text, .stack = {{text}}, .pods = {{text}}}};
  report.record.status.containers = {{.name = text, .process = text, .signalMs = 1}};
  return report;
}

TEST(Render, NamesStayTextInATerminal) {
  Page page(false, 0);
  render(hostile(), page);
  EXPECT_THAT(page.text(), HasSubstr("\\x1b[2J\\x0aforged"));
  EXPECT_THAT(page.text(), Not(HasSubstr("\x1b")));
  EXPECT_THAT(page.text(), Not(HasSubstr("\nforged")));
}

TEST(Render, NamesStayTextInAPage) {
  const PodTeardown pod = hostile().record;
  NodeReport node{{.spec = {pod.spec.node}}};
  node.record.status.causes = pod.status.causes;
  node.record.status.pods = {{pod.spec.pod, 0, 1}};
  for (const std::string& html : {toHtml(hostile()), toHtml(node)}) {
    EXPECT_THAT(html, HasSubstr("&#34;&#62;&#60;script"));
    EXPECT_THAT(html, Not(HasSubstr("<script")));
  }
}

TEST(Render, SaysWhatKeepsAForcedDeleteFromBeingSafe) {
  const auto answer = [](std::optional<bool> mayStart, std::optional<std::vector<std::string>> volumes) {
    PodReport report{testing::deafScene().record()};
    PodTeardown::Status& status = report.record.status;
    status.state = State::InProgress;
    status.phases.pop_back();
    status.mayStart = mayStart;
    status.mountedVolumes = std::move(volumes);
    Page page(false, 0);
    render(report, page);
    return page.text();
  };
  const std::vector<std::string> none;
  EXPECT_THAT(answer(true, none), HasSubstr("may still start a container, so a forced delete is not safe"));
  EXPECT_THAT(answer(false, {{"data"}}), HasSubstr("data is still mounted, so a forced delete is not safe"));
  EXPECT_THAT(answer(false, std::nullopt), HasSubstr("so a forced delete is not safe"));
  // A stored record may have neither field.
  EXPECT_THAT(answer(std::nullopt, std::nullopt), HasSubstr("so a forced delete is not safe"));
  EXPECT_THAT(answer(false, none), HasSubstr("so a forced delete is safe"));
}

TEST(Render, AStopIsHealthyOnlyIfAllOfItWasWatched) {
  testing::Scene scene = testing::healthyScene();
  const PodReport unwatched{scene.record()};
  EXPECT_EQ(verdictOn(unwatched.record.status), "no problem seen (not watched: Connections)");
  Page page(false, 0);
  render(unwatched, page);
  for (const std::string& text : {page.text(), toHtml(unwatched)}) {
    EXPECT_THAT(text, HasSubstr("Connections. The agent did not count"));
    EXPECT_THAT(text, Not(HasSubstr("healthy")));
  }
  scene.counted(20);
  EXPECT_EQ(verdictOn(scene.record().status), "healthy");
}

TEST(Render, ARecordWithoutTheListOfWhatWasNotWatchedIsJudgedByItsOtherFields) {
  const auto verdictWith = [](const std::string& fields) {
    const std::string stored =
        R"({"spec": {"node": {"name": "a"}}, "status": {"state": "Complete", )" + fields + "}}";
    return verdictOn(kube::kPodTeardowns.parse(json::Document::of(stored)->root()).status);
  };
  EXPECT_EQ(verdictWith(R"("evidence": "Kernel")"), "healthy");
  EXPECT_EQ(verdictWith(R"("evidence": "Partial")"), "no problem seen (not watched: Processes)");
  EXPECT_EQ(verdictWith(R"("evidence": "Kernel", "traffic": {"notWatched": "Why."})"),
            "no problem seen (not watched: Connections)");
  EXPECT_EQ(verdictWith(R"("evidence": "Kernel", "harms": [{"code": "RequestsCut"}])"), "RequestsCut");
  EXPECT_EQ(verdictWith(R"("evidence": "Kernel", "harms": [{"code": "RequestsCut", "severity": "Info"}])"),
            "as expected");
}

// A later release may add phases, outcomes and codes.
TEST(Render, NamesOfALaterReleaseStayText) {
  const std::string stored = R"({"status": {"state": "Complete", "outcome": "Replaced", "durationMs": 9,
      "phases": [{"name": "Detach\"><script>", "durationMs": 9}], "causes": [{"code": "<script>Pending"}]}})";
  const NodeReport report{kube::kNodeTeardowns.parse(json::Document::of(stored)->root())};
  Page page(false, 0);
  render(report, page);
  for (const char* name : {"Replaced", "Detach", "<script>Pending"}) {
    EXPECT_THAT(page.text(), HasSubstr(name));
    EXPECT_THAT(json::dump(kube::toObject(report.record)), HasSubstr(name));
  }
  EXPECT_NE(report.record.status.outcome, Outcome::Emptied);
  EXPECT_FALSE(report.record.status.hasCause(Code::Unexplained));
  EXPECT_THAT(toHtml(report), HasSubstr("Detach&#34;"));
  EXPECT_THAT(toHtml(report), Not(HasSubstr("<script")));
}

TEST(Render, ASharedCauseIsOneLine) {
  const Cause cause{
      .code = Code::SlowNetwork, .costMs = 5000, .culprit = "calico", .pods = std::vector<std::string>(14)};
  EXPECT_EQ(summary(cause, /*open=*/false),
            "SlowNetwork: 14 pods wait on CNI plugin calico (cost 5.0s, inferred)");
}

TEST(Render, OnATerminalNoLineOfProseIsWiderThanIt) {
  Page page(false, 60);
  render(PodReport{testing::deafScene().record()}, page);
  for (const std::string_view line : split(page.text(), "\n")) EXPECT_LE(line.size(), 60) << line;
}

}  // namespace
}  // namespace ebb::printers
