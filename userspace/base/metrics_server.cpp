#include <malloc.h>

#include <thread>

#include <httplib.h>

#include "base/metrics.h"
#include "base/text.h"

namespace ebb::metrics {
namespace {

constexpr Metric kHeap{"ebb_heap_live_bytes", "Heap memory that the program has allocated and not freed."};

httplib::Server::Handler probeHandler(std::function<Result<>()> probe) {
  return [probe = std::move(probe)](const httplib::Request& /*request*/, httplib::Response& response) {
    const Result<> result = probe();
    response.status = result ? 200 : 503;
    response.set_content((result ? "ok" : result.error().message) + "\n", "text/plain");
  };
}

class Server final : public Immovable {
 public:
  explicit Server(Probes probes) {
    http_.new_task_queue = [] { return new httplib::ThreadPool(2); };
    // A keep-alive connection would occupy one of the two threads.
    http_.set_keep_alive_max_count(1);
    http_.set_payload_max_length(0);
    // The library's default, SO_REUSEPORT, would let two processes share the port unnoticed.
    http_.set_socket_options([](int socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    });
    http_.Get("/metrics", [](const httplib::Request& /*request*/, httplib::Response& response) {
      const struct mallinfo2 heap = ::mallinfo2();
      set(kHeap, {}, static_cast<double>(heap.uordblks + heap.hblkhd));
      response.set_content(text(), "text/plain; version=0.0.4");
    });
    http_.Get("/healthz", probeHandler(std::move(probes.healthy)));
    http_.Get("/readyz", probeHandler(std::move(probes.ready)));
  }

  bool start(const std::string& host, uint16_t port) {
    if (!http_.bind_to_port(host, port)) return false;
    thread_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback onStop(stop, [this] { http_.stop(); });
      http_.listen_after_bind();
    });
    // Wait until the server runs, because stop() does nothing before that.
    while (!http_.is_running()) std::this_thread::yield();
    return true;
  }

 private:
  httplib::Server http_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Immovable>> serve(const std::string& address, Probes probes) {
  const size_t colon = address.rfind(':');
  const auto port =
      colon == std::string::npos ? std::nullopt : parseInteger<uint16_t>(address.substr(colon + 1));
  if (!port) return fail(Fault::Invalid, "--listen={} is not HOST:PORT or :PORT", address);
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  auto server = std::make_unique<Server>(std::move(probes));
  // "::" serves both IPv4 and IPv6, but fails if IPv6 is disabled.
  if (host.empty() ? !server->start("::", *port) && !server->start("0.0.0.0", *port)
                   : !server->start(host, *port)) {
    return fail(
        Fault::System, "cannot listen on {}; give --listen a free address of this machine{}", address,
        *port == 9464
            ? " (in the chart, agent.listen). OpenTelemetry's Prometheus exporter uses this port by default"
            : "");
  }
  return server;
}

}  // namespace ebb::metrics
