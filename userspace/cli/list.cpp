// Implements `ebb list`, which lists past teardowns, newest first.
#include <deque>

#include <nlohmann/json.hpp>

#include "base/yaml.h"
#include "cli/commands.h"
#include "cli/histories.h"
#include "cli/restarts.h"
#include "cli/suggestions.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

struct ListOptions {
  SubjectFlags subject;
  Duration since{};
  std::string format;
};

// Keeps only the text that will be printed for each record, because there may be 100,000.
class Listing {
 public:
  explicit Listing(std::string format) : format_(std::move(format)) {}

  void add(const PodTeardown& record) {
    add(record, record.spec.pod.ns, "pod/" + record.spec.pod.name, "ptd", printers::verdictOn(record.status));
  }
  void add(const NodeTeardown& record) {
    add(record, "-", "node/" + record.spec.node.name, "ntd", printers::verdictOn(record.status));
  }
  void add(const ContainerRestart& record) {
    add(record, record.spec.pod.ns, "pod/" + record.spec.pod.name, "crs",
        fmt::format("{}: restart {} of {}", record.status.trigger, record.status.count,
                    record.spec.container));
  }

  [[nodiscard]] bool empty() const { return entries_.empty(); }

  Result<> print() {
    std::ranges::stable_sort(entries_, std::greater{}, &Entry::startedAt);
    if (format_ == "text") return printTable();
    if (entries_.empty()) return writeOutput("[]\n");
    for (const Entry& entry : entries_) {
      const std::string item = fmt::format("[{}]", entry.text);
      if (format_ == "yaml") {
        EBB_TRY(writeOutput(yaml::dump(EBB_TRY(json::Document::of(item)).root())));
        continue;
      }
      // This is an array of one, without its brackets.
      const std::string indented = json::dump(Json::parse(item, nullptr, /*allow_exceptions=*/false), 2);
      EBB_TRY(
          writeOutput((&entry == &entries_.front() ? "[" : ",") + indented.substr(1, indented.size() - 3)));
    }
    return format_ == "json" ? writeOutput("\n]\n") : Result<>();
  }

 private:
  static constexpr std::array kColumns{"BEGAN", "NAMESPACE", "SUBJECT", "TOOK", "RESULT", "RECORD"};
  static constexpr size_t kResultColumn = 4;

  struct Entry {
    WallTime startedAt;
    std::string text;  // the object, or a line for each cell
    Style style;
  };

  void add(const auto& record, const std::string& ns, const std::string& subject, const char* shortKind,
           const std::string& result) {
    const TeardownStatus& status = record.status;
    std::vector cells{formatSeconds(status.startedAt),
                      ns,
                      subject,
                      formatMillis(status.durationMs) + (status.complete() ? "" : " so far"),
                      result,
                      fmt::format("{}/{}", shortKind, record.meta.name)};
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = cells[i].empty() ? "-" : printable(cells[i]);
      widths_.at(i) = std::max(widths_.at(i), cells[i].size());
    }
    std::string text = format_ == "text" ? join(cells, "\n") : json::dump(kube::toObject(record));
    text.shrink_to_fit();
    entries_.push_back({status.startedAt, std::move(text), printers::styleOf(status)});
  }

  [[nodiscard]] Result<> printTable() const {
    const Page blank = Page::forStandardOutput();
    const auto printRow = [&](const auto& cells, Style style) {
      Row row;
      for (size_t i = 0; i < kColumns.size(); ++i) {
        const size_t width = std::max(widths_.at(i), std::string_view(kColumns.at(i)).size()) + 2;
        const std::string cell(cells.at(i));
        row.insert(row.end(), {{cell, i == kResultColumn ? style : Style::Plain},
                               std::string(width - cell.size(), ' ')});
      }
      Page page = blank;
      page.line(row);
      return writeOutput(page.text());
    };
    EBB_TRY(printRow(kColumns, Style::Plain));
    for (const Entry& entry : entries_) EBB_TRY(printRow(split(entry.text, "\n"), entry.style));
    return {};
  }

  std::string format_;
  std::deque<Entry> entries_;
  std::array<size_t, kColumns.size()> widths_{};
};

Result<> findTeardowns(const kube::Client& client, const Subject& subject, Duration since, Listing& listing) {
  Result<> read =
      eachPodRecord(client, subject, since, [&](const PodTeardown& record) { listing.add(record); });
  if (!read && !read.failedWith(Fault::Forbidden)) return read;
  if (!read) {
    for (const PodTeardown& record : EBB_TRY(listedStops(client, subject, since))) listing.add(record);
    writeError(fmt::format("{}\n", kOnlyHistories));
  } else {
    for (const NodeTeardown& record : EBB_TRY(nodeRecordsOf(client, subject, since))) listing.add(record);
  }
  for (const ContainerRestart& record : EBB_TRY(restartsOf(client, subject, since))) listing.add(record);
  return {};
}

Result<int> list(Session& session, const ListOptions& options) {
  const kube::Client client = EBB_TRY(session.client());
  Listing listing(options.format);
  Subject subject;
  if (options.subject.given()) {
    subject = EBB_TRY(session.subject(options.subject));
    EBB_TRY(findTeardowns(client, subject, options.since, listing));
  } else {
    EBB_TRY(session.inReadableNamespaces([&](const std::string& ns) {
      subject.ns = ns;
      return findTeardowns(client, subject, options.since, listing);
    }));
  }
  if (!listing.empty() || options.format != "text") {
    // `main` reports an error of the output.
    std::ignore = listing.print();
    return 0;
  }
  Page page = Page::forStandardOutput();
  page.line({fmt::format("No teardown of {} was found.{}", subject.text(), suggestionFor(client, subject))});
  print(page);
  return 0;
}

}  // namespace

Command listCommand(Flags& program) {
  auto options = std::make_shared<ListOptions>();
  Flags flags = program.command(
      "list", "List past teardowns and restarts, newest first; without a subject, in every namespace");
  options->subject.declare(flags);
  flags.option("--since", options->since, "How far back to look; by default, as far as records are kept");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return list(session, *options); }};
}

}  // namespace ebb::cli
