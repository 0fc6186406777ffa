// Implements `ebb completion`, which prints a shell's script, and `ebb __complete`, which those scripts call.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/completion_scripts.h"

namespace ebb::cli {
namespace {

std::vector<std::string> objectsFor(const std::string& typed, const std::vector<std::string>& before) {
  const size_t slash = typed.find('/');
  if (slash == std::string::npos)
    return {"cronjob/", "deploy/", "ds/", "job/", "node/", "ns/", "pod/", "sts/"};
  const auto valueAfter = [&](std::string_view flag) {
    const auto found = std::ranges::find(before, flag);
    return before.end() - found > 1 ? *(found + 1) : "";
  };
  const auto subject = parseSubject({typed.substr(0, slash), "name"});
  const auto config =
      kube::loadConfig({.kubeconfig = valueAfter("--kubeconfig"), .context = valueAfter("--context")});
  if (!subject || !config) return {};
  const std::string ns = std::max(valueAfter("-n"), valueAfter("--namespace"));
  const kube::Query query{.resource = subject->resource,
                          .ns = subject->isNamespaced() ? (ns.empty() ? config->ns : ns) : "",
                          .metadataOnly = true};
  std::vector<std::string> objects;
  const auto add = [&](json::View object) {
    objects.push_back(typed.substr(0, slash + 1) + object["metadata"]["name"].string());
  };
  std::ignore = kube::Client::connect(*config, "ebb")
                    .withTimeoutNoRetry(2s)
                    .list(
                        query, add, [] {}, "0");
  return objects;
}

}  // namespace

void printCompletions(const Flags& program, std::vector<std::string> words) {
  const std::string typed = words.back();
  words.pop_back();
  for (const std::string& candidate :
       program.completions(words, typed, [&] { return objectsFor(typed, words); })) {
    if (candidate.starts_with(typed)) print(printable(candidate) + "\n");
  }
}

Command completionCommand(Flags& program) {
  auto shell = std::make_shared<std::string>("bash");
  Flags flags = program.command("completion", "Print the completion script for a shell");
  flags.choice("shell", *shell, {"bash", "zsh", "fish"}, "The shell");
  return {flags, [shell](Session& /*session*/) -> Result<int> {
            print(kCompletionScripts.at(*shell));
            return 0;
          }};
}

}  // namespace ebb::cli
