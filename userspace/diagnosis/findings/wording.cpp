#include "diagnosis/findings/wording.h"

#include "base/decode.h"
#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/harms.h"
#include "diagnosis/findings/reasons.h"
#include "diagnosis/findings/remedies.h"
#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

// This is absent if it needs a fact that is not known.
using Words = std::optional<std::string>;

Words graceOf(const Facts& facts) {
  if (!facts.killed) return std::nullopt;
  if (!facts.seconds) return "the kubelet chose how long to wait";
  return facts.seconds == 0 ? "a forced delete allows 2 s"
                            : fmt::format("the grace period is {} s", *facts.seconds);
}

Words portNumbersOf(const Facts& facts) {
  if (!facts.ports) return std::nullopt;
  std::vector<std::string> numbers;
  for (const uint32_t port : *facts.ports) numbers.push_back(std::to_string(port));
  return join(numbers, ", ");
}

Words portsOf(const Facts& facts) {
  const Words numbers = portNumbersOf(facts);
  return numbers ? Words((facts.ports->size() > 1 ? "ports " : "port ") + *numbers) : std::nullopt;
}

Words sizeOf(std::optional<int64_t> bytes) {
  constexpr int64_t kHalf = int64_t{512} * 1024;
  return bytes ? Words(fmt::format("{}Mi", (*bytes / kHalf + 1) / 2)) : std::nullopt;
}

Words componentOf(const Facts& facts) {
  if (facts.component == Component::Runtime) return "The container runtime";
  return facts.component == Component::Shim ? "The pod's shim" : "The kubelet";
}

// These are the names that are not simply one fact.
constexpr auto kPhrases = std::to_array<std::pair<std::string_view, Words (*)(const Facts&)>>({
    {"s", [](const Facts& f) -> Words { return f.count == 1 ? "" : "s"; }},
    {"were", [](const Facts& f) -> Words { return f.count == 1 ? "was" : "were"; }},
    {"others", [](const Facts& f) { return f.count > 1 ? Words(std::to_string(*f.count - 1)) : std::nullopt; }},
    {"cores",
     [](const Facts& f) -> Words {
       return fmt::format("{:.1f}", std::max(static_cast<double>(f.percent.value_or(0)) / 100, 0.1));
     }},
    // A shim mounts nothing but the root file systems of its containers.
    {"itsMount",
     [](const Facts& f) -> Words {
       return f.component == Component::Shim ? "a container's root file system" : "a file system";
     }},
    {"component", componentOf},
    {"grace", graceOf},
    {"size", [](const Facts& f) { return sizeOf(f.bytes); }},
    {"limitSize", [](const Facts& f) { return sizeOf(f.limit); }},
    {"port", portNumbersOf},
    {"ports", portsOf},
});

template <class T>
Words wordsOfMember(std::string_view name, const T& member) {
  if constexpr (json::kIsA<T, std::optional>) {
    return member ? wordsOfMember(name, *member) : std::nullopt;
  } else if constexpr (std::is_same_v<T, Process>) {
    return named(member);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return name.ends_with("Ms") ? formatMillis(member) : std::to_string(member);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return member.empty() ? std::nullopt : Words(member);
  } else {
    return std::nullopt;
  }
}

Words wordsOfName(std::string_view name, const Facts& facts) {
  if (const size_t slash = name.find('/'); slash != std::string_view::npos)
    return std::string(facts.current ? name.substr(0, slash) : name.substr(slash + 1));
  for (const auto& [key, phrase] : kPhrases) {
    if (key == name) return phrase(facts);
  }
  Words words = wordsOfMember(name, valueOf(facts.names, name));
  Facts::fields(facts, [&](std::string_view key, const auto& member) {
    if (key == name) words = wordsOfMember(name, member);
  });
  return words;
}

// Only the table's text is parsed, so brackets in a name from the cluster stay text.
// NOLINTNEXTLINE(misc-no-recursion): a clause contains no clause.
Words filledIn(std::string_view sentence, const Facts& facts) {
  std::string text;
  for (size_t open = 0; (open = sentence.find_first_of("{[")) != std::string_view::npos;) {
    const bool isClause = sentence[open] == '[';
    const size_t close = sentence.find(isClause ? ']' : '}', open);
    const std::string_view inner = sentence.substr(open + 1, close - open - 1);
    Words words = isClause ? std::nullopt : wordsOfName(inner, facts);
    if (!isClause && !words) return std::nullopt;
    for (const std::string_view clause : split(inner, "|")) {
      if (!words) words = filledIn(clause, facts);
    }
    text.append(sentence.substr(0, open)).append(words.value_or(""));
    sentence.remove_prefix(close + 1);
  }
  return text.append(sentence);
}

// An empty sentence is that of a name that this release does not know.
void rewrite(std::string& text, std::string_view sentence, const Facts& facts) {
  if (const Words words = sentence.empty() ? std::nullopt : filledIn(sentence, facts))
    text = truncated(*words, kMaxText);
}

void rewriteDetail(std::string& detail, std::string_view usual, const Facts& facts) {
  rewrite(detail, facts.reason ? rowOf(kReasons, *facts.reason).detail : usual, facts);
}

void rewriteFix(std::string& fix, const Remedy& remedy, Facts facts) {
  if (remedy.seconds) facts.seconds = remedy.seconds;
  if (const auto& names = remedy.containers)
    facts.names["containers"] =
        (names->size() > 1 ? "the containers " : "the container ") + join(*names, ", ");
  std::string sentence(rowOf(kRemedies, remedy.kind).fix);
  if (remedy.caveat) {
    const std::string_view caveat = rowOf(kReasons, *remedy.caveat).detail;
    sentence = sentence.empty() || caveat.empty() ? "" : fmt::format("{} {}", sentence, caveat);
  }
  rewrite(fix, sentence, facts);
}

}  // namespace

void putIntoWords(Cause& cause) {
  if (!cause.remedy) return;
  Facts facts = cause.facts;
  facts.names["culprit"] = cause.culprit;
  rewriteDetail(cause.detail, rowOf(kCauses, cause.code).detail, facts);
  rewriteFix(cause.fix, *cause.remedy, std::move(facts));
  if (auto& wait = cause.waitingOn) {
    facts = wait->facts;
    if (wait->idleMs) facts.names["idleMs"] = formatMillis(*wait->idleMs);
    rewriteDetail(wait->detail, rowOf(kWaits, wait->kind).detail, facts);
  }
}

void putIntoWords(Harm& harm) {
  if (!harm.remedy) return;
  rewriteDetail(harm.detail, rowOf(kHarms, harm.code).detail, harm.facts);
  rewriteFix(harm.fix, *harm.remedy, harm.facts);
}

void putIntoWords(TeardownStatus& status) {
  for (Cause& cause : status.causes) putIntoWords(cause);
  for (Harm& harm : status.harms) putIntoWords(harm);
}

std::string sentenceOf(const Facts& facts) {
  std::string text;
  rewriteDetail(text, "", facts);
  return text;
}

std::string named(const Process& process) {
  return process.pid == 0 ? "the main process" : fmt::format("{} (pid {})", process.comm, process.pid);
}

}  // namespace ebb::diagnosis
