#include <gmock/gmock.h>

#include "base/metrics.h"
#include "controller/otlp/sink.h"
#include "unit/support/scripted_controller.h"

namespace ebb::otlp {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Settings settingsOf(StringMap variables) {
  variables.emplace("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318");
  return readSettings([&](const char* name) { return valueOf(variables, name); });
}

TEST(OtlpSettings, TheGeneralEndpointIsABaseAndTheOneForTracesIsNot) {
  const auto urlOf = [](const char* name, const char* value) {
    return settingsOf({{name, value}}).collector.server;
  };
  EXPECT_EQ(urlOf("OTEL_EXPORTER_OTLP_ENDPOINT", "https://c/otlp/\r\n"), "https://c/otlp/v1/traces");
  EXPECT_EQ(urlOf("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://c/in"), "http://c/in");
  EXPECT_EQ(urlOf("OTEL_SDK_DISABLED", "yes"), "http://collector:4318/v1/traces");
  EXPECT_EQ(urlOf("OTEL_SDK_DISABLED", "TRUE"), "");
  EXPECT_EQ(urlOf("OTEL_TRACES_EXPORTER", "none"), "");
  EXPECT_EQ(urlOf("OTEL_EXPORTER_OTLP_ENDPOINT", ""), "");
}

TEST(OtlpSettings, ABadValueIsIgnoredWithAWarningThatDoesNotRepeatIt) {
  EXPECT_THAT(settingsOf({{"OTEL_EXPORTER_OTLP_HEADERS", "key = a%2Cb==,"}}).collector.headers,
              ElementsAre("key: a,b=="));
  for (const auto& [name, value] : StringMap{{"OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0D%0AHost: b"},
                                             {"OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "secret"},
                                             {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                             {"OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"},
                                             {"OTEL_EXPORTER_OTLP_ENDPOINT", "secret:4317"},
                                             {"OTEL_RESOURCE_ATTRIBUTES", "a=b,secret"}}) {
    const Settings settings = settingsOf({{name, value}});
    EXPECT_THAT(settings.warnings,
                ElementsAre(::testing::AllOf(HasSubstr(name), ::testing::Not(HasSubstr("secret")))));
    EXPECT_TRUE(settings.collector.headers.empty() && !settings.resource.contains("a"));
  }
}

class Collector : public controller::ScriptedController {
 public:
  void finish(size_t teardowns) {
    for (size_t i = 0; i < teardowns; ++i)
      sink.accept({.pod = std::make_shared<PodTeardown>(), .finished = true});
  }

  size_t requestsAfter(Duration wait) {
    clock.advance(wait);
    settle(sink);
    return std::exchange(api->requests, {}).size();
  }

  static int64_t dropped(const char* reason) {
    return numberAfter(metrics::text(), fmt::format("ebb_otlp_spans_dropped_total{{reason=\"{}\"}}", reason))
        .value_or(-1);
  }

  OtlpSink sink{cluster, {}, api};
};

TEST_F(Collector, OnlyTheFourStatusesAndAFailedConnectionAreRetried) {
  for (const int status : {429, 502, 503, 504}) api->reply(status, "");
  api->disconnect();
  api->reply(500, "");
  const int64_t before = dropped("rejected");
  finish(2);
  for (const size_t expected : {1U, 1U, 1U, 1U, 1U, 1U, 0U}) EXPECT_EQ(requestsAfter(30s), expected);
  EXPECT_EQ(dropped("rejected") - before, 2);
}

TEST_F(Collector, ANewTraceDoesNotCutRetryAfterShort) {
  api->reply(429, "", 60s);
  finish(1);
  EXPECT_EQ(requestsAfter(1s), 1);
  finish(1);
  EXPECT_EQ(requestsAfter(59s), 0);
  for (int i = 0; i < 2; ++i) api->reply(200, "");
  EXPECT_EQ(requestsAfter(62s), 2);
}

TEST_F(Collector, WhatDoesNotFitOrWaitsTooLongIsCounted) {
  finish(OtlpSink::kMaxQueuedSpans + 3);
  EXPECT_EQ(requestsAfter(OtlpSink::kMaxAge + 1s), 0);
  EXPECT_EQ(dropped("queue_full"), 3);
  EXPECT_EQ(dropped("expired"), OtlpSink::kMaxQueuedSpans);
}

}  // namespace
}  // namespace ebb::otlp
