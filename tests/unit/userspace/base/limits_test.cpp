#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "base/yaml.h"
#include "unit/support/scratch.h"

namespace ebb {
namespace {

using ::testing::HasSubstr;

std::string yamlAsJson(const std::string& text) {
  const auto document = yaml::parse(text);
  return document ? document->root().serialized() : document.error().message;
}

TEST(Yaml, RefusesAliasesOfALongTextAndOfThemselves) {
  EXPECT_THAT(yamlAsJson("a: &a " + std::string(200'000, 'x') + "\nb: [" +
                         join(std::vector<std::string>(100, "*a"), ",") + "]"),
              HasSubstr("line 2: it is over 16 MiB"));
  EXPECT_THAT(yamlAsJson("a: &a [*a]"), HasSubstr("inside its own anchor"));
}

TEST(Yaml, CountsDepthThroughAliases) {
  const auto nested = [](size_t depth, const std::string& core) {
    return std::string(depth, '[') + core + std::string(depth, ']');
  };
  EXPECT_EQ(yamlAsJson(nested(127, "1")), nested(127, "1"));
  EXPECT_THAT(yamlAsJson(nested(128, "1")), HasSubstr("line 1: the YAML is nested over 128"));
  EXPECT_THAT(yamlAsJson("a: &a " + nested(100, "1") + "\nb: " + nested(100, "*a")),
              HasSubstr("line 2: the YAML is nested over 128"));
  EXPECT_THAT(yamlAsJson(std::string(500'001, '[')), HasSubstr("over 500000 tokens"));
}

TEST(Yaml, MergesWhatAMapDoesNotSetItself) {
  EXPECT_EQ(yamlAsJson("- &a {x: 1, y: 1}\n- {y: 2, <<: [*a, {x: 3, z: 3}]}"),
            R"([{"x":1,"y":1},{"x":1,"y":2,"z":3}])");
  EXPECT_THAT(yamlAsJson("<<: 1"), HasSubstr("needs a map"));
}

Result<std::string> shell(const std::string& script, const Supervision& supervision = {1min}) {
  return outputOf({.arguments = {"sh", "-c", script}}, supervision);
}

TEST(OutputOf, KillsAProgramThatOverstaysWithWhatItStarted) {
  const testing::Scratch scratch;
  std::stop_source stop;
  // The lock is the sleeper's for as long as it lives.
  const std::jthread stopper([&](const std::stop_token& done) {
    while (!readFile(scratch.path() + "/locked") && systemClock().sleep(10ms, done)) continue;
    stop.request_stop();
  });
  EXPECT_TRUE(shell(fmt::format("cd {}; flock . sh -c 'touch locked; sleep 600' & wait", scratch.path()),
                    {.limit = 1min, .stop = stop.get_token()})
                  .failedWith(Fault::Cancelled));
  EXPECT_TRUE(shell(fmt::format("flock {} true", scratch.path())));
  EXPECT_EQ(shell("exec >&-; sleep 600", {50ms}).error().message,
            "sh did not finish in 50ms, and was killed");
}

TEST(OutputOf, DoesNotWaitForADaemonThatKeepsThePipe) {
  const auto daemon = parseInteger<pid_t>(trimmed(shell("sleep 600 2>&- & echo $!").value()));
  EXPECT_EQ(::kill(daemon.value(), SIGKILL), 0);
}

TEST(OutputOf, RefusesEndlessOutput) {
  EXPECT_THAT(shell("yes").error().message, HasSubstr("over the limit of 1 MiB"));
}

}  // namespace
}  // namespace ebb
