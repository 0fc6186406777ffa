#include "base/flags.h"

#include <CLI/CLI.hpp>

#include "base/output.h"
#include "base/text.h"
#include "base/version.h"

namespace ebb {

Flags::Flags(const std::string& program, const std::string& description)
    : app_(std::make_shared<CLI::App>(description, program)) {
  app_->set_version_flag("--version", fmt::format("{} {}", program, kVersion));
  app_->require_subcommand(0, 1);
  app_->fallthrough();
  // As in kubectl, the last value of a repeated option is used.
  app_->option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

Flags Flags::command(const std::string& name, const std::string& description) {
  return Flags(std::shared_ptr<CLI::App>(app_, app_->add_subcommand(name, description)));
}

void Flags::option(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Flags::option(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str();
}

void Flags::option(const std::string& name, uint32_t& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str();
}

void Flags::option(const std::string& name, std::vector<std::string>& words, const std::string& help) {
  app_->add_option(name, words, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Flags::option(const std::string& name, Duration& value, const std::string& help) {
  const auto assign = [name, &value](const std::string& text) {
    const auto parsed = parseDuration(text);
    if (!parsed)
      throw CLI::ValidationError(name,
                                 fmt::format("\"{}\" is not a duration such as 500ms, 90s or 24h", text));
    value = *parsed;
  };
  app_->add_option_function<std::string>(name, assign, help)
      ->type_name("DURATION")
      ->default_str(value == Duration::zero() ? "" : formatDuration(value));
}

void Flags::choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                   const std::string& help) {
  app_->add_option(name, value, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->capture_default_str();
}

void Flags::choice(const std::string& name, std::vector<std::string>& values,
                   const std::vector<std::string>& choices, const std::string& help) {
  const auto assign = [name, choices, &values](const std::vector<std::string>& given) {
    const std::string all = lowercase(join(given, ","));
    for (const std::string_view word : split(all, ", ")) {
      if (std::ranges::count(choices, word) == 0)
        throw CLI::ValidationError(name, fmt::format("\"{}\" is not one of {}", word, join(choices, ", ")));
      values.emplace_back(word);
    }
  };
  app_->add_option_function<std::vector<std::string>>(name, assign, help)
      ->type_name(join(choices, ","))
      ->expected(0, 1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::optional<int> Flags::parse(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& done) {
    return app_->exit(done);
  } catch (const CLI::Error& error) {
    writeError(fmt::format("{0}: {1}; see `{0} --help`\n", app_->get_name(), printable(error.what())));
    return 2;
  }
}

bool Flags::chosen() const { return app_->parsed(); }
std::string Flags::help() const { return app_->help(); }

}  // namespace ebb
