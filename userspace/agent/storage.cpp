#include "agent/storage.h"

#include <sqlite3.h>

#include "base/files.h"
#include "base/log.h"
#include "base/metrics.h"
#include "diagnosis/pod/observation_json.h"

namespace ebb::agent {
namespace {

constexpr metrics::Metric kErrors{"ebb_storage_errors_total",
                                  "Failed reads and writes of the agent's state file."};

constexpr const char* kFile = "/agent.db";
constexpr const char* kSetAside = "/agent.db.corrupt";

Result<Fd> lockState(const std::string& directory) {
  auto lock = lockDirectory(directory);
  if (lock.failedWith(Fault::Conflict))
    return fail(Fault::Conflict, "another ebb-agent runs on this node (it holds {}); stop it first",
                directory);
  return lock;
}

void removeFiles(const std::string& directory) {
  for (const char* suffix : {"", "-wal", "-shm"}) ::unlink((directory + kFile + suffix).c_str());
}

// The directory itself remains if it is a mount point, as it is in a pod.
void removeEverything(const std::string& directory) {
  removeFiles(directory);
  ::unlink((directory + kSetAside).c_str());
  ::rmdir(directory.c_str());
}

// Compiling a statement costs as much as running it, so this reuses the connection's compiled statements.
int compile(sqlite3* database, const std::string& sql, sqlite3_stmt*& statement) {
  statement = nullptr;
  while ((statement = sqlite3_next_stmt(database, statement)) != nullptr) {
    if (sql == sqlite3_sql(statement)) return SQLITE_OK;
  }
  return sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr);
}

}  // namespace

void Storage::Closer::operator()(sqlite3* database) const {
  while (sqlite3_stmt* statement = sqlite3_next_stmt(database, nullptr)) sqlite3_finalize(statement);
  sqlite3_close(database);
}

Result<std::unique_ptr<Storage>> Storage::open(const std::string& directory, const std::string& bootId) {
  auto storage = std::make_unique<Storage>();
  if (const Result<> made = makeDirectories(directory); !made)
    return fail(made.error().fault, "{}; give --state-dir a writable directory", made.error().message);
  storage->directory_ = directory;
  storage->bootId_ = bootId;
  storage->lock_ = EBB_TRY(lockState(directory));
  const Result<> connected = storage->connect();
  if (connected.failedWith(Fault::Conflict)) return connected.error();
  return storage;
}

Result<> Storage::connect() {
  Result<> prepared = prepare();
  if (prepared.failedWith(Fault::Invalid)) {
    reportError(prepared.error());
    prepared = prepare();
  }
  behind_ = false;
  if (prepared) return {};
  if (!prepared.failedWith(Fault::Conflict)) reportError(prepared.error());
  database_.reset();
  return prepared;
}

void Storage::setAside() {
  database_.reset();
  ::rename((directory_ + kFile).c_str(), (directory_ + kSetAside).c_str());
  removeFiles(directory_);
}

Result<> Storage::prepare() {
  sqlite3* database = nullptr;
  sqlite3_open((directory_ + kFile).c_str(), &database);
  database_.reset(database);
  const int version = parseInteger<int>(EBB_TRY(execute("PRAGMA user_version")).at(0)).value_or(0);
  if (version > kStorageVersion) {
    return fail(Fault::Conflict,
                "{}{} has format {}, from a later release; run that release, or run `ebb-agent purge`",
                directory_, kFile, version);
  }
  if (const auto verdict = EBB_TRY(execute("PRAGMA quick_check(1)")); verdict.at(0) != "ok") {
    return fail(Fault::Invalid, "{}{}: it is corrupt", directory_, kFile);
  }
  for (const char* statement :
       {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", "PRAGMA cache_size = -128",
        "CREATE TABLE IF NOT EXISTS outbox (pod TEXT PRIMARY KEY, object TEXT NOT NULL)",
        "CREATE TABLE IF NOT EXISTS journal (pod TEXT NOT NULL, observation TEXT NOT NULL)",
        "CREATE INDEX IF NOT EXISTS journal_by_pod ON journal (pod)",
        "CREATE TABLE IF NOT EXISTS boot (id TEXT NOT NULL)"}) {
    EBB_TRY(execute(statement));
  }
  if (version != kStorageVersion) EBB_TRY(execute(fmt::format("PRAGMA user_version = {}", kStorageVersion)));
  if (EBB_TRY(execute("SELECT id FROM boot")) == std::vector{bootId_}) return {};
  EBB_TRY(execute("DELETE FROM journal"));
  EBB_TRY(execute("DELETE FROM boot"));
  EBB_TRY(execute("INSERT INTO boot VALUES (?)", {bootId_}));
  return {};
}

// Returns the first column of each row.
Result<std::vector<std::string>> Storage::execute(const std::string& sql,
                                                  std::initializer_list<std::string_view> parameters) {
  std::vector<std::string> column;
  if (!database_) return column;
  sqlite3_stmt* prepared = nullptr;
  int status = compile(database_.get(), sql, prepared);
  const Handle<sqlite3_stmt, sqlite3_reset> statement(prepared);
  if (status == SQLITE_OK) {
    int index = 0;
    for (const std::string_view text : parameters)
      sqlite3_bind_text(prepared, ++index, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
      const auto* text = static_cast<const char*>(sqlite3_column_blob(prepared, 0));
      column.emplace_back(text, text + sqlite3_column_bytes(prepared, 0));
    }
  }
  if (status == SQLITE_DONE) return column;
  const bool corrupt = status == SQLITE_CORRUPT || status == SQLITE_NOTADB;
  return fail(corrupt ? Fault::Invalid : Fault::System, "{}{}: {}", directory_, kFile,
              corrupt ? "it is corrupt" : sqlite3_errmsg(database_.get()));
}

void Storage::reportError(const Error& error) {
  metrics::count(kErrors);
  behind_ = true;
  const bool corrupt = error.fault == Fault::Invalid;
  if (std::exchange(lastError_, error.message) != error.message) {
    log::warn("{}; {}", error.message,
              corrupt ? fmt::format("moving it to {}{}", directory_, kSetAside)
                      : "records wait in memory until it can be written");
  }
  if (corrupt) setAside();
  if (database_) sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Storage::change(const std::string& sql, std::initializer_list<std::string_view> parameters) {
  const std::scoped_lock lock(mutex_);
  if (!database_ || behind_) return;
  const auto apply = [&]() -> Result<> {
    if (sqlite3_get_autocommit(database_.get()) != 0) EBB_TRY(execute("BEGIN"));
    EBB_TRY(execute(sql, parameters));
    return {};
  };
  if (const Result<> done = apply(); !done) reportError(done.error());
}

void Storage::commitChanges() {
  if (!database_ || sqlite3_get_autocommit(database_.get()) != 0) return;
  if (const auto done = execute("COMMIT"); !done) {
    reportError(done.error());
  } else if (!std::exchange(lastError_, "").empty()) {
    log::info("{}{} is up to date", directory_, kFile);
  }
}

void Storage::commit() {
  const std::scoped_lock lock(mutex_);
  commitChanges();
}

void Storage::sync() {
  const std::scoped_lock lock(mutex_);
  commitChanges();
  if (const auto done = execute("PRAGMA wal_checkpoint"); !done) reportError(done.error());
}

std::vector<std::string> Storage::startOver() {
  std::unique_lock lock(mutex_);
  const bool unread = !database_;
  if (unread && !connect()) {
    behind_ = true;
    return {};
  }
  behind_ = false;
  lock.unlock();
  auto found = unread ? records() : std::vector<std::string>();
  change("DELETE FROM outbox", {});
  change("DELETE FROM journal", {});
  return found;
}

std::vector<std::string> Storage::records() {
  const std::scoped_lock lock(mutex_);
  auto objects = execute("SELECT object FROM outbox ORDER BY rowid");
  if (!objects) reportError(objects.error());
  return objects.value_or(std::vector<std::string>());
}

// The column `pod` holds the record's name, which for a PodTeardown is the pod's UID.
void Storage::putRecord(const std::string& name, const std::string& object) {
  change("REPLACE INTO outbox VALUES (?, ?)", {name, object});
}
void Storage::removeRecord(const std::string& name) { change("DELETE FROM outbox WHERE pod = ?", {name}); }

std::vector<Observation> Storage::observations() {
  const std::scoped_lock lock(mutex_);
  const auto lines = execute("SELECT observation FROM journal ORDER BY rowid");
  if (!lines) reportError(lines.error());
  std::vector<Observation> all;
  json::Document document;
  for (const std::string& line : lines.value_or(std::vector<std::string>())) {
    if (auto observation = diagnosis::decodeObservation(document.parse(line).value_or(json::View())))
      all.push_back(std::move(*observation));
  }
  return all;
}

void Storage::append(const Observation& observation) {
  change("INSERT INTO journal VALUES (?, ?)",
         {podUidOf(observation), diagnosis::encodeObservation(observation)});
}

void Storage::forget(const std::string& podUid) { change("DELETE FROM journal WHERE pod = ?", {podUid}); }

void Storage::erase() {
  const std::scoped_lock lock(mutex_);
  database_.reset();
  removeEverything(directory_);
}

bool holdsStorage(const std::string& directory) { return ::access((directory + kFile).c_str(), F_OK) == 0; }

Result<> purgeStorage(const std::string& directory) {
  const auto lock = lockState(directory);
  if (lock) removeEverything(directory);
  return orGone(lock);
}

}  // namespace ebb::agent
