// Defines how the project returns errors. A Result holds a value, or an Error whose message a user can act
// on.
#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace ebb {

// Lists the kinds of error that a caller may handle differently. All other detail is in the message.
enum class Fault : uint8_t {
  Invalid,      // bad input; trying again will not help
  System,       // a system call or library failed
  NotFound,     // the requested object or file does not exist
  UnknownKind,  // the server has no such kind; this does not show that the object was deleted
  Conflict,
  Expired,  // a resource version or continue token is too old
  Throttled,
  Unauthorized,
  Forbidden,
  Unavailable,  // no reply, an invalid reply or a 5xx status
  Cancelled,
};

struct Error {
  Fault fault = Fault::System;
  std::string message;
  std::chrono::nanoseconds retryAfter{};  // the least wait that the server asked for

  [[nodiscard]] Error within(std::string_view context) const;
};

template <class T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
  Result(Error error) : tl::expected<T, Error>(tl::make_unexpected(std::move(error))) {}

  [[nodiscard]] bool failedWith(Fault fault) const { return !*this && this->error().fault == fault; }
};

template <class... Args>
Error fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  return {fault, fmt::format(format, std::forward<Args>(args)...)};
}

Error systemError(std::string_view action, int number = errno);

// Treats NotFound as success. Use it for a write that is unnecessary once its object is deleted.
template <class T>
Result<> orGone(const Result<T>& result) {
  if (result || result.failedWith(Fault::NotFound)) return {};
  return result.error();
}

namespace detail {
template <class T>
T take(Result<T>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}
}  // namespace detail

}  // namespace ebb

// Yields a Result's value, or returns its error from the enclosing function.
#define EBB_TRY(...) EBB_TRY_AS(EBB_NUMBERED(tried, __COUNTER__), __VA_ARGS__)
#define EBB_TRY_AS(result, ...)                    \
  ({                                               \
    auto result = (__VA_ARGS__);                   \
    if (!result) return std::move(result.error()); \
    ::ebb::detail::take(result);                   \
  })
#define EBB_NUMBERED(name, number) EBB_PASTE(name, number)
#define EBB_PASTE(a, b) a##b
