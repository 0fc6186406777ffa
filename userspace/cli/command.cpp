#include "cli/command.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/yaml.h"

namespace ebb::cli {

Result<Subject> parseSubject(const std::vector<std::string>& words) {
  using enum Subject::Kind;
  static constexpr auto kSpellings = std::to_array<std::pair<Subject::Kind, std::string_view>>({
      {Pod, "pod pods po"},
      {Node, "node nodes no"},
      {Namespace, "namespace namespaces ns"},
  });
  const std::string text = join(words, "/");
  const auto parts = split(text, "/");
  if (parts.size() != 2)
    return fail(Fault::Invalid, "name one pod or node, as pod/NAME or node/NAME{}",
                parts.size() > 2 ? "; use -n for the namespace" : "");
  for (const auto& [kind, spellings] : kSpellings) {
    if (std::ranges::count(split(spellings, " "), lowercase(parts[0])) > 0)
      return Subject{kind, std::string(parts[1])};
  }
  return fail(Fault::Invalid, "\"{}\" is not a kind that ebb knows; write pod/NAME, node/NAME or ns/NAME",
              parts[0]);
}

void Session::declareFlags(Flags& program) {
  program.option("--kubeconfig", sources_.kubeconfig, "The kubeconfig file");
  program.option("--context", sources_.context, "The kubeconfig context");
  program.option("-n,--namespace", ns_, "The pod's namespace; by default the context's");
  program.option("--request-timeout", timeout_, "How long to wait for each response from the API server");
}

Result<kube::Client> Session::client() {
  if (!client_) {
    kube::Config config = EBB_TRY(kube::loadConfig(sources_));
    contextNamespace_ = config.ns;
    client_ = kube::Client::connect(std::move(config), "ebb");
    if (timeout_ > Duration::zero()) client_ = client_->withTimeoutNoRetry(timeout_);
  }
  return *client_;
}

Result<std::string> Session::ns() {
  EBB_TRY(client());
  return ns_.empty() ? contextNamespace_ : ns_;
}

Result<Subject> Session::subject(const std::vector<std::string>& words) {
  Subject subject = EBB_TRY(parseSubject(words));
  if (subject.kind == Subject::Kind::Pod) subject.ns = EBB_TRY(ns());
  return subject;
}

void declareOutput(Flags& command, std::string& format, const std::vector<std::string>& more) {
  std::vector<std::string> formats{"text", "json", "yaml"};
  formats.insert(formats.end(), more.begin(), more.end());
  format = "text";
  command.choice("-o,--output", format, formats, "The output format");
}

void print(std::string_view text) { std::ignore = writeOutput(text); }

void printData(const Json& data, const std::string& format) {
  const std::string text = json::dump(data, 2);
  const auto document = json::Document::of(text);
  print(format == "yaml" && document ? yaml::dump(document->root()) : text + "\n");
}

void print(const Page& page) { print(page.text()); }

void printAs(const std::string& format, const Json& data, const std::function<void(Page&)>& draw) {
  if (format != "text") return printData(data, format);
  Page page = Page::forStandardOutput();
  draw(page);
  print(page);
}

}  // namespace ebb::cli
