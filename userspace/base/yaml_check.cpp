// Checks the size of YAML from the parser's events, without building a tree.
#include <map>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "base/files.h"
#include "base/text.h"
#include "base/yaml.h"

namespace ebb::yaml {
namespace {

constexpr size_t kMaxTokens = 500'000;
constexpr size_t kMaxValues = 200'000;
constexpr size_t kMaxExpandedBytes = 16 * kMiB;

// yaml-cpp buffers every token of a [] or {} before it reports the first, so count the tokens before parsing.
Result<> checkTokens(std::string_view text) {
  size_t tokens = 0;
  size_t line = 1;
  bool inSpace = false;
  for (const char c : text) {
    const bool space = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    const bool mark = c == '[' || c == ']' || c == '{' || c == '}' || c == ',' || c == '"' || c == '\'';
    if ((mark || (space && !inSpace)) && ++tokens > kMaxTokens)
      return fail(Fault::Invalid, "line {}: the file has over {} tokens", line, kMaxTokens);
    inSpace = space;
    if (c == '\n') ++line;
  }
  return {};
}

// With aliases, a few lines can expand to billions of values, so each alias counts at its expanded size.
class Gauge final : public YAML::EventHandler {
 public:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  // At a stray comma, yaml-cpp 0.7 finds empty documents until memory runs out.
  void OnDocumentStart(Mark mark) override {
    if (std::exchange(documentStart_, mark.pos) == mark.pos)
      refuse(mark, "a comma or other punctuation is misplaced");
    anchored_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark mark, Anchor anchor) override { add(mark, anchor, {.values = 1}); }
  void OnScalar(Mark mark, Text /*tag*/, Anchor anchor, Text value) override {
    add(mark, anchor, {.values = 1, .bytes = value.size()});
  }
  void OnAlias(Mark mark, Anchor anchor) override {
    if (!anchored_.contains(anchor)) refuse(mark, "an alias is inside its own anchor");
    add(mark, YAML::NullAnchor, anchored_[anchor]);
  }
  void OnSequenceStart(Mark mark, Text /*tag*/, Anchor anchor, Style /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(Mark mark, Text /*tag*/, Anchor anchor, Style /*style*/) override { open(mark, anchor); }
  void OnMapEnd() override { close(); }

  [[nodiscard]] bool refused() const { return refused_; }

 private:
  struct Size {
    size_t values = 0;
    size_t bytes = 0;
    size_t depth = 0;
  };

  struct Container {
    Anchor anchor;
    Size before;
    size_t depth = 1;
  };

  // Throwing is the only way to stop the parser.
  [[noreturn]] void refuse(Mark mark, Text reason) {
    refused_ = true;
    throw YAML::ParserException(mark, reason);
  }

  void add(Mark mark, Anchor anchor, Size size) {
    total_.values += size.values;
    total_.bytes += size.bytes;
    if (open_.size() + size.depth >= json::kMaxDepth)
      refuse(mark, fmt::format("the YAML is nested over {} deep", json::kMaxDepth));
    if (total_.values > kMaxValues)
      refuse(mark, fmt::format("it has over {} values after aliases are expanded", kMaxValues));
    if (total_.bytes > kMaxExpandedBytes)
      refuse(mark, fmt::format("it is over {} MiB after aliases are expanded", kMaxExpandedBytes / kMiB));
    note(anchor, size);
  }

  void note(Anchor anchor, Size size) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = size;
    if (!open_.empty()) open_.back().depth = std::max(open_.back().depth, size.depth + 1);
  }

  void open(Mark mark, Anchor anchor) {
    const Size before = total_;
    add(mark, YAML::NullAnchor, {.values = 1, .depth = 1});
    open_.push_back({anchor, before});
  }

  void close() {
    const auto [anchor, before, depth] = open_.back();
    open_.pop_back();
    note(anchor, {total_.values - before.values, total_.bytes - before.bytes, depth});
  }

  Size total_;
  std::vector<Container> open_;
  std::map<Anchor, Size> anchored_;
  int documentStart_ = -1;
  bool refused_ = false;
};

}  // namespace

Result<> check(std::string_view text) {
  EBB_TRY(checkTokens(text));
  Gauge gauge;
  try {
    std::istringstream stream{std::string(text)};
    for (YAML::Parser parser(stream); parser.HandleNextDocument(gauge);) continue;
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1;
    if (gauge.refused()) return fail(Fault::Invalid, "line {}: {}", line, error.msg);
    return fail(Fault::Invalid,
                "line {}: this is not YAML ({}); check for bad indents, tabs, no-break spaces and bare CRs",
                line, truncated(error.msg, 200));
  }
  return {};
}

}  // namespace ebb::yaml
