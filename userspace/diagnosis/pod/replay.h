// Computes from the text of a capture the same diagnoses that the agent computed.
#pragma once

#include "base/json.h"
#include "base/lines.h"
#include "diagnosis/pod/observation_json.h"
#include "diagnosis/pod/tracker.h"

namespace ebb::diagnosis {

class Replay {
 public:
  // Reads the next piece of the decompressed capture. Do not call it again after an error.
  Result<> feed(std::string_view text);
  // Call this after the last piece. It reads a last line that has no line feed, and returns false if that
  // line is incomplete or invalid.
  bool finish();

  [[nodiscard]] bool hasHeader() const { return tracker_.has_value(); }
  [[nodiscard]] size_t linesRead() const { return lineNumber_; }

  // Returns the records in order of their start. An open record shows the state at the last observation.
  [[nodiscard]] std::vector<PodTeardown> records() const;
  // Returns the latest restart of each container, in order of their start.
  [[nodiscard]] std::vector<ContainerRestart> restarts() const;

 private:
  Result<> takeLine(std::string_view line);
  Result<> takeHeader(json::View header);
  Result<> takeObservation(std::string_view line);

  LineSplitter lines_{kMaxCaptureLine};
  size_t lineNumber_ = 0;
  json::Document document_;
  Thresholds thresholds_;
  std::optional<Tracker> tracker_;
  BootTime now_;
  BootTime expiredAt_;
  std::vector<PodTeardown> closed_;
  std::map<std::string, ContainerRestart> restarts_;  // by name
};

}  // namespace ebb::diagnosis
