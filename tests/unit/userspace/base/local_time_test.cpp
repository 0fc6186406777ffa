#include "base/local_time.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

namespace ebb {
namespace {

// It is 09:00 on 31 December 2026 in Berlin.
class TypedTime : public ::testing::Test {
 protected:
  static void setZone(const char* zone) {
    ::setenv("TZ", zone, 1);  // NOLINT(concurrency-mt-unsafe)
    ::tzset();
  }
  void SetUp() override { setZone("CET-1CEST,M3.5.0,M10.5.0/3"); }
  void TearDown() override { setZone("UTC0"); }

  static std::string read(std::string_view text) {
    const auto time = parseTypedTime(text, parseTime("2026-12-31T08:00:00Z").value());
    return time ? formatSeconds(*time) : time.error().message;
  }
};

TEST_F(TypedTime, HasManySpellings) {
  for (const char* text :
       {"11h", "11h ago", "22:00", "10pm", "10:00 PM", "Yesterday 22:00", "yesterday at 10 pm",
        " 2026-12-30 22:00\r\n", "2026-12-30T22:00:00", "2026/12/30 22:00", "30.12.2026 22:00",
        "30 Dec 2026 22:00", "December 30, 2026 10pm", "dec 30 22:00", "2026-12-30T21:00:00.000Z",
        "2026-12-30 21:00 UTC", "2026-12-30 16:00 -05:00", "2026-12-30 22:00 CET",
        "2026-12-30 22:00:00 CET (+0100)"})
    EXPECT_EQ(read(text), "2026-12-30T21:00:00Z") << text;
  EXPECT_EQ(read("today"), "2026-12-30T23:00:00Z");
  EXPECT_EQ(read("2026-07-01"), "2026-06-30T22:00:00Z");
  EXPECT_EQ(formatLocal(parseTime("2026-07-01T00:00:00Z").value()), "2026-07-01 02:00:00 CEST (+0200)");
}

TEST_F(TypedTime, ThatIsAmbiguousOrWrongSaysWhy) {
  for (const auto& [text, words] : std::map<std::string, std::string>{{"11/12/2026", "two ways"},
                                                                      {"2026-10-25 02:30", "twice"},
                                                                      {"2026-03-29 02:30", "did not exist"},
                                                                      {"2026-02-30", "no such day"},
                                                                      {"2026-12-30 22:00 PST", "offset"},
                                                                      {"2026-12-30 25:00", "no time of day"},
                                                                      {"8", "write a duration"},
                                                                      {"", "write a duration"}})
    EXPECT_THAT(read(text), ::testing::HasSubstr(words)) << text;
  EXPECT_EQ(read("2026-10-25 02:30 CEST"), "2026-10-25T00:30:00Z");
}

}  // namespace
}  // namespace ebb
