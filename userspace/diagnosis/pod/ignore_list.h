// Parses the pod annotation ebbtrace.io/ignore, and makes the findings that it names Info.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

class IgnoreList {
 public:
  // An entry with a mistake is left out, and the others apply.
  explicit IgnoreList(const Pod& pod);

  // These return the entry that matches, such as "port=9090", or an empty string.
  [[nodiscard]] std::string entryForPort(uint32_t number) const;
  [[nodiscard]] std::string entryForProcess(std::string_view comm) const;
  [[nodiscard]] std::string entryForCaller(const std::string& address) const;

  // Also adds the mistakes to `annotationError`. A harm is split if only some of its callers are named.
  void applyTo(PodTeardown::Status& status) const;

 private:
  // An IPv4 network is kept as an IPv4-mapped one.
  struct Network {
    std::array<uint8_t, 16> address{};
    size_t bits = 0;

    static std::optional<Network> parse(const std::string& text);
    [[nodiscard]] bool contains(const Network& host) const;
  };

  // Returns what is wrong with the entry, or an empty string.
  std::string add(const Pod& pod, std::string_view entry);
  [[nodiscard]] std::string entryFor(const std::string& code, const std::optional<Process>& process) const;
  void splitByCaller(Harm& harm, std::vector<Harm>& parts) const;

  // Each of these maps what it matches to its entry.
  std::map<std::string, std::string, std::less<>> ports_;
  std::map<std::string, std::string, std::less<>> processes_;
  std::map<std::string, std::string, std::less<>> codes_;
  std::vector<std::pair<Network, std::string>> callers_;
  std::vector<std::string> mistakes_;
};

}  // namespace ebb::diagnosis
