#include "kube/transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <vector>

#include <curl/curl.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "kube/credentials.h"
#include "kube/proxy.h"
#include "kube/reply.h"
#include "kube/server_clock.h"
#include "kube/url.h"

namespace ebb::kube {
namespace {

// A burst of requests opens a connection for each. The newest idle one is always reused, so the others age.
constexpr Duration kIdleTimeout = 30s;

using HeaderList = Handle<curl_slist, curl_slist_free_all>;

HeaderList listOf(const std::vector<std::string>& lines) {
  curl_slist* list = nullptr;
  for (const std::string& line : lines) list = curl_slist_append(list, line.c_str());
  return HeaderList(list);
}

// TCP keep-alives detect a dead peer on an idle connection. This timeout detects it on a busy one.
int limitUnacknowledged(void* /*context*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  const unsigned millis = 45'000;
  ::setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &millis, sizeof(millis));
  return CURL_SOCKOPT_OK;
}

// Returns the system's certificate authorities as PEM. A static program runs on any distribution, so it looks
// where kubectl looks. OpenSSL would read only those files of a directory that are named after a hash.
std::string readSystemAuthorities() {
  std::string file = environment("SSL_CERT_FILE");
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (file.empty() && ::access(bundle, R_OK) == 0) file = bundle;
  }
  std::string pem = readFile(file).value_or("");
  const std::string directories = environment("SSL_CERT_DIR");
  for (const std::string_view directory : split(directories, ":")) {
    std::error_code error;
    for (std::filesystem::directory_iterator each(directory, error), end; !error && each != end;
         each.increment(error))
      pem += "\n" + readFile(each->path()).value_or("");
  }
  return pem;
}

// A connection is reused for several requests. The multi handle lets another thread interrupt a request.
struct Connection {
  Handle<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  Handle<CURL, curl_easy_cleanup> easy{curl_easy_init()};
  BootTime idleSince;
};

class Exchange : Immovable {
 public:
  Exchange(Connection& connection, const Config& config, const Request& request, const Clock& clock)
      : multi_(connection.multi.get()),
        easy_(connection.easy.get()),
        config_(config),
        request_(request),
        clock_(clock) {}

  Result<Response> run(const Identity& identity, const std::string& userAgent, const std::stop_token& stop) {
    curl_easy_reset(easy_);
    address();
    secure(identity);
    compose(identity, userAgent);
    const BootTime sent = clock_.now();
    curl_multi_add_handle(multi_, easy_);
    const std::optional<CURLcode> code = transfer(stop);
    curl_multi_remove_handle(multi_, easy_);

    if (stop.stop_requested() && code != CURLE_OK) return fail(Fault::Cancelled, "stopped");
    if (code != CURLE_OK && !declined_) return explain(code);
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy_, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0) response_.retryAfter = std::chrono::seconds(std::min<curl_off_t>(seconds, 300));
    if (const auto said = date(); said && config_.isApiServer) serverClock().hear(*said, sent);
    response_.status = status();
    return std::move(response_);
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(easy_, option, value); }

  void setBlob(CURLoption option, std::string pem) {
    curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void address() {
    std::string server = config_.server;
    if (!config_.tlsServerName.empty()) {
      // Put the certificate's name in the URL, but connect to the configured address.
      Url url(server);
      connectTo_ = listOf({"::" + url.get(CURLUPART_HOST) + ":"});
      set(CURLOPT_CONNECT_TO, connectTo_.get());
      url.set(CURLUPART_HOST, config_.tlsServerName);
      server = url.get(CURLUPART_URL);
      if (server.ends_with('/')) server.pop_back();
    }
    set(CURLOPT_URL, (server + request_.path).c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");

    set(CURLOPT_PROXY,
        (config_.proxyUrl.empty() ? proxyFor(config_.server, environment) : config_.proxyUrl).c_str());
    set(CURLOPT_NOPROXY, "");
    // HTTP/2 gains nothing with one request at a time on a connection, and libcurl 7.88 mishandles its
    // resets.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    // Otherwise a request that has timed out waits for the thread that asks the name server.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TCP_KEEPIDLE, 30L);
    set(CURLOPT_TCP_KEEPINTVL, 5L);
    set(CURLOPT_SOCKOPTFUNCTION, limitUnacknowledged);
  }

  void secure(const Identity& identity) {
    set(CURLOPT_SSL_VERIFYPEER, config_.insecure ? 0L : 1L);
    set(CURLOPT_SSL_VERIFYHOST, config_.insecure ? 0L : 2L);
    // A cluster's own certificate authority replaces those of the system.
    if (identity.authority.empty()) {
      static const std::string kSystem = readSystemAuthorities();
      setBlob(CURLOPT_CAINFO_BLOB, kSystem);
    }
    setBlob(CURLOPT_CAINFO_BLOB, identity.authority);
    setBlob(CURLOPT_SSLCERT_BLOB, identity.certificate);
    setBlob(CURLOPT_SSLKEY_BLOB, identity.key);
  }

  void compose(const Identity& identity, const std::string& userAgent) {
    std::vector<std::string> lines = config_.headers;
    lines.push_back("Accept: " + request_.accept);
    // Like kubectl, never send a token without TLS.
    if (!identity.token.empty() && config_.server.starts_with("https://")) {
      lines.push_back("Authorization: Bearer " + identity.token);
    }
    if (!request_.body.empty()) {
      lines.insert(lines.end(), {"Content-Type: " + request_.contentType, "Expect:"});
      set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.data());
    }
    headers_ = listOf(lines);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    // The server pretty-prints for a client that calls itself curl, which doubles a list's size.
    set(CURLOPT_USERAGENT, userAgent.c_str());
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* data, size_t /*one*/, size_t size, void* self) {
          return static_cast<Exchange*>(self)->receive({data, size}) ? size : 0;
        });
  }

  [[nodiscard]] int status() const {
    long code = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  [[nodiscard]] std::optional<WallTime> date() const {
    curl_header* header = nullptr;
    if (curl_easy_header(easy_, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return std::nullopt;
    const time_t seconds = curl_getdate(header->value, nullptr);
    // Ignore a date after 2106, because an age calculated from it could overflow.
    if (seconds <= 0 || seconds > UINT32_MAX) return std::nullopt;
    return WallTime(std::chrono::seconds(seconds));
  }

  bool receive(std::string_view data) {
    if (request_.stream && status() == 200) {
      declined_ = !request_.stream(data);
      deadline_ = clock_.now() + request_.timeout;
      return !declined_;
    }
    response_.body += data;
    // Stop reading at the limit. parseReply rejects the body because of its length.
    declined_ = response_.body.size() > kMaxReplyBytes;
    return !declined_;
  }

  // Returns nothing if the deadline passes or a stop is requested first.
  std::optional<CURLcode> transfer(const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [this] { curl_multi_wakeup(multi_); });
    deadline_ = clock_.now() + request_.timeout;
    for (bool open = false; !stop.stop_requested() && clock_.now() < deadline_;) {
      int count = 0;
      curl_multi_perform(multi_, &count);
      // An empty piece tells the caller that the stream is open, because the first event may come much later.
      if (request_.stream && !declined_ && status() == 200 && !std::exchange(open, true)) receive("");
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) return done->data.result;
      const int64_t wait = std::max<int64_t>(toMillis(deadline_ - clock_.now()), 1);
      curl_multi_poll(multi_, nullptr, 0, static_cast<int>(wait), nullptr);
    }
    return std::nullopt;
  }

  [[nodiscard]] Error explain(std::optional<CURLcode> code) const {
    std::string why = "no answer in " + formatDuration(request_.timeout);
    if (code) why = detail_.front() != '\0' ? detail_.data() : curl_easy_strerror(*code);
    // A collector's URL can contain a password, so it is not repeated.
    if (!config_.isApiServer) return fail(Fault::Unavailable, "cannot reach the collector ({})", why);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      return fail(Fault::Unavailable,
                  "cannot trust the API server at {} ({}); check the kubeconfig's certificate-authority",
                  config_.server, why);
    }
    return fail(Fault::Unavailable,
                "cannot reach the API server at {} ({}); check that it runs and that the address is right",
                config_.server, why);
  }

  CURLM* multi_;
  CURL* easy_;
  const Config& config_;
  const Request& request_;
  const Clock& clock_;
  HeaderList headers_;
  HeaderList connectTo_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  Response response_;
  BootTime deadline_;
  bool declined_ = false;
};

class HttpTransport final : public Transport {
 public:
  HttpTransport(Config config, std::string userAgent, const Clock& clock)
      : config_(std::move(config)),
        userAgent_(std::move(userAgent)),
        clock_(clock),
        credentials_(config_, clock) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
  }

  Result<Response> send(const Request& request, const std::stop_token& stop) override {
    const auto identity = EBB_TRY(credentials_.current(stop));
    auto response = attempt(request, *identity, stop);
    if (!response || response->status != 401) return response;
    credentials_.invalidate(*identity);
    const auto renewed = EBB_TRY(credentials_.current(stop));
    return *renewed == *identity ? response : attempt(request, *renewed, stop);
  }

 private:
  Result<Response> attempt(const Request& request, const Identity& identity, const std::stop_token& stop) {
    Connection connection = request.stream ? Connection() : takeIdle();
    auto response = Exchange(connection, config_, request, clock_).run(identity, userAgent_, stop);
    curl_easy_reset(connection.easy.get());
    const std::scoped_lock lock(mutex_);
    connection.idleSince = clock_.now();
    std::erase_if(
        idle_, [&](const Connection& each) { return connection.idleSince - each.idleSince > kIdleTimeout; });
    if (response && !request.stream) idle_.push_back(std::move(connection));
    // If one connection failed, the idle connections are probably broken too.
    if (response.failedWith(Fault::Unavailable)) idle_.clear();
    return response;
  }

  Connection takeIdle() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return {};
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  Config config_;
  std::string userAgent_;
  const Clock& clock_;
  Credentials credentials_;
  std::mutex mutex_;
  std::vector<Connection> idle_;
};

}  // namespace

std::shared_ptr<Transport> makeHttpTransport(Config config, std::string userAgent, const Clock& clock) {
  return std::make_shared<HttpTransport>(std::move(config), std::move(userAgent), clock);
}

}  // namespace ebb::kube
