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
  void post(T item) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(std::move(item));
    wake();
  }

  void wake() const { ::eventfd_write(ready_.get(), 1); }

  std::vector<T> takeAll() {
    const std::scoped_lock lock(mutex_);
    eventfd_t ignored = 0;
    ::eventfd_read(ready_.get(), &ignored);
    return std::exchange(items_, {});
  }

  // The descriptor becomes readable after `post` or `wake`.
  [[nodiscard]] int fd() const { return ready_.get(); }

 private:
  std::mutex mutex_;
  std::vector<T> items_;
  Fd ready_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace ebb
