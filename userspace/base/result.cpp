#include "base/result.h"

#include <system_error>

namespace ebb {

Error Error::within(std::string_view context) const {
  return {fault, fmt::format("{}: {}", context, message), retryAfter};
}

Error systemError(std::string_view action, int number) {
  Fault fault = Fault::System;
  if (number == ENOENT) fault = Fault::NotFound;
  if (number == EPERM || number == EACCES) fault = Fault::Forbidden;
  return fail(fault, "cannot {}: {}", action, std::generic_category().message(number));
}

}  // namespace ebb
