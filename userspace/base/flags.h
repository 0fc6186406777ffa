// Parses command lines. It wraps CLI11, whose header is too slow to compile in more than one file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ebb {

// Represents a program or one of its subcommands. Each option writes to a variable, which holds its default
// and must outlive `parse`. A name without dashes is a positional argument.
class Flags {
 public:
  Flags(const std::string& program, const std::string& description);

  // Adds a subcommand. The parent's options are also accepted after it.
  Flags command(const std::string& name, const std::string& description);

  void option(const std::string& name, bool& value, const std::string& help);
  void option(const std::string& name, std::string& value, const std::string& help);
  void option(const std::string& name, Duration& value, const std::string& help);
  void option(const std::string& name, uint32_t& value, const std::string& help);
  void option(const std::string& name, std::vector<std::string>& words, const std::string& help);

  // The first form accepts one of `choices`, and the second a comma-separated list. Both ignore letter case.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void choice(const std::string& name, std::vector<std::string>& values,
              const std::vector<std::string>& choices, const std::string& help);

  // Returns an exit status if the program should end now: 0 after printing help, or 2 after printing an
  // error.
  std::optional<int> parse(int argc, char** argv);

  // Returns whether this subcommand was given.
  [[nodiscard]] bool chosen() const;
  [[nodiscard]] std::string help() const;

  // Returns what may follow the words `before`. It calls `subjects` where the argument "subject" may.
  [[nodiscard]] std::vector<std::string> completions(
      const std::vector<std::string>& before, std::string_view typed,
      const std::function<std::vector<std::string>()>& subjects) const;

 private:
  explicit Flags(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  std::shared_ptr<CLI::App> app_;
};

}  // namespace ebb
