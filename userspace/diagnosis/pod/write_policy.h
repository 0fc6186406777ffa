// Decides which diagnoses of one teardown are written to its record.
#pragma once

#include "diagnosis/pod/diagnose.h"

namespace ebb::diagnosis {

class WritePolicy {
 public:
  struct Occasion {
    bool overdue = false;
    bool awaitsInspection = false;
    bool exitCanWait = false;  // the finished record may bring the news that the processes have exited
  };

  // Returns whether the caller must write this diagnosis, and if so counts it as written.
  bool takeDue(const Diagnosis& diagnosis, const Pod& pod, Occasion occasion, BootTime now);

  // Returns when an open teardown whose causes have not been written becomes due without any change.
  [[nodiscard]] Moment firstWriteAt(const PodTeardown::Status& status, const Pod& pod, BootTime now) const;

  [[nodiscard]] bool any() const { return written_.has_value(); }
  // Makes the next diagnosis due, even if it has no cause.
  void force() { written_ = Written(); }

 private:
  struct Written {
    std::string findings;
    std::string progress;
    bool safeToForce = false;
  };

  std::optional<Written> written_;
  Moment exitedAt_;  // when a diagnosis first found no process
};

}  // namespace ebb::diagnosis
