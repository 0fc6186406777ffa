// What people write: kubeconfigs, rules files, ConfigMap values, variables, annotations, hooks, selectors and
// times.
#include <algorithm>

#include "base/encode.h"
#include "base/local_time.h"
#include "base/text.h"
#include "base/yaml.h"
#include "controller/cleanup/model/rules.h"
#include "controller/colocation/model/config.h"
#include "controller/colocation/model/slo_sections.h"
#include "controller/otlp/settings.h"
#include "diagnosis/fix/hooks.h"
#include "diagnosis/pod/ignore_list.h"
#include "fuzz/invariants.h"
#include "kube/config.h"
#include "kube/kuberc.h"
#include "kube/proxy.h"
#include "kube/records.h"
#include "unit/support/scratch.h"

namespace ebb::fuzz {
namespace {

constexpr size_t kMaxMessage = 1024;

// Each line has the form NAME=VALUE.
std::function<std::string(const char*)> variablesIn(std::string_view lines) {
  return [lines](std::string_view name) {
    for (const std::string_view line : split(lines, "\n")) {
      if (line.starts_with(fmt::format("{}=", name))) return std::string(line.substr(name.size() + 1));
    }
    return std::string();
  };
}

}  // namespace

Result<> checkOtlpVariables(std::string_view lines) {
  const otlp::Settings settings = otlp::readSettings(variablesIn(lines));
  const std::string url = lowercase(settings.collector.server);
  EBB_HOLDS(url.empty() || url.starts_with("http://") || url.starts_with("https://"));
  EBB_HOLDS(settings.timeout > 0s);
  for (const std::string& header : settings.collector.headers) EBB_HOLDS(printable(header) == header);
  for (const auto& [key, value] : settings.resource) EBB_HOLDS(json::isUtf8(key) && json::isUtf8(value));
  return {};
}

// The proxy is used or not, and an exception for all hosts always wins.
Result<> checkProxyVariables(std::string_view lines) {
  const std::string url = variablesIn(lines)("URL");
  const std::string proxy = kube::proxyFor(url, variablesIn(lines));
  EBB_HOLDS(lines.find(proxy) != std::string_view::npos);
  EBB_HOLDS(kube::proxyFor(url, variablesIn("NO_PROXY=*\n" + std::string(lines))).empty());
  return {};
}

// A selector selects only the records that have pod labels. Its operators and values are kept.
Result<> checkPodSelector(std::string_view text) {
  const auto translated = kube::aboutPodsWith(text);
  if (!translated) return {};
  EBB_HOLDS(translated->starts_with(fmt::format("{},", kPodLabelsCopiedLabel)));
  for (const char sign : std::string_view("=!<>(),"))
    EBB_HOLDS(std::ranges::count(*translated, sign) ==
              std::ranges::count(text, sign) + (sign == ',' ? 1 : 0));
  return {};
}

Result<> checkKubeconfig(std::string_view text) {
  // That would read whichever file the text names.
  if (text.find("provideClusterInfo") != std::string::npos) return {};
  static testing::Scratch scratch;
  const std::string file = scratch.write("config", std::string(text));
  const auto config = kube::loadConfig({.kubeconfig = file});
  if (!config) {
    EBB_HOLDS(config.failedWith(Fault::Invalid) && config.error().message.starts_with(file));
    return {};
  }
  EBB_HOLDS(config->server.find("://") != std::string::npos && !config->ns.empty());
  for (const std::string& header : config->headers) EBB_HOLDS(printable(header) == header);
  // The same content as JSON is the same cluster and user.
  scratch.write("config", json::dump(EBB_TRY(yaml::parse(text)).root().toJson()));
  const kube::Config again = EBB_TRY(kube::loadConfig({.kubeconfig = file}));
  EBB_HOLDS(again.server == config->server && again.ns == config->ns && again.insecure == config->insecure);
  EBB_HOLDS(again.token.data == config->token.data && again.authority.data == config->authority.data);
  return {};
}

// A plugin runs only if the file has no policy, allows all, or lists it.
Result<> checkKuberc(std::string_view text) {
  static testing::Scratch scratch;
  const std::string file = scratch.write("kuberc", std::string(text));
  const Result<> allowed = kube::checkPluginPolicy({.kuberc = file}, "/opt/login");
  if (!allowed) {
    EBB_HOLDS(allowed.failedWith(Fault::Invalid) && allowed.error().message.starts_with(file));
    return {};
  }
  const json::Document document = EBB_TRY(yaml::parse(text));
  const json::View policy = document["credentialPluginPolicy"];
  EBB_HOLDS(!policy || policy.text() == "AllowAll" ||
            document["credentialPluginAllowlist"].serialized().find("login") != std::string::npos);
  return {};
}

// A fix can be found in the hook that it made, so a second run of `ebb fix` changes nothing.
Result<> checkHook(std::string_view script) {
  const diagnosis::PreStop hook{.kind = HookKind::Exec, .command = {"sh", "-c", std::string(script)}};
  const auto slept = diagnosis::withSleep(hook, 7, {});
  EBB_HOLDS(slept && diagnosis::leadingSleepOf(*slept) == 7 && diagnosis::withSleep(*slept, 7, {}) == slept);
  const auto signalling = diagnosis::withSignal(*slept, "SIGQUIT", 30);
  if (!signalling) return {};
  EBB_HOLDS(diagnosis::sendsSignal(*signalling, "SIGQUIT") && diagnosis::leadingSleepOf(*signalling) == 7);
  EBB_HOLDS(!diagnosis::withSignal(*signalling, "SIGQUIT", 30));
  return {};
}

// An entry is ignored only if the text names it, and letter case and spaces do not matter.
Result<> checkIgnoreList(std::string_view text) {
  const auto matchesOf = [](const std::string& annotation) {
    Pod pod;
    pod.annotations = Labels(StringMap{{kIgnoreAnnotation, annotation}});
    const diagnosis::IgnoreList list(pod);
    PodTeardown::Status status;
    list.applyTo(status);
    return list.entryForPort(9090) + list.entryForProcess("epmd") + list.entryForCaller("10.1.2.3");
  };
  const std::string matches = matchesOf(std::string(text));
  EBB_HOLDS(matches.empty() || text.find('=') != std::string_view::npos);
  EBB_HOLDS(text.size() + 2 > kMaxIgnoreBytes || matches == matchesOf(" " + lowercase(text) + ","));
  return {};
}

Result<> checkTypedTime(std::string_view text) {
  const WallTime now(500'000h);
  const auto time = parseTypedTime(text, now);
  if (!time || *time < WallTime()) return {};
  // What a report prints can be typed again.
  const auto again = parseTypedTime(formatLocal(*time), now);
  EBB_HOLDS(formatLocal(*time, "%Y").size() > 4 ||
            (again && *again == std::chrono::floor<std::chrono::seconds>(*time)));
  return {};
}

Result<> checkRules(std::string_view text) {
  const auto rules = cleanup::parseRules(text, "rules");
  if (!rules) {
    EBB_HOLDS(rules.error().message.starts_with("rules: line ") &&
              rules.error().message.size() < kMaxMessage);
    return {};
  }
  EBB_HOLDS(rules->size() <= cleanup::kMaxRules);
  for (const cleanup::Rule& rule : *rules) {
    EBB_HOLDS(!rule.kind.empty() && cleanup::checkHarmless(rule));
    EBB_HOLDS(rule.action == cleanup::Action::Report || !(rule.isFor("", "Pod") || rule.isFor("", "Node")));
    EBB_HOLDS(
        std::ranges::count_if(*rules, [&](const cleanup::Rule& other) { return other.overlaps(rule); }) == 1);
    // These go into a request's path.
    for (const std::string& part : {rule.group, rule.version, rule.ns})
      EBB_HOLDS(kube::urlEncoded(part) == part);
  }
  return {};
}

Result<> checkConfigMapValue(std::string_view text) {
  const kube::Node node{.meta = {.labels = {{"pool", "hot"}}}};
  StringMap data{{colocation::ColocationConfig::kKey, std::string(text)}};
  for (const auto& section : colocation::sloSections()) data[section.key] = text;
  colocation::Config config(/*colocateByDefault=*/true);
  for (const auto& problem : config.load(data))
    EBB_HOLDS(problem.message.starts_with(problem.key) && problem.message.size() < kMaxMessage);
  const colocation::Strategy strategy = config.colocation().strategyFor(node);
  EBB_HOLDS(strategy.cpuReclaimPercent >= 0 && strategy.degradeMinutes >= 1 && strategy.diffThreshold > 0);

  // What has been written needs no second write, even once every value has gone bad.
  const Json slo = config.sloSpec(node, {});
  const Json metric = config.metricSpec(node, {});
  EBB_HOLDS(config.sloSpec(node, slo) == slo);
  for (auto& entry : data) entry.second = "{";
  EBB_HOLDS(config.load(data).size() == data.size());
  EBB_HOLDS(config.sloSpec(node, slo) == slo && config.metricSpec(node, metric) == metric);
  return {};
}

}  // namespace ebb::fuzz
