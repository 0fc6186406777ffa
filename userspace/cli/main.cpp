// This is the entry point of `ebb`. When it is installed as kubectl-ebb, it also runs as `kubectl ebb`.
#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace ebb;
  using namespace ebb::cli;
  Flags program("ebb", "Explains why a pod or node is slow to delete, with evidence from the kernel.");
  Session session;
  session.declareFlags(program);
  const std::vector<Command> commands{
      whyCommand(program),     checkCommand(program),
      stuckCommand(program),   topCommand(program),
      replayCommand(program),  doctorCommand(program),
      explainCommand(program), staleCommand(program),
      cleanCommand(program),   removeBatchResourcesCommand(program),
  };
  if (const auto status = program.parse(argc, argv)) return *status;

  for (const Command& command : commands) {
    if (!command.flags.chosen()) continue;
    const Result<int> status = command.run(session);
    return status ? *status : exitStatus("ebb", status.error(), command.failure);
  }
  fmt::print(stderr, "{}", program.help());
  return 2;
}
