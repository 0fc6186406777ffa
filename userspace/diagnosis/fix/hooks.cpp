#include "diagnosis/fix/hooks.h"

#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

// Holds any hook other than a request, as a script that begins with its sleep.
struct Script {
  std::vector<std::string> command{"sh", "-c", ""};
  int64_t sleepSeconds = 0;
  std::string rest;

  [[nodiscard]] PreStop hook() && {
    const std::string sleep = sleepSeconds > 0 ? fmt::format("sleep {}", sleepSeconds) : "";
    command[2] = sleep + (sleep.empty() || rest.empty() ? "" : "; ") + rest;
    return {.kind = HookKind::Exec, .command = std::move(command)};
  }
};

std::string_view baseNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Splits "sleep 5; REST" or "sleep 5 && REST". A sleep that runs in the background is part of the rest.
void takeScript(std::string_view text, Script& script) {
  script.rest = trimmed(text);
  const size_t end = std::min(script.rest.find_first_of(";\n"), script.rest.find("&&"));
  const auto words = split(std::string_view(script.rest).substr(0, end), " ");
  const auto seconds =
      words.size() == 2 && baseNameOf(words[0]) == "sleep" ? parseInteger<uint16_t>(words[1]) : std::nullopt;
  if (!seconds) return;
  script.sleepSeconds = *seconds;
  script.rest = end == std::string::npos
                    ? ""
                    : std::string(trimmed(script.rest.substr(end + (script.rest[end] == '&' ? 2 : 1))));
}

std::optional<Script> scriptOf(const PreStop& hook) {
  Script script{.sleepSeconds = hook.sleepSeconds};
  const std::vector<std::string>& command = hook.command;
  if (hook.kind != HookKind::Exec)
    return isOneOf(hook.kind, {HookKind::None, HookKind::Sleep}) ? std::optional(script) : std::nullopt;
  if (command.empty()) return script;
  const std::string program(baseNameOf(command[0]));
  if (command.size() >= 3 && isShell({.comm = program}) && !program.ends_with(".sh") &&
      command[1].starts_with('-') && command[1].ends_with('c')) {
    script.command = command;
    takeScript(command[2], script);
  } else if (const auto seconds = command.size() == 2 && program == "sleep"
                                      ? parseInteger<uint16_t>(command[1])
                                      : std::nullopt) {
    script.sleepSeconds = *seconds;
  } else {
    // The words stay arguments, so the shell interprets none of them.
    script.command.emplace_back("sh");
    script.command.insert(script.command.end(), command.begin(), command.end());
    script.rest = R"("$@")";
  }
  return script;
}

std::string killCommandFor(std::string_view signal) { return fmt::format("kill -{} 1", signal.substr(3)); }

}  // namespace

int64_t leadingSleepOf(const PreStop& hook) { return scriptOf(hook).value_or(Script()).sleepSeconds; }

std::optional<PreStop> withSleep(const PreStop& hook, int64_t seconds, const ClusterFeatures& features) {
  auto script = scriptOf(hook);
  if (!script) return std::nullopt;
  script->sleepSeconds = seconds;
  if (!script->rest.empty()) return std::move(*script).hook();
  // The sleep action needs no program in the image.
  if (features.sleepAction) return PreStop{HookKind::Sleep, seconds};
  return PreStop{.kind = HookKind::Exec, .command = {"sleep", std::to_string(seconds)}};
}

std::optional<PreStop> withSignal(const PreStop& hook, std::string_view signal, int64_t waitSeconds) {
  auto script = scriptOf(hook);
  if (!script || script->rest.find("kill ") != std::string::npos) return std::nullopt;
  // A subshell keeps an `exec`, an `exit` or a comment from skipping the signal.
  const std::string before = script->rest.empty() ? "" : fmt::format("(\n{}\n); ", script->rest);
  script->rest = fmt::format("{}{}; sleep {}", before, killCommandFor(signal), waitSeconds);
  return std::move(*script).hook();
}

bool sendsSignal(const PreStop& hook, std::string_view signal) {
  return scriptOf(hook).value_or(Script()).rest.find(killCommandFor(signal)) != std::string::npos;
}

}  // namespace ebb::diagnosis
