// Finds the kubelet, the container runtime and each pod's shim, and reads whether they can run.
#pragma once

#include <map>

#include "ebb/api/observations.h"

namespace ebb::tracer {

// Describes a live process in the node's own PID namespace. A pod can run a kubelet of its own in another.
struct NodeProcess {
  std::string comm;
  uint32_t parent = 0;
  BootTime startedAt;
  bool mayBeHeld = false;  // if false, each of its threads runs or sleeps
};

using NodeProcesses = std::map<uint32_t, NodeProcess>;

// This is slow. An inspection gets the same list from the task iterator.
NodeProcesses listNodeProcesses(const std::string& proc = "/proc");

// Holds the daemons that one scan found.
struct NodeDaemons {
  struct Shim {
    Daemon daemon;
    std::string commandLine;  // it contains the ID of the sandbox or container that the shim serves
    bool mayBeHeld = false;
  };

  std::vector<Daemon> shared;  // the runtime and the kubelet
  std::vector<Shim> shims;
  // These are the CNI plugins that run ADD and DEL, by pod UID.
  std::map<std::string, std::optional<Process>, std::less<>> networkSetups;
  std::map<std::string, std::optional<Process>, std::less<>> networkTeardowns;
};

class DaemonScanner {
 public:
  // Scans once, so that a daemon that exits later is reported as missing.
  explicit DaemonScanner(std::string proc = "/proc") : proc_(std::move(proc)) {
    scan(listNodeProcesses(proc_));
  }

  NodeDaemons scan(const NodeProcesses& processes);

  // Returns the shared daemons, and the shims that serve one of these containers.
  [[nodiscard]] std::vector<Daemon> daemonsOfPod(const NodeDaemons& node,
                                                 const std::vector<std::string>& containerIds) const;

 private:
  [[nodiscard]] Daemon withThreadStates(Daemon daemon) const;
  void addShared(Component component, const std::vector<Daemon>& candidates, NodeDaemons& node);

  std::string proc_;
  std::map<Component, Daemon> lastSeen_;
  std::map<std::pair<uint32_t, BootTime>, std::string> shimCommandLines_;  // by PID and start
};

}  // namespace ebb::tracer
