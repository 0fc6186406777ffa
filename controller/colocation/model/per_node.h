// Holds a cluster-wide setting, and overrides for the nodes that match a selector.
#pragma once

#include "kube/selector.h"

namespace ebb::colocation {

// Warnings describe problems in a value that could still be used.
using Warnings = std::vector<std::string>;

template <class T>
struct PerNode {
  T cluster;
  std::vector<std::pair<kube::Selector, T>> entries;

  // `path` locates the entry in a warning.
  void add(json::View entry, const std::string& path, T value, Warnings& warnings) {
    if (auto selector = kube::Selector::parse(entry["nodeSelector"])) {
      entries.emplace_back(std::move(*selector), std::move(value));
    } else {
      warnings.push_back(
          fmt::format("{}.nodeSelector: {}; the entry is skipped", path, selector.error().message));
    }
  }

  // The first entry that matches wins.
  [[nodiscard]] const T& of(const Labels& labels) const {
    for (const auto& [selector, value] : entries) {
      if (selector.matches(labels)) return value;
    }
    return cluster;
  }
};

}  // namespace ebb::colocation
