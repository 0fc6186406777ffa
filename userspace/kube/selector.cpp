#include "kube/selector.h"

#include <algorithm>

#include "base/decode.h"

namespace ebb::kube {

Result<Selector> Selector::parse(json::View selector) {
  Selector parsed;
  if (!selector) return parsed;
  if (!selector.isObject()) return fail(Fault::Invalid, "a selector must be an object");
  auto& terms = parsed.terms_.emplace();
  for (const auto& [key, value] : selector["matchLabels"].members()) {
    if (!value.isText()) return fail(Fault::Invalid, "the selector's value for {} must be a string", key);
    terms.push_back({std::string(key), {value.string()}});
  }
  for (const json::View expression : selector["matchExpressions"].items()) {
    const std::string_view op = expression["operator"].text();
    Term term{expression["key"].string(), json::decode<std::vector<std::string>>(expression["values"]),
              op == "In" || op == "Exists"};
    const bool takesValues = op == "In" || op == "NotIn";
    if (!takesValues && op != "Exists" && op != "DoesNotExist") {
      return fail(Fault::Invalid, "\"{}\" is not In, NotIn, Exists or DoesNotExist", op);
    }
    if (term.key.empty()) return fail(Fault::Invalid, "a selector's expression has no key");
    if (takesValues == term.values.empty())
      return fail(Fault::Invalid, "{} {} values", op, takesValues ? "needs" : "takes no");
    terms.push_back(std::move(term));
  }
  return parsed;
}

bool Selector::matches(const Labels& labels) const {
  return terms_ && std::ranges::all_of(*terms_, [&](const Term& term) {
           const auto label = labels.find(term.key);
           const bool has = label && (term.values.empty() || std::ranges::count(term.values, *label) > 0);
           return has == term.wanted;
         });
}

}  // namespace ebb::kube
