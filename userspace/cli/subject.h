// Parses what a command is asked about, in any of kubectl's spellings.
#pragma once

#include "kube/client.h"

namespace ebb::cli {

struct Subject {
  enum class Kind : uint8_t {
    Pod,
    Node,
    Namespace,
    Workload,
    PodRecord,
    NodeRecord,
    RestartRecord,
    Selector,
    Everything
  };

  Kind kind = Kind::Everything;
  std::string name;  // or the label selector
  kube::Resource resource;
  std::string ns;  // empty for a kind that has no namespace, and for all namespaces

  [[nodiscard]] std::string key() const { return keyOf(ns, name); }
  [[nodiscard]] bool isNamespaced() const { return kind == Kind::Pod || kind == Kind::Workload; }
  // Returns the one namespace that it can have pods in, or an empty string.
  [[nodiscard]] const std::string& scope() const { return kind == Kind::Namespace ? name : ns; }
  // Returns text such as "deployment/web in shop".
  [[nodiscard]] std::string text() const;
};

// Accepts "pod/NAME" and "pod NAME". It leaves `ns` empty.
Result<Subject> parseSubject(const std::vector<std::string>& words);

}  // namespace ebb::cli
