// Reaches again, from a capture's text, the verdicts that its agent reached.
#pragma once

#include "base/json.h"
#include "base/lines.h"
#include "diagnosis/pod/observation_json.h"
#include "diagnosis/pod/tracker.h"

namespace ebb::diagnosis {

class Replay {
 public:
  // The next piece of the capture, once it is decompressed. After an error, feed no more.
  Result<> feed(std::string_view text);
  // After the last piece: takes a last line that lacks only its line feed, and says whether that was all.
  bool finish();

  [[nodiscard]] bool hasHeader() const { return tracker_.has_value(); }
  [[nodiscard]] size_t linesRead() const { return lineNumber_; }

  // In the order in which they began. Those still open stand as they did at the last observation.
  [[nodiscard]] std::vector<PodTeardown> records() const;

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
};

}  // namespace ebb::diagnosis
