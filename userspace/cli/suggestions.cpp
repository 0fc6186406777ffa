#include "cli/suggestions.h"

#include <set>

#include "cli/histories.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

using Names = std::set<std::pair<std::string, std::string>>;  // namespace and name

void addObjects(const kube::Client& client, kube::Query query, Names& names) {
  query.metadataOnly = true;
  const auto add = [&](json::View object) {
    names.emplace(object["metadata"]["namespace"].text(), object["metadata"]["name"].text());
  };
  std::ignore = client.list(
      query, add, [] {}, "0");
}

// In a large cluster there are too many objects, so other namespaces are searched only for the exact name.
Names knownNames(const kube::Client& client, const Subject& subject) {
  Names names;
  if (!subject.isNamespaced() && subject.kind != Subject::Kind::Node) return names;
  addObjects(client, {.resource = subject.resource, .ns = subject.ns}, names);
  if (subject.kind == Subject::Kind::Node) {
    for (const NodeTeardown& record : nodeRecordsOf(client, {}, 0s).value_or(std::vector<NodeTeardown>()))
      names.emplace("", record.spec.node.name);
    return names;
  }
  addObjects(client, {.resource = subject.resource, .fields = kube::fieldIs("metadata.name", subject.name)},
             names);
  const auto addStopped = [&](const WorkloadHistory& history) {
    if (history.spec.workload.kind == subject.resource.kind)
      names.emplace(history.meta.ns, history.spec.workload.name);
    if (subject.kind != Subject::Kind::Pod) return;
    for (const ListedStop& stop : history.status.stops) names.emplace(history.meta.ns, stop.pod);
  };
  if (!eachHistory(client, {}, addStopped)) std::ignore = eachHistory(client, {.ns = subject.ns}, addStopped);
  return names;
}

std::vector<std::string> namespacesIn(const Names& names, const std::string& wanted) {
  std::vector<std::string> namespaces;
  for (const auto& [ns, name] : names) {
    if (name == wanted) namespaces.push_back(ns);
  }
  return namespaces;
}

}  // namespace

std::vector<std::string> namespacesOf(const kube::Client& client, const Subject& subject) {
  return namespacesIn(knownNames(client, subject), subject.name);
}

std::string suggestionFor(const kube::Client& client, const Subject& subject) {
  const Names names = knownNames(client, subject);
  if (names.contains({subject.ns, subject.name})) return "";
  if (const auto namespaces = namespacesIn(names, subject.name); !namespaces.empty())
    return fmt::format(" That name exists in {}; add `-n {}`.", printers::firstFewOf(namespaces),
                       namespaces.front());
  std::vector<std::string> neighbours;
  for (const auto& [ns, name] : names) {
    if (ns == subject.ns) neighbours.push_back(name);
  }
  const auto nearest = similarNames(subject.name, neighbours);
  return nearest.empty() ? "" : fmt::format(" Did you mean {}?", join(nearest, " or "));
}

Error withSuggestion(Error error, const kube::Client& client, const Subject& subject) {
  const std::string suggestion = error.fault == Fault::NotFound ? suggestionFor(client, subject) : "";
  if (!suggestion.empty()) error.message += "." + suggestion;
  return error;
}

}  // namespace ebb::cli
