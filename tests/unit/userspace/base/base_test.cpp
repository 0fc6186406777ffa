#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/fields.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/yaml.h"

namespace ebb {
namespace {

using ::testing::HasSubstr;

TEST(Printable, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xff\xc3"), "\\xff\\xc3");
  EXPECT_EQ(printable("größe 日本"), "größe 日本");
}

TEST(Printable, AlwaysGivesUtf8AndIsIdempotent) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string text = printable(bytes);
    RC_ASSERT(json::isUtf8(text) && printable(text) == text);
    RC_ASSERT(json::isUtf8(truncated(text, 10)) && truncated(text, 10).size() <= 10U);
  }));
}

TEST(Hash, NeverChangesSinceLabelsHoldIt) { EXPECT_EQ(hashOf("a"), "af63dc4c8601ec8c"); }

TEST(Time, ReadsAndWritesRfc3339) {
  EXPECT_EQ(formatMicros(parseTime("2026-01-05T10:18:32.000412Z").value()), "2026-01-05T10:18:32.000412Z");
  EXPECT_EQ(parseTime("2026-01-05T12:18:32+02:00"), parseTime("2026-01-05T10:18:32Z"));
  for (const char* bad : {"", "2026-01-05", "2026-01-05T10:18:32", "2026-01-05T10:18:32Zx"})
    EXPECT_FALSE(parseTime(bad)) << bad;
}

TEST(Duration, ReadsGosSyntax) {
  EXPECT_EQ(parseDuration("1h30m"), 90min);
  EXPECT_EQ(parseDuration("1.5s"), 1500ms);
  EXPECT_EQ(parseDuration("7d"), 168h);
  for (const char* bad : {"", "5", "-1s", "1x", "s", "1e3s", "99999999999h"})
    EXPECT_FALSE(parseDuration(bad)) << bad;
}

TEST(Duration, IsWrittenToTwoOrThreeFigures) {
  EXPECT_EQ(formatDuration(16ms), "16ms");
  EXPECT_EQ(formatDuration(5011ms), "5.0s");
  EXPECT_EQ(formatDuration(59'990ms), "1m00s");
  EXPECT_EQ(formatDuration(192min), "3h12m");
}

TEST(Json, MissingAndMistypedAreEmpty) {
  const auto document = json::Document::of(R"({"a": {"b": 1}, "n": null})").value();
  EXPECT_EQ(document["a"]["b"].integer(), 1);
  EXPECT_EQ(document["a"]["b"].text(), "");
  EXPECT_FALSE(document["x"]["y"]);
  EXPECT_FALSE(document["n"]);
}

TEST(Json, RefusesDeepNesting) {
  EXPECT_THAT(json::Document::of(std::string(200, '[') + std::string(200, ']')).error().message,
              HasSubstr("nested"));
}

struct Sample {
  std::string text;
  std::optional<std::string> maybe;
  std::vector<std::optional<int>> numbers;
  std::map<std::string, std::vector<std::string>> lists;
  bool flag = false;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(text, maybe, numbers, lists, flag); }
};

TEST(Json, EmptyTextAndAbsentMembersAreOmitted) {
  EXPECT_EQ(json::encode(Sample{.maybe = "", .numbers = {-1, std::nullopt}}).dump(),
            R"({"flag":false,"lists":{},"numbers":[-1,null]})");
}

struct Boxed {
  BoxedString none;
  BoxedString some;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(none, some); }
};

TEST(BoxedString, IsCopiedAndStoredLikeAString) {
  Boxed original{.none = "", .some = "a"};
  const Boxed copy = original;
  original.some = copy.none;
  EXPECT_TRUE(original.some.empty());
  EXPECT_EQ(copy.some, "a");
  EXPECT_EQ(json::encode(copy).dump(), R"({"some":"a"})");
}

TEST(Json, TheValueAndTheTextAgreeOnAnyBytes) {
  EXPECT_TRUE(rc::check([](const std::string& one, const std::string& other, int number) {
    const std::vector<Sample> samples{{one, other, {number}, {{one, {other, one}}}, true}, {}};
    json::Writer text;
    json::write(text, samples);
    RC_ASSERT(json::encode(samples).dump() == Json::parse(text.take()).dump());
  }));
}

TEST(Yaml, NamesTheLineOfAMistake) {
  EXPECT_THAT(yaml::parse("a: 1\nb: 2\na: 3\n").error().message, HasSubstr("line 3: \"a\" is given twice"));
  EXPECT_THAT(yaml::parse("a: 1\nb: [\n").error().message, HasSubstr("line 3"));
}

TEST(Yaml, RefusesAliasesThatMultiply) {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(yaml::parse(text).error().message, HasSubstr("over 200000 values"));
}

TEST(Yaml, WritesWhatReadsBackTheSame) {
  const auto original =
      json::Document::of(R"({"a":["no","1","","x: y","true",2,false,null],"b":{},"c":[]})").value();
  EXPECT_EQ(yaml::parse(yaml::dump(original.root()))->root().serialized(), original.root().serialized());
}

TEST(LineSplitter, GivesTheSameLinesWhereverTheStreamIsCut) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& pieces) {
    LineSplitter splitter(1U << 20U);
    std::string rejoined;
    for (const std::string& piece : pieces) {
      RC_ASSERT(splitter
                    .feed(piece,
                          [&](std::string_view line) -> Result<> {
                            RC_ASSERT(line.find('\n') == std::string_view::npos);
                            rejoined += std::string(line) + "\n";
                            return {};
                          })
                    .has_value());
    }
    RC_ASSERT(rejoined + std::string(splitter.rest()) == join(pieces, ""));
  }));
}

TEST(LineSplitter, RefusesALineOverItsLimitBeforeItEnds) {
  EXPECT_TRUE(
      LineSplitter(4).feed("12345", [](std::string_view) { return Result<>(); }).failedWith(Fault::Invalid));
}

TEST(OutputOf, PassesArgumentsAsTheyAreAndReportsFailure) {
  EXPECT_EQ(
      outputOf({.arguments = {"sh", "-c", R"(printf %s "$0$HOME")", "$(x);"}, .environment = {"HOME=h"}},
               {1min})
          .value(),
      "$(x);h");
  EXPECT_EQ(outputOf({.arguments = {"false"}}, {1min}).error().message, "false exited with 1");
}

TEST(NearestName, SeesThroughTyposLetterCaseAndAbbreviations) {
  const std::vector<std::string> names{"enable", "cpuReclaimPercent", "memoryReclaimThresholdPercent", "ab",
                                       "bad"};
  for (const auto& [word, nearest] : {std::pair("enabled", "enable"),
                                      {"ENALBE", "enable"},
                                      {"cpu_reclaim_percent", "cpuReclaimPercent"},
                                      {"memoryRec", "memoryReclaimThresholdPercent"},
                                      {"abd", "ab"},
                                      {"bda", "bad"},
                                      {"", "enable"}})
    EXPECT_EQ(nearestName(word, names), nearest) << word;
  EXPECT_EQ(nearestName("enable", {}), "");
}

}  // namespace
}  // namespace ebb
