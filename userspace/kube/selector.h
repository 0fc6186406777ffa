// Parses and evaluates a label selector in the API's structured form.
#pragma once

#include "base/json.h"
#include "ebb/api/meta.h"

namespace ebb::kube {

class Selector {
 public:
  // An absent selector matches nothing, and an empty one matches everything.
  static Result<Selector> parse(json::View selector);

  [[nodiscard]] bool matches(const Labels& labels) const;

  bool operator==(const Selector&) const = default;

 private:
  struct Term {
    std::string key;
    std::vector<std::string> values;  // empty for any value
    bool wanted = true;

    bool operator==(const Term&) const = default;
  };

  std::optional<std::vector<Term>> terms_;
};

}  // namespace ebb::kube
