// Passes items from any thread to one thread that waits in poll(2).
#pragma once

#include <sys/eventfd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "base/handle.h"

namespace ebb {

template <class T>
class Mailbox {
 public:
  void post(T item, bool canWait = false) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(std::move(item));
    if (!canWait || !returnsSoon_) wake();
  }

  void wake() const { ::eventfd_write(ready_.get(), 1); }

  // With `returnsSoon`, the reader promises to call again soon, so an item that can wait does not wake it.
  std::vector<T> takeAll(bool returnsSoon = false) {
    const std::scoped_lock lock(mutex_);
    returnsSoon_ = returnsSoon;
    eventfd_t ignored = 0;
    ::eventfd_read(ready_.get(), &ignored);
    return std::exchange(items_, {});
  }

  // The descriptor becomes readable after `post` or `wake`.
  [[nodiscard]] int fd() const { return ready_.get(); }

 private:
  std::mutex mutex_;
  std::vector<T> items_;
  bool returnsSoon_ = false;
  Fd ready_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace ebb
