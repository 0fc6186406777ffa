// Reads the node's cgroup file system. On v1 and hybrid hosts the tracer follows only one hierarchy, because
// the kernel reports each change once for every hierarchy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "ebb/api/observations.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

struct Cgroup {
  uint64_t id = 0;
  uint64_t owner = 0;  // see ebb_cgroup
  std::string path;    // from the node's root, starting with a slash
  ebb_scope scope = EBB_NO_SCOPE;
  ebb_identity identity{};
};

struct Scan {
  std::vector<Cgroup> cgroups;  // parents first
  // This is the lowest id of a pod cgroup or of `kubepods`. Ids only increase, so future pods have higher
  // ids.
  std::optional<uint64_t> oldestOfKubelet;
};

class Hierarchy {
 public:
  // `root` is the node's /sys/fs/cgroup, wherever it is mounted.
  static Result<Hierarchy> detect(const std::string& root);
  // `controller` is empty for cgroup v2.
  Hierarchy(std::string root, std::string controller, int id)
      : root_(std::move(root)), controller_(std::move(controller)), id_(id) {}

  [[nodiscard]] bool unified() const { return controller_.empty(); }
  [[nodiscard]] const std::string& controller() const { return controller_; }
  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] std::string description() const { return unified() ? "v2" : "v1 " + controller_; }

  // These return a cgroup's directory in the followed hierarchy, or in the hierarchy of the given controller.
  [[nodiscard]] std::string directory(const std::string& path) const { return directory(path, controller_); }
  [[nodiscard]] std::string directory(const std::string& path, const std::string& controller) const;

  // Returns 0 if the cgroup does not exist.
  [[nodiscard]] uint64_t idOf(const std::string& path) const;

  // PodNames reads no ids, which makes it three times as fast as Pods.
  enum class Depth : uint8_t { PodNames, Pods, Everything };
  [[nodiscard]] Scan scan(Depth depth) const;

  // Returns the v2 hierarchy of a hybrid host. The kubelet never removes leftover cgroups from it.
  [[nodiscard]] std::optional<Hierarchy> hybridV2() const;

  // Returns nothing if the cgroup has no limit of its own.
  [[nodiscard]] std::optional<CpuLimit> cpuLimit(const std::string& path) const;

  // These include child cgroups.
  [[nodiscard]] bool populated(const std::string& path) const;
  [[nodiscard]] bool frozen(const std::string& path) const;
  // Searches every hierarchy, because one leftover task in any of them stops the kubelet from removing a pod.
  [[nodiscard]] std::vector<uint32_t> processesAnywhere(const std::string& path) const;

 private:
  void scanBelow(const Cgroup& parent, int level, Depth depth, Scan& scan) const;

  std::string root_;
  std::string controller_;
  int id_;
};

// Classifies the cgroup `name` below `parent`. The caller must set its id and owner.
Cgroup classify(const Cgroup& parent, std::string_view name);

}  // namespace ebb::tracer
