#include "base/flags.h"

#include <CLI/CLI.hpp>

#include "base/output.h"
#include "base/text.h"
#include "base/version.h"

namespace ebb {
namespace {

// CLI11 describes a choice as "TEXT:{a,b}".
std::vector<std::string> choicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const auto choices = split(std::string_view(type).substr(std::min(type.find('{'), type.size())), "{,}");
  return {choices.begin(), choices.end()};
}

}  // namespace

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

std::vector<std::string> Flags::completions(const std::vector<std::string>& before, std::string_view typed,
                                            const std::function<std::vector<std::string>()>& subjects) const {
  const CLI::App& program = *app_;
  const std::vector<const CLI::App*> commands = program.get_subcommands({});
  const auto command = std::ranges::find_first_of(commands, before, {}, &CLI::App::get_name);
  std::vector<const CLI::Option*> options = program.get_options();
  if (command != commands.end()) std::ranges::copy((*command)->get_options(), std::back_inserter(options));

  std::set<std::string> found;
  for (const CLI::Option* option : options) {
    const bool wantsValue = option->nonpositional() && option->get_items_expected_max() > 0;
    if (wantsValue && !before.empty() && option->check_name(before.back())) return choicesOf(*option);
    if (typed.starts_with('-')) {
      for (const std::string& name : option->get_lnames()) found.insert("--" + name);
    } else if (!option->nonpositional()) {
      std::ranges::copy(option->check_name("subject") ? subjects() : choicesOf(*option),
                        std::inserter(found, found.end()));
    }
  }
  if (command == commands.end()) {
    for (const CLI::App* each : commands) found.insert(each->get_name());
  }
  return {found.begin(), found.end()};
}

}  // namespace ebb
