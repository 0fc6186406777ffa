// Each parser's invariants, on its seeds and on seeded damage to them.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "fuzz/invariants.h"

namespace ebb::fuzz {
namespace {

std::vector<std::string> seedsOf(const std::string& parser) {
  const std::filesystem::directory_iterator folder(EBB_SOURCE_DIR "/tests/fuzz/seeds/" + parser);
  std::vector<std::string> seeds;
  for (const std::filesystem::path& file : std::set<std::filesystem::path>(begin(folder), end(folder)))
    seeds.push_back(readFile(file).value());
  return seeds;
}

size_t upTo(size_t most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, most + 1)); }

// Most of these leave the syntax whole, so that the damage reaches what lies behind it.
void damage(std::string& text) {
  const size_t at = upTo(text.size());
  const size_t number = std::min(text.find_first_of("0123456789", at), text.size());
  const size_t line = text.rfind('\n', at) + 1;
  const std::string wholeLine = text.substr(line, text.find('\n', line) + 1 - line);
  switch (upTo(4)) {
    case 0:
      text.replace(
          number, text.find_first_not_of("0123456789", number) - number,
          *rc::gen::element<std::string>("0", "-1", "4294967296", "9223372036854775807", "1e30", "0.5"));
      break;
    case 1:
      text.erase(line, wholeLine.size());
      break;
    case 2:
      text.insert(text.rfind('\n', upTo(text.size())) + 1, wholeLine);
      break;
    case 3:
      text.replace(at, upTo(8), text.substr(upTo(text.size()), upTo(8)));
      break;
    default:
      text.insert(at, 1, *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<char>()));
  }
}

std::string complaintAbout(const std::string& parser, const std::string& input) {
  const Result<> held = kChecks.at(parser)(input);
  return held ? "" : fmt::format("{} on {}", held.error().message, printable(input));
}

class Parser : public ::testing::TestWithParam<std::string> {};

TEST_P(Parser, KeepsItsInvariants) {
  const std::vector<std::string> seeds = seedsOf(GetParam());
  for (const std::string& seed : seeds) EXPECT_EQ(complaintAbout(GetParam(), seed), "");
  EXPECT_TRUE(rc::check([&] {
    std::string input = *rc::gen::elementOf(seeds);
    for (size_t blows = 1 + upTo(2); blows > 0; --blows) damage(input);
    RC_ASSERT(complaintAbout(GetParam(), input) == "");
  }));
}

std::vector<std::string> parserNames() {
  std::vector<std::string> names;
  names.reserve(kChecks.size());
  for (const auto& [name, check] : kChecks) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Every, Parser, ::testing::ValuesIn(parserNames()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ebb::fuzz
