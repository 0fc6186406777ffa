#include "cli/command.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/version.h"
#include "base/yaml.h"
#include "cli/suggestions.h"
#include "kube/server_clock.h"
#include "printers/render.h"

namespace ebb::cli {

void SubjectFlags::declare(Flags& command) {
  command.option("subject", words, "KIND/NAME, where KIND is pod, deploy, sts, ds, job, cronjob, node or ns");
  command.option("-l,--selector", selector, "A label selector of pods, in place of a subject");
}

void Session::declareFlags(Flags& program) {
  program.option("--kubeconfig", sources_.kubeconfig, "The kubeconfig file");
  program.option("--context", sources_.context, "The kubeconfig context");
  program.option("-n,--namespace", ns_, "The pod's namespace; by default the context's");
  program.option("-A,--all-namespaces", allNamespaces_, "Look in every namespace");
  program.option("--request-timeout", timeout_, "How long to wait for each response from the API server");
}

Result<kube::Client> Session::client() {
  if (!client_) {
    kube::Config config = EBB_TRY(kube::loadConfig(sources_));
    contextNamespace_ = config.ns;
    const bool mayPrompt = config.plugin.has_value();
    auto transport =
        kube::makeHttpTransport(std::move(config), fmt::format("ebb/{}", kVersion), systemClock());
    client_.emplace(progress_.following(std::move(transport), mayPrompt), kube::serverClock());
    if (timeout_ > Duration::zero()) client_ = client_->withTimeoutNoRetry(timeout_);
  }
  return *client_;
}

Result<std::string> Session::ns() {
  EBB_TRY(client());
  return ns_.empty() ? contextNamespace_ : ns_;
}

Result<> Session::inReadableNamespaces(const std::function<Result<>(const std::string& ns)>& read) {
  Result<> everywhere = read(explicitNamespace());
  if (!everywhere.failedWith(Fault::Forbidden) || allNamespaces_ || !ns_.empty()) return everywhere;
  if (!read(contextNamespace_)) return everywhere;
  writeError(fmt::format("You may not read every namespace, so this covers only {}.\n",
                         printable(contextNamespace_)));
  return {};
}

Result<Subject> Session::subject(const SubjectFlags& flags) {
  if (!flags.selector.empty()) {
    if (!flags.words.empty()) return fail(Fault::Invalid, "give a subject or -l, but not both");
    return Subject{
        .kind = Subject::Kind::Selector, .name = flags.selector, .ns = allNamespaces_ ? "" : EBB_TRY(ns())};
  }
  Subject subject = EBB_TRY(parseSubject(flags.words));
  if (!subject.isNamespaced()) return subject;
  subject.ns = EBB_TRY(ns());
  if (!allNamespaces_) return subject;
  const auto namespaces = namespacesOf(EBB_TRY(client()), subject);
  if (namespaces.size() > 1)
    return fail(Fault::Invalid, "{} exists in {}; choose one with -n", subject.name,
                printers::firstFewOf(namespaces));
  if (!namespaces.empty()) subject.ns = namespaces.front();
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
