#include "kube/proxy.h"

#include <gtest/gtest.h>

#include "ebb/api/meta.h"

namespace ebb::kube {
namespace {

std::string proxyWith(const std::string& url, const StringMap& variables) {
  return proxyFor(url, [&](const char* name) { return valueOf(variables, name); });
}

TEST(Proxy, IsChosenByTheSchemeAndUpperCaseWins) {
  EXPECT_EQ(proxyWith("https://api.test", {{"HTTPS_PROXY", "upper"}, {"https_proxy", "lower"}}), "upper");
  EXPECT_EQ(proxyWith("https://api.test", {{"https_proxy", "lower"}}), "lower");
  EXPECT_EQ(proxyWith("http://api.test", {{"HTTP_PROXY", "plain"}, {"HTTPS_PROXY", "secure"}}), "plain");
  EXPECT_EQ(proxyWith("HTTP://api.test", {{"HTTP_PROXY", "plain"}, {"HTTPS_PROXY", "secure"}}), "plain");
  EXPECT_EQ(proxyWith("https://api.test", {{"ALL_PROXY", "all"}, {"HTTP_PROXY", "plain"}}), "");
}

TEST(Proxy, IsSkippedForLoopbackAndForWhatNoProxyNames) {
  for (const auto& [url, exceptions, direct] : std::to_array<std::tuple<const char*, const char*, bool>>({
           {"https://localhost:6443", "", true},
           {"https://127.0.0.2:6443/", "", true},
           {"https://[::1]:6443", "", true},
           {"https://api.test", "other, *", true},
           {"https://API.corp.test", " *.Corp.test ", true},
           {"https://corp.test", "*.corp.test,.corp.test", false},
           {"https://api.corp.test", "corp.test", true},
           {"https://mycorp.test", "corp.test", false},
           {"https://api.test", "api.test:443", true},
           {"https://api.test:6443", "api.test:443", false},
           {"https://user:p%40ss@api.test/a:1", "api.test:443", true},
           {"https://api.test?next=other.test", "other.test", false},
           {"HTTPS://api.test#x", "api.test:443", true},
           {"https://[fe80::1%25eth0]:6443", "fe80::/10", true},
           {"https://10.1.2.3", "10.0.0.0/8", true},
           {"https://10.1.2.3", "10.0.0.0/16,::/0,10.0.0.0/x,:", false},
           {"https://[fd00::1]:6443", "[fd00:0::1]:6443", true},
       }))
    EXPECT_EQ(proxyWith(url, {{"HTTPS_PROXY", "proxy"}, {"no_proxy", exceptions}}).empty(), direct) << url;
}

}  // namespace
}  // namespace ebb::kube
