// Owns the directory on the BPF file system that keeps the maps and links while the agent is down.
#pragma once

#include "base/handle.h"
#include "base/result.h"

namespace ebb::tracer {

class Pins {
 public:
  // Locks the directory, and removes the pins of other ABI versions. Holds nothing if `root` is empty or is
  // not on a BPF file system.
  Result<> claim(const std::string& root);
  [[nodiscard]] bool held() const { return static_cast<bool>(lock_); }

  // These create the directory that they return.
  [[nodiscard]] Result<std::string> mapDirectory() const;
  [[nodiscard]] Result<std::string> emptyLinkDirectory() const;

  // Both remove all pins.
  void clear() const;
  void release();

 private:
  std::string root_;
  Fd lock_;
};

// Detaches and frees everything that an agent left pinned. Fails while an agent is running.
Result<> purgePins(const std::string& root);

}  // namespace ebb::tracer
