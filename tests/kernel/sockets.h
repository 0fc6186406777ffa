// Opens sockets for the kernel tests. An address is IPv6 if it contains a colon, and "::" is dual-stack.
#pragma once

#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/ioctl.h>

#include <array>
#include <string>
#include <thread>

#include "base/handle.h"

namespace ebb::testing {

inline void enterNewNetwork() {
  ::unshare(CLONE_NEWNET);
  const Fd any(::socket(AF_INET, SOCK_DGRAM, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  ::ioctl(any.get(), SIOCSIFFLAGS, &loopback);
}

// Returns no socket if `attach`, which is bind or connect, fails.
inline Fd socketAt(const char* address, int port, const auto& attach, int protocol = 0) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address, std::to_string(port).c_str(), &hints, &found) != 0) return {};
  const Handle<addrinfo, ::freeaddrinfo> owner(found);
  Fd socket(::socket(found->ai_family, (protocol == IPPROTO_UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC,
                     protocol));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  return attach(socket.get(), found->ai_addr, found->ai_addrlen) == 0 ? std::move(socket) : Fd();
}

inline Fd listenOn(const char* address, int port, int protocol = 0) {
  Fd listener = socketAt(address, port, ::bind, protocol);
  ::listen(listener.get(), 64);
  return listener;
}

// Debian's Linux 5.10 is built without MPTCP.
inline int mptcpIfAny() { return Fd(::socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP)) ? IPPROTO_MPTCP : 0; }

// Does not wait for an answer.
inline Fd startToConnect(const char* address, int port) {
  return socketAt(address, port, [](int socket, const sockaddr* to, socklen_t size) {
    ::fcntl(socket, F_SETFL, O_NONBLOCK);
    return ::connect(socket, to, size) == 0 || errno == EINPROGRESS ? 0 : -1;
  });
}

inline Fd connectTo(const char* address, int port) { return socketAt(address, port, ::connect); }
inline Fd acceptFrom(const Fd& listener) { return Fd(::accept(listener.get(), nullptr, nullptr)); }

inline void sendText(const Fd& socket, std::string_view text) {
  ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

// Returns once the other end has acknowledged the text, and so has finished its handshake.
inline void deliverText(const Fd& socket, std::string_view text) {
  sendText(socket, text);
  for (int unacknowledged = 0; ::ioctl(socket.get(), SIOCOUTQ, &unacknowledged) == 0 && unacknowledged > 0;)
    std::this_thread::yield();
}

// Returns an empty string if the connection was closed or reset.
inline std::string receiveText(const Fd& socket) {
  std::array<char, 256> text{};
  ::recv(socket.get(), text.data(), text.size() - 1, 0);
  return text.data();
}

}  // namespace ebb::testing
