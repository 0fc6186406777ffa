// Contains all three programs, and runs the one by whose name it was started. The image has this file,
// because most of each program is the same libraries.
#include <cerrno>
#include <string_view>

extern "C" {
int ebb_main(int argc, char** argv);
int ebb_agent_main(int argc, char** argv);
int ebb_controller_main(int argc, char** argv);
}

int main(int argc, char** argv) {
  const std::string_view name = program_invocation_short_name;
  if (name == "ebb-agent") return ebb_agent_main(argc, argv);
  if (name == "ebb-controller") return ebb_controller_main(argc, argv);
  return ebb_main(argc, argv);
}
