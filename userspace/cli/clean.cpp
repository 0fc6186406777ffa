// Implements `ebb clean`, which plans and applies the deletion of stale objects.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/stale_report.h"
#include "controller/cleanup/api/apply.h"

namespace ebb::cli {
namespace {

struct CleanOptions : ScanOptions {
  bool apply = false;
  std::string confirm;
  std::string folder;
};

struct Plan {
  cleanup::ScanResult scan;
  std::vector<cleanup::Finding> deletions;
  std::string hash;
};

Result<Plan> makePlan(Session& session, const CleanOptions& options) {
  Plan plan;
  plan.scan = EBB_TRY(scanCluster(session, options, cleanup::Scope::Deletions));
  // The brake needs a complete scan to decide whether too many objects are stale.
  if (!plan.scan.gaps.empty()) return plan.scan.gaps.front();
  std::ranges::copy_if(
      plan.scan.findings, std::back_inserter(plan.deletions),
      [](const cleanup::Finding& finding) { return finding.action == cleanup::Action::Delete; });
  if (plan.deletions.empty()) plan.scan.brake.reset();
  plan.hash = cleanup::planHash(plan.deletions);
  return plan;
}

void showPlan(const Plan& plan, const std::string& format) {
  const std::optional<std::string>& brake = plan.scan.brake;
  if (format != "text") {
    printData({{"hash", plan.hash},
               {"brake", brake ? Json(*brake) : Json()},
               {"objects", toData(plan.scan.findings)}},
              format);
    return;
  }
  Page page = Page::forStandardOutput();
  if (!plan.scan.findings.empty()) {
    renderFindings(page, plan.scan.findings);
    page.line();
  }
  if (brake)
    page.line(
        {{fmt::format("The brake is on: {}. Check that those Nodes are really gone.", *brake), Style::Red}});
  if (plan.deletions.empty()) {
    page.line({"Nothing to delete."});
  } else {
    page.line({fmt::format("To delete {}, add: ", counted(plan.deletions.size(), "object")),
               {"--apply --confirm " + plan.hash, Style::Bold}});
  }
  print(page);
}

Result<> checkConfirmed(const Plan& plan, const std::string& confirm) {
  if (!confirm.empty() && lowercase(trimmed(confirm)) != plan.hash)
    return fail(Fault::Conflict,
                "nothing deleted: \"{}\" is not the hash of the current plan; run `ebb clean` and read the "
                "plan again",
                confirm);
  if (confirm.empty() && plan.scan.brake)
    return fail(
        Fault::Conflict,
        "nothing deleted: the brake is on because {}; read the plan with `ebb clean`, then add --confirm {}",
        *plan.scan.brake, plan.hash);
  return {};
}

std::string defaultFolder(WallTime now) {
  std::string stamp = formatSeconds(now);
  std::erase_if(stamp, [](char c) { return c == ':' || c == '-'; });
  return "ebb-clean-" + stamp;
}

void say(const CleanOptions& options, const std::string& text) {
  if (options.format != "text") return;
  Page page = Page::forStandardOutput();
  page.line({text});
  print(page);
}

std::string outcomeOf(const cleanup::Finding& finding) {
  if (finding.action == cleanup::Action::Report)
    return fmt::format("left {}: {}", finding.title(), finding.advice);
  if (finding.meta.finalizers.empty()) return "deleted " + finding.title();
  return fmt::format("deleted {}, which stays until the finalizer {} is removed", finding.title(),
                     join(finding.meta.finalizers, " and "));
}

// Stops at the first error, but still prints what it did before the error.
Result<> applyPlan(const kube::Client& client, const Plan& plan, const CleanOptions& options) {
  const Clock& clock = client.clock();
  const std::string folder = options.folder.empty() ? defaultFolder(clock.wall()) : options.folder;
  kube::RateLimiter limit(cleanup::kDeletesPerSecond, cleanup::kDeletesPerSecond);
  std::vector<cleanup::Finding> deleted;
  std::vector<cleanup::Finding> left;
  Result<> result;
  for (cleanup::Finding finding : plan.scan.findings) {
    if (finding.action == cleanup::Action::Delete) {
      // Without its output, nobody would know what the command has deleted.
      EBB_TRY(outputStatus());
      if (!clock.sleep(limit.take(clock.now()), client.stopToken())) break;
      const auto spared = cleanup::saveAndRemove(client, finding, folder);
      if (!spared) {
        result = spared.error().within("stopped at " + finding.title());
        break;
      }
      if (const std::optional<std::string>& reason = *spared) cleanup::holdBack(finding, *reason);
    }
    say(options, outcomeOf(finding));
    (finding.action == cleanup::Action::Delete ? deleted : left).push_back(std::move(finding));
  }
  say(options, deleted.empty() ? "Nothing deleted."
                               : fmt::format("Deleted {}. To restore, run: kubectl apply -f {}",
                                             counted(deleted.size(), "object"), folder));
  if (options.format != "text")
    printData({{"deleted", toData(deleted)}, {"left", toData(left)}, {"savedIn", folder}}, options.format);
  return result;
}

Result<int> clean(Session& session, const CleanOptions& options) {
  if (!options.confirm.empty() && !options.apply) return fail(Fault::Invalid, "--confirm needs --apply");
  const Plan plan = EBB_TRY(makePlan(session, options));
  if (options.apply) {
    EBB_TRY(checkConfirmed(plan, options.confirm));
    EBB_TRY(applyPlan(EBB_TRY(session.client()), plan, options));
  } else {
    showPlan(plan, options.format);
  }
  return 0;
}

}  // namespace

Command cleanCommand(Flags& program) {
  const auto options = std::make_shared<CleanOptions>();
  Flags flags = program.command("clean", "Show a plan to delete stale objects; with --apply, delete them");
  flags.option("--apply", options->apply, "Save each object's manifest, then delete it");
  flags.option("--confirm", options->confirm, "The hash of the plan you read; required if the brake is on");
  flags.option("--backup-dir", options->folder, "Where manifests are saved; by default ./ebb-clean-TIME");
  options->declare(flags);
  return {flags, [options](Session& session) { return clean(session, *options); }};
}

}  // namespace ebb::cli
