// Defines RAII owners for file descriptors and for pointers from C libraries.
#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace ebb {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(const Fd&) = delete;
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(const Fd&) = delete;
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

template <auto Release>
struct Releaser {
  void operator()(auto* pointer) const { Release(pointer); }
};

template <class T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

// This is the base class for objects that threads or callbacks refer to by address.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable(Immovable&&) = delete;
  Immovable& operator=(const Immovable&) = delete;
  Immovable& operator=(Immovable&&) = delete;
  virtual ~Immovable() = default;
};

}  // namespace ebb
