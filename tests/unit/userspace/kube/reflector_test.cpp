#include <gmock/gmock.h>

#include "kube/core.h"
#include "kube/reply.h"
#include "kube/store.h"
#include "unit/support/scripted_api.h"

namespace ebb::kube {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Json object(const std::string& name, const std::string& uid, const std::string& version) {
  return {{"metadata", {{"name", name}, {"uid", uid}, {"resourceVersion", version}}}};
}

Json page(const std::string& version, const std::vector<Json>& items, const std::string& next = "") {
  return {{"metadata", {{"resourceVersion", version}, {"continue", next}}}, {"items", items}};
}

std::string event(const char* type, const Json& subject) {
  return Json{{"type", type}, {"object", subject}}.dump() + "\n";
}

class Reflecting : public ::testing::Test, public testing::ScriptedCluster {
 protected:
  Reflecting() {
    store.onChange([this](const Change<Object>& change) {
      const char* kind = change.before ? "~" : "+";
      changes.push_back(fmt::format("{}{}{}", change.after ? kind : "-", change.latest().meta.uid,
                                    change.late ? " late" : ""));
    });
  }

  // Until the script is used up.
  void run(const std::string& fields = "", bool cached = false) {
    std::stop_source stop;
    api->whenExhausted = [&] { stop.request_stop(); };
    Reflector({.resource = kNodes.resource, .fields = fields, .cached = cached}, store)
        .run(client.until(stop.get_token()));
  }

  [[nodiscard]] const std::string& path(size_t request) const { return api->requests.at(request).path; }

  Store<Object> store{parseObject};
  std::vector<std::string> changes;
};

TEST_F(Reflecting, AnExpiredContinueTokenDiscardsThePartialList) {
  api->reply(200, page("1", {object("a", "a1", "1")}, "next"));
  api->reply(410, Json::object());
  api->reply(200, page("2", {object("b", "b1", "2")}));
  run();
  EXPECT_THAT(changes, ElementsAre("+b1 late"));
  EXPECT_THAT(path(1), HasSubstr("continue=next"));
  EXPECT_THAT(path(2), Not(HasSubstr("continue")));
}

TEST_F(Reflecting, AListFromTheCacheIsPagedAndNeverGoesBackInTime) {
  api->reply(200, page("7", {}));
  api->reply(200, page("7", {object("a", "a1", "1")}));
  api->reply(410, Json::object());
  api->reply(504, {{"details", {{"causes", Json::array({{{"reason", "ResourceVersionTooLarge"}}})}}}});
  api->reply(200, page("9", {}));
  run("", /*cached=*/true);
  EXPECT_THAT(path(0), ::testing::EndsWith("resourceVersion=0"));
  EXPECT_THAT(path(1), ::testing::EndsWith("limit=500&resourceVersionMatch=Exact&resourceVersion=7"));
  EXPECT_THAT(path(3), ::testing::EndsWith("resourceVersion=7"));
  EXPECT_THAT(path(4), ::testing::EndsWith("limit=500"));
  EXPECT_THAT(changes, ElementsAre("+a1 late", "-a1 late"));
}

TEST_F(Reflecting, ACleanCloseResumesFromTheLastEventOrBookmark) {
  api->reply(200, page("1", {}));
  api->reply(200, event("ADDED", object("a", "a1", "2")) + event("BOOKMARK", object("", "", "7")));
  api->reply(200, event("DELETED", object("a", "a1", "8")));
  run();
  EXPECT_THAT(path(2), HasSubstr("resourceVersion=7"));
  EXPECT_THAT(changes, ElementsAre("+a1", "~a1", "-a1"));
  EXPECT_TRUE(clock.slept().empty());
}

TEST_F(Reflecting, EitherFormOf410RelistsAndReportsWhatChangedInTheGap) {
  api->reply(200, page("1", {object("a", "a1", "1"), object("b", "b1", "1"), object("c", "c1", "1")}));
  api->reply(200, event("ERROR", {{"code", 410}, {"metadata", {{"resourceVersion", "99"}}}}));
  api->reply(200, page("5", {object("b", "b2", "4"), object("c", "c1", "1")}));
  api->reply(410, Json::object());
  api->reply(200, page("6", {}));
  run("metadata.name=x");
  EXPECT_THAT(path(2), HasSubstr("NotOlderThan&resourceVersion=1"));
  EXPECT_THAT(changes, ElementsAre("+a1 late", "+b1 late", "+c1 late", "-a1 late", "-b1 late", "+b2 late",
                                   "-b2 late", "-c1 late"));
}

TEST_F(Reflecting, FailuresBackOffAndResumeWithoutRelisting) {
  api->reply(200, page("1", {}));
  for (int i = 0; i < 8; ++i) api->disconnect();
  api->reply(429, Json::object());
  api->reply(200, "");
  api->reply(200, event("ADDED", object("a", "a1", "2")) + R"({"type": "DELE)");
  run();
  for (size_t i = 1; i < api->requests.size(); ++i) EXPECT_THAT(path(i), HasSubstr("watch=true"));
  ASSERT_EQ(clock.slept().size(), 10);
  EXPECT_LE(clock.slept().front(), 800ms);
  EXPECT_THAT(clock.slept().back(), ::testing::AllOf(::testing::Ge(15s), ::testing::Le(30s)));
  EXPECT_THAT(changes, ElementsAre("+a1 late"));
}

TEST_F(Reflecting, AReplyThatIsNoListIsNotAnEmptyOne) {
  api->reply(200, Json::object());
  api->reply(200, "<html>");
  run();
  EXPECT_FALSE(store.synced());
}

TEST_F(Reflecting, RetryAfterIsHonouredTenTimes) {
  for (int i = 0; i < 10; ++i) api->reply(429, Json::object(), 3s);
  EXPECT_TRUE(client.get(kNodes, "a").failedWith(Fault::Throttled));
  EXPECT_THAT(clock.slept(),
              ::testing::AllOf(::testing::SizeIs(9),
                               ::testing::Each(::testing::AllOf(::testing::Ge(3s), ::testing::Le(4500ms)))));
}

TEST_F(Reflecting, Only404sThatNameTheObjectMeanThatItIsAbsent) {
  api->replyNotFound();
  api->reply(404, "404 page not found");
  EXPECT_TRUE(client.get(kNodes, "a").failedWith(Fault::NotFound));
  EXPECT_TRUE(client.get(kNodes, "a").failedWith(Fault::UnknownKind));
}

TEST_F(Reflecting, ADeleteNeedsANameAndAUid) {
  EXPECT_TRUE(client.remove({kNodes.resource, ""}, {"uid"}).failedWith(Fault::Invalid));
  EXPECT_TRUE(client.remove({kNodes.resource, "a"}, {}).failedWith(Fault::Invalid));
}

TEST_F(Reflecting, WhatHappensWhileAWatchIsThrottledIsLate) {
  api->reply(200, page("1", {}));
  api->reply(429, Json::object(), 3s);
  api->reply(200, event("ADDED", object("a", "a1", "2")));
  run();
  EXPECT_THAT(changes, ElementsAre("+a1 late"));
}

// Opens the watch, and then says nothing.
struct Mute final : Transport {
  Result<Response> send(const Request& request, const std::stop_token& /*stop*/) override {
    request.stream("");
    clock.advance(request.timeout);
    return fail(Fault::Unavailable, "no answer");
  }

  testing::FakeClock clock;
};

TEST_F(Reflecting, AQuietWatchIsNoFailureToBackOffFrom) {
  const auto mute = std::make_shared<Mute>();
  EXPECT_TRUE(Reflector({kNodes.resource}, store).watch(Client(mute, mute->clock)));
}

// Each watch has an event at once, and `second` after `pause`. Then it breaks. The ninth stops the client.
struct Flapping final : Transport {
  Result<Response> send(const Request& request, const std::stop_token& /*stop*/) override {
    if (!request.stream) return Response{.status = 200, .body = page("1", {}).dump()};
    if (++watches == 9) stop.request_stop();
    request.stream(event("ADDED", object("a", "a1", std::to_string(watches))));
    clock.advance(pause);
    request.stream(second);
    return fail(Fault::Unavailable, "the connection was reset");
  }

  Duration pause{};
  std::string second;
  int watches = 0;
  std::stop_source stop;
  testing::FakeClock clock;
};

TEST_F(Reflecting, OnlyAWatchThatHadCaughtUpEndsTheBackoff) {
  const auto longestWait = [&](Duration pause, const std::string& second) {
    const auto server = std::make_shared<Flapping>();
    server->pause = pause;
    server->second = second;
    Reflector({kNodes.resource}, store).run(Client(server, server->clock).until(server->stop.get_token()));
    return std::ranges::max(server->clock.slept());
  };
  const std::string change = event("MODIFIED", object("a", "a1", "99"));
  EXPECT_LE(longestWait(2s, change), 800ms);
  EXPECT_GE(longestWait(10ms, change), 15s);
  EXPECT_GE(longestWait(2s, R"({"type": "DELE)"), 15s);
  EXPECT_GE(longestWait(2s, change + event("ERROR", {{"code", 410}})), 15s);
}

TEST_F(Reflecting, APageThatIsTooLargeIsAskedForInSmallerOnesFromStorage) {
  api->reply(200, std::string(kMaxReplyBytes + 1, ' '));
  api->reply(200, page("1", {object("a", "a1", "1")}, "next"));
  api->reply(200, page("1", {object("b", "b1", "1")}));
  run("spec.nodeName=x");
  EXPECT_THAT(path(1), ::testing::EndsWith("limit=62"));
  EXPECT_THAT(path(2), ::testing::EndsWith("limit=124&continue=next"));
  EXPECT_THAT(changes, ElementsAre("+a1 late", "+b1 late"));
}

TEST_F(Reflecting, AnObjectTooLargeForAnyPageIsAnErrorAndNoAbsence) {
  const Json huge = std::string(kMaxReplyBytes + 1, ' ');
  for (int i = 0; i < 4; ++i) api->reply(200, huge);
  EXPECT_THAT(client.list(kNodes).error().message, HasSubstr("over the limit of 32 MiB"));
  EXPECT_THAT(path(3), ::testing::EndsWith("limit=1"));
}

TEST_F(Reflecting, AnEventWhoseKeyWouldBeAmbiguousIsPassedByAList) {
  api->reply(200, page("1", {}));
  api->reply(200, event("ADDED", object("a/b", "ab", "2")));
  api->reply(200, page("3", {object("a", "a1", "3")}));
  run();
  EXPECT_THAT(changes, ElementsAre("+a1 late"));
}

TEST_F(Reflecting, AnEventThatIsTooLargeIsPassedByAList) {
  api->reply(200, page("1", {object("a", "a1", "1")}));
  api->reply(200, std::string(kMaxWatchEventBytes + 1, 'x'));
  api->reply(200, page("3", {}));
  api->reply(200, "");
  run();
  EXPECT_THAT(changes, ElementsAre("+a1 late", "-a1 late"));
  EXPECT_THAT(path(3), HasSubstr("resourceVersion=3"));
}

TEST_F(Reflecting, AContinueTokenThatLeadsToItselfEndsTheList) {
  api->reply(200, page("1", {}, "same"));
  api->reply(200, page("1", {}, "same"));
  EXPECT_TRUE(client.list(kNodes).failedWith(Fault::Unavailable));
}

TEST(Reply, IsReadAroundWhatIsTooDeepOrHasTooManyDigits) {
  const auto nested = [](size_t depth, const std::string& core) {
    return R"({"a":)" + std::string(depth, '[') + core + std::string(depth, ']') +
           R"(,"b":"\"[100000000000000000000"})";
  };
  json::Document document;
  EXPECT_EQ(parseReply(document, nested(10'000, R"("]")")).value().serialized(), nested(126, "null"));
  EXPECT_EQ(parseReply(document, nested(1, "-100000000000000000000")).value()["a"].items().at(0).number(),
            -1e20);
  EXPECT_FALSE(parseReply(document, nested(10'000, "1").substr(0, 15'000)));
}

TEST_F(Reflecting, RetryAfterIsHonouredAfterTheClientHasGivenUp) {
  for (int i = 0; i < 25; ++i) api->reply(429, Json::object(), 3s);
  run();
  EXPECT_THAT(clock.slept(), ::testing::AllOf(::testing::SizeIs(25), ::testing::Each(::testing::Ge(3s))));
}

TEST_F(Reflecting, AKindThatIsNotServedIsAnnouncedOnceAndIsNoFailedList) {
  int announced = 0;
  store.onUnserved([&] { ++announced; });
  api->reply(503, Json::object());
  run();
  EXPECT_FALSE(store.unserved());
  for (int i = 0; i < 2; ++i) api->reply(404, Json::object());
  run();
  EXPECT_TRUE(store.unserved());
  EXPECT_EQ(announced, 1);
  api->reply(200, page("1", {}));
  run();
  EXPECT_TRUE(store.synced() && !store.unserved());
}

}  // namespace
}  // namespace ebb::kube
