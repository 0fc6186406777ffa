#include "diagnosis/pod/ignore_list.h"

#include <arpa/inet.h>

#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

// The kernel keeps only this much of a process's name.
constexpr size_t kCommLength = 15;

std::string commKeyOf(std::string_view name) { return lowercase(trimmed(name.substr(0, kCommLength))); }

std::vector<std::string> findingCodes() {
  std::vector<std::string> codes(namesOf<Code>().begin(), namesOf<Code>().end());
  codes.insert(codes.end(), namesOf<HarmCode>().begin(), namesOf<HarmCode>().end());
  return codes;
}

// What the annotation names is set aside with the monitors, and its entry is the better explanation.
bool canBeIgnored(const auto& finding) {
  return finding.warns() || (finding.remedy && finding.remedy->kind == RemedyKind::NoneMonitor);
}

void ignoreBy(const std::string& entry, auto& finding) {
  if (entry.empty() || !canBeIgnored(finding)) return;
  finding.severity = Severity::Info;
  finding.remedy = Remedy{RemedyKind::NoneIgnored};
  finding.facts.names["entry"] = entry;
}

void addToCount(Harm& harm, int64_t count) { harm.facts.count = harm.count += count; }

}  // namespace

std::optional<IgnoreList::Network> IgnoreList::Network::parse(const std::string& text) {
  const size_t slash = text.find('/');
  const bool isV4 = text.find(':') == std::string::npos;
  const size_t width = isV4 ? 32 : 128;
  const auto bits = slash == std::string::npos ? width : parseInteger<size_t>(text.substr(slash + 1));
  const std::string address = (isV4 ? "::ffff:" : "") + text.substr(0, slash);
  Network network;
  // Without a dot, "10" would pass as the last group of an IPv6 address.
  if (!bits || bits > width || (isV4 && address.find('.') == std::string::npos) ||
      ::inet_pton(AF_INET6, address.c_str(), network.address.data()) != 1)
    return std::nullopt;
  network.bits = 128 - width + *bits;
  return network;
}

bool IgnoreList::Network::contains(const Network& host) const {
  for (size_t bit = 0; bit < bits; ++bit) {
    const unsigned difference = address.at(bit / 8) ^ host.address.at(bit / 8);
    if ((difference & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

IgnoreList::IgnoreList(const Pod& pod) {
  std::string_view list = pod.annotations[kIgnoreAnnotation];
  if (list.size() > kMaxIgnoreBytes) {
    mistakes_.push_back(fmt::format("Only the first {} bytes of the annotation {} were read.",
                                    kMaxIgnoreBytes, kIgnoreAnnotation));
    // The last entry is cut, and could then mean something else.
    const size_t comma = list.rfind(',');
    list = list.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  for (const std::string_view part : split(list, ",")) {
    const std::string_view entry = trimmed(part);
    if (const std::string mistake = entry.empty() ? "" : add(pod, entry); !mistake.empty()) {
      mistakes_.push_back(fmt::format("The entry \"{}\" of the annotation {} has no effect, because {}.",
                                      truncated(entry, 64), kIgnoreAnnotation, mistake));
    }
  }
}

std::string IgnoreList::add(const Pod& pod, std::string_view entry) {
  const size_t equals = entry.find('=');
  const std::string key = lowercase(trimmed(entry.substr(0, equals)));
  const std::string value =
      equals == std::string_view::npos ? "" : lowercase(trimmed(entry.substr(equals + 1)));
  if (value.empty() || value.find('=') != std::string::npos)
    return "each entry needs one key and one value, as in port=9090, and a comma before the next";
  const std::string text = key + "=" + value;
  if (key == "process") {
    processes_.emplace(commKeyOf(value), text);
  } else if (key == "port") {
    const auto named = std::ranges::find(pod.ports, value, &ContainerPort::name);
    const uint32_t number =
        named != pod.ports.end() ? named->number : parseInteger<uint16_t>(value).value_or(0);
    if (number == 0) return "that is neither a port number nor the name of one of the pod's ports";
    ports_.emplace(std::to_string(number), text);
  } else if (key == "caller") {
    const auto network = Network::parse(value);
    if (!network) return "that is no address or network such as 10.0.0.0/8";
    callers_.emplace_back(*network, text);
  } else if (key == "code") {
    const std::string code = nearestName(value, findingCodes());
    if (lowercase(code) != value) return "there is no such code; the nearest is " + code;
    codes_.emplace(code, "code=" + code);
  } else {
    return "its key is not port, process, caller or code";
  }
  return "";
}

std::string IgnoreList::entryForPort(uint32_t number) const {
  return valueOf(ports_, std::to_string(number));
}

std::string IgnoreList::entryForProcess(std::string_view comm) const {
  return valueOf(processes_, commKeyOf(comm));
}

std::string IgnoreList::entryForCaller(const std::string& address) const {
  const auto host = Network::parse(address);
  const auto found =
      std::ranges::find_if(callers_, [&](const auto& each) { return host && each.first.contains(*host); });
  return found == callers_.end() ? "" : found->second;
}

std::string IgnoreList::entryFor(const std::string& code, const std::optional<Process>& process) const {
  return codes_.contains(code) || !process ? valueOf(codes_, code) : entryForProcess(process->comm);
}

// Moves the named callers to harms of their own. A count whose caller is unknown stays in `harm`.
void IgnoreList::splitByCaller(Harm& harm, std::vector<Harm>& parts) const {
  std::map<std::string, Harm> byEntry;
  for (const Caller& caller : std::exchange(*harm.callers, {})) {
    const std::string entry = entryForCaller(caller.address);
    if (entry.empty()) {
      harm.callers->push_back(caller);
      continue;
    }
    const auto [part, isNew] = byEntry.try_emplace(entry, harm);
    if (isNew) {
      part->second.count = 0;
      part->second.callers.emplace();
      ignoreBy(entry, part->second);
    }
    part->second.callers->push_back(caller);
    addToCount(part->second, caller.count);
    addToCount(harm, -caller.count);
  }
  for (auto& [entry, part] : byEntry) parts.push_back(std::move(part));
}

void IgnoreList::applyTo(PodTeardown::Status& status) const {
  for (Cause& cause : status.causes) ignoreBy(entryFor(nameOf(cause.code), cause.facts.process), cause);
  std::vector<Harm> parts;
  for (Harm& harm : status.harms) {
    // A harm that names a child is about that child, and not about its parent.
    ignoreBy(entryFor(nameOf(harm.code), harm.facts.child ? harm.facts.child : harm.facts.process), harm);
    if (harm.port) ignoreBy(entryForPort(*harm.port), harm);
    if (harm.callers && canBeIgnored(harm)) splitByCaller(harm, parts);
  }
  std::erase_if(status.harms, [](const Harm& harm) { return harm.count <= 0; });
  std::ranges::move(parts, std::back_inserter(status.harms));
  status.annotationError = truncated(trimmed(status.annotationError + " " + join(mistakes_, " ")), kMaxText);
}

}  // namespace ebb::diagnosis
