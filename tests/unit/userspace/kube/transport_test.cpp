#include "kube/transport.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>

#include <thread>

#include "unit/support/fake_clock.h"

namespace ebb::kube {
namespace {

// An HTTP server on the loopback interface that takes one step for each call.
class SteppedServer {
 public:
  SteppedServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    EXPECT_TRUE(::bind(listener_.get(), generic, size) == 0 && ::listen(listener_.get(), 8) == 0 &&
                ::getsockname(listener_.get(), generic, &size) == 0);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }

  [[nodiscard]] const std::string& url() const { return url_; }

  void accept() {
    peers_.push_back(
        {.fd = open_.emplace_back(::accept(listener_.get(), nullptr, nullptr)).get(), .events = POLLIN});
  }

  // Waits for a connection to have data. Answers a request and returns true, or returns false for a close.
  bool answer() {
    constexpr std::string_view kReply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    if (::poll(peers_.data(), peers_.size(), 60'000) <= 0) throw std::runtime_error("the client did nothing");
    pollfd& peer = *std::ranges::find_if(peers_, &pollfd::revents);
    std::array<char, 4096> request{};
    if (::read(peer.fd, request.data(), request.size()) > 0)
      return ::write(peer.fd, kReply.data(), kReply.size()) > 0;
    peer.fd = -1;
    return false;
  }

 private:
  Fd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string url_;
  std::vector<Fd> open_;
  std::vector<pollfd> peers_;
};

TEST(Transport, ClosesTheConnectionsOfABurstAndKeepsTheOneInUse) {
  const testing::FakeClock clock;
  SteppedServer server;
  const auto transport = makeHttpTransport({.server = server.url()}, "test", clock);
  const auto send = [&] { EXPECT_TRUE(transport->send({.path = "/"}, {})); };
  {
    const std::array burst{std::jthread(send), std::jthread(send), std::jthread(send)};
    for (size_t i = 0; i < burst.size(); ++i) server.accept();
    for (size_t i = 0; i < burst.size(); ++i) EXPECT_TRUE(server.answer());
  }
  const auto reusesAConnectionAfter = [&](Duration pause) {
    clock.advance(pause);
    const std::jthread client(send);
    return server.answer();
  };
  EXPECT_TRUE(reusesAConnectionAfter(10s));
  EXPECT_TRUE(reusesAConnectionAfter(10s));
  EXPECT_TRUE(reusesAConnectionAfter(1min));
  EXPECT_FALSE(server.answer());
  EXPECT_FALSE(server.answer());
  EXPECT_TRUE(reusesAConnectionAfter(1min));
}

}  // namespace
}  // namespace ebb::kube
