#include "kube/config.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/text.h"
#include "kube/credentials.h"
#include "unit/support/fake_clock.h"
#include "unit/support/scratch.h"

namespace ebb::kube {
namespace {

using ::testing::HasSubstr;

std::string kubeconfig(const std::string& server, const std::string& user) {
  return fmt::format(
      "current-context: c\ncontexts:\n- name: c\n  context: {{cluster: k, user: u, namespace: shop}}\n"
      "clusters:\n- name: k\n  cluster: {{server: '{}', certificate-authority-data: UEVN}}\nusers:\n- name: "
      "u\n  user: {}\n",
      server, user);
}

class Kubeconfig : public ::testing::Test {
 protected:
  Result<Config> load(const std::string& text) {
    return loadConfig({.kubeconfig = scratch.write("config", text)});
  }

  testing::Scratch scratch;
  testing::FakeClock clock;
};

TEST_F(Kubeconfig, ReadsTheSameHoweverItWasSaved) {
  const std::string clean = kubeconfig("https://a:6443/", "{token: t}");
  std::string crlf;
  for (const char c : clean) crlf += c == '\n' ? std::string("\r\n") : std::string(1, c);
  // As PowerShell's > writes it.
  std::string utf16 = "\xff\xfe";
  for (const char c : crlf) utf16 += {c, '\0'};
  for (const std::string& text : {clean, crlf, utf16, kubeconfig("https://a:6443", "{<<: {token: t}}"),
                                  "\xef\xbb\xbf" + clean, "# mine\n---\n\n" + clean + "unknown: 1\n"}) {
    const Config config = load(text).value();
    EXPECT_EQ(join({config.server, config.authority.data, config.token.data, config.ns}, " "),
              "https://a:6443 PEM t shop");
  }
}

TEST_F(Kubeconfig, KubercDecidesWhichPluginMayRun) {
  const auto refusalOf = [&](const std::string& kuberc, const std::string& command = "sh") {
    const auto config = loadConfig(
        {.kubeconfig = scratch.write("config", kubeconfig("a", "{exec: {command: " + command + "}}")),
         .kuberc = kuberc == "off" ? kuberc : scratch.write("kuberc", kuberc),
         .programPath = "/nowhere:/bin"});
    return config ? "" : config.error().message;
  };
  const std::string allow = "credentialPluginPolicy: Allowlist\r\ncredentialPluginAllowlist: ";
  for (const std::string& kuberc :
       std::vector<std::string>{"", "off", "aliases: []", "credentialPluginPolicy: AllowAll",
                                allow + "[{name: sh}]", allow + "[{name: x}, {command: /bin/sh}]"})
    EXPECT_EQ(refusalOf(kuberc), "") << kuberc;
  EXPECT_EQ(refusalOf(allow + "[{name: sh}]", "/bin/sh"), "");
  EXPECT_THAT(refusalOf(allow + "[{name: sh}]", "/tmp/sh"),
              HasSubstr("Allowlist forbids the exec plugin /tmp/sh"));
  EXPECT_THAT(refusalOf("credentialPluginPolicy: DenyAll"), HasSubstr("DenyAll forbids"));
  EXPECT_THAT(refusalOf("credentialPluginPolicy: denyall"),
              HasSubstr("must be AllowAll, DenyAll or Allowlist"));
  EXPECT_THAT(refusalOf("credentialPluginAllowlist: [{name: sh}]"),
              HasSubstr("needs credentialPluginPolicy"));
  EXPECT_THAT(refusalOf("{"), HasSubstr("kuberc"));
}

TEST_F(Kubeconfig, InAListTheFirstFileToDefineANameWinsAndPathsAreItsOwn) {
  const std::string first = scratch.write("one/config", "users: [{name: u, user: {tokenFile: token}}]");
  const std::string second = scratch.write("two/config", kubeconfig("https://b", "{token: other}"));
  const Config config = loadConfig({.searchPath = "/missing:" + first + ":" + second}).value();
  EXPECT_EQ(config.token.path, scratch.path() + "/one/token");
  EXPECT_EQ(config.token.data, "");
}

TEST_F(Kubeconfig, SaysWhatIsWrong) {
  EXPECT_THAT(loadConfig({.kubeconfig = "/missing"}).error().message, HasSubstr("/missing"));
  EXPECT_THAT(loadConfig({.searchPath = "/missing", .serviceHost = ""}).error().message,
              HasSubstr("set KUBECONFIG"));
  EXPECT_THAT(load("").error().message, HasSubstr("no current-context"));
  EXPECT_THAT(load("current-context: x").error().message, HasSubstr("no context \"x\""));
  EXPECT_THAT(load(kubeconfig("https://a", "{auth-provider: {name: gcp}}")).error().message,
              HasSubstr("auth-provider is not supported"));
}

TEST_F(Kubeconfig, DataThatIsNotWholeBase64IsRefused) {
  for (const std::string data : {"Neë Méb", "UEVNUA", "REDACTED!!!!", "DATA+OMITTED..."}) {
    EXPECT_THAT(load(kubeconfig("https://a", "{client-key-data: " + data + "}")).error().message,
                HasSubstr("client-key-data is not base64"));
  }
  EXPECT_EQ(load(kubeconfig("https://a", "{client-key-data: UEVN\n    UA==}")).value().key.data, "PEMP");
}

TEST_F(Kubeconfig, TakesYesForTrueAndANumberForAName) {
  const auto insecure = [&](const std::string& word) {
    return load(
               "current-context: 1\ncontexts: [{name: 1, context: {cluster: 2}}]\n"
               "clusters: [{name: 2, cluster: {server: a, insecure-skip-tls-verify: " +
               word + "}}]")
        .value()
        .insecure;
  };
  EXPECT_TRUE(insecure("Yes"));
  EXPECT_FALSE(insecure("no"));
}

TEST_F(Kubeconfig, InAClusterAnIpv6HostIsBracketed) {
  EXPECT_EQ(loadConfig({.searchPath = "/missing", .serviceHost = "fd00::1", .servicePort = "443"})->server,
            "https://[fd00::1]:443");
}

TEST_F(Kubeconfig, ATokenFileIsReadAgainEachMinuteAndAfterA401) {
  scratch.write("token", "one\n");
  const Config config = load(kubeconfig("https://a", "{tokenFile: token}")).value();
  Credentials credentials(config, clock);
  EXPECT_EQ(credentials.current().value()->token, "one");
  scratch.write("token", "two");
  EXPECT_EQ(credentials.current().value()->token, "one");
  clock.advance(1min);
  EXPECT_EQ(credentials.current().value()->token, "two");
  scratch.write("token", "\xef\xbb\xbfthree\r\n");
  credentials.invalidate({.token = "one"});
  EXPECT_EQ(credentials.current().value()->token, "two");
  credentials.invalidate(*credentials.current().value());
  EXPECT_EQ(credentials.current().value()->token, "three");
}

TEST_F(Kubeconfig, AMissingTokenFileIsNotAMissingObject) {
  const Config config = load(kubeconfig("https://a", "{tokenFile: gone}")).value();
  EXPECT_TRUE(Credentials(config, clock).current().failedWith(Fault::Unauthorized));
}

TEST_F(Kubeconfig, APluginIsAskedAgainOnlyWhenItsCredentialExpires) {
  const std::string script = scratch.write(
      "plugin",
      fmt::format(
          R"(echo "$KUBERNETES_EXEC_INFO" >> "$0.log"; echo '{{"status": {{"token": "t", "expirationTimestamp": "{}"}}}}')",
          formatSeconds(clock.wall() + 1h)));
  const Config config =
      load(kubeconfig("https://a", "{exec: {command: sh, provideClusterInfo: true, args: [" + script + "]}}"))
          .value();
  Credentials credentials(config, clock);
  const auto asked = [&] {
    EXPECT_EQ(credentials.current().value()->token, "t");
    return std::ranges::count(readFile(script + ".log").value(), '\n');
  };
  EXPECT_EQ(asked(), 1);
  clock.advance(59min);
  EXPECT_EQ(asked(), 1);
  clock.advance(1min);
  EXPECT_EQ(asked(), 2);
  EXPECT_THAT(readFile(script + ".log").value(), HasSubstr(R"("server":"https://a")"));
}

}  // namespace
}  // namespace ebb::kube
