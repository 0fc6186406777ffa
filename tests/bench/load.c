// Makes kernel events on request. It reads lines "ACTION COUNT [ARGUMENT]", does the action that many
// times, and answers with the nanoseconds that took: by the clock, then of CPU, its children's included.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char* argument;

static void in_child(void (*body)(void)) {
  const pid_t child = fork();
  if (child < 0) err(1, "fork");
  if (child == 0) {
    if (body) body();
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0 || status != 0) errx(1, "a child failed");
}

// Its input is this program's, a pipe, as a CNI plugin's is.
static void run_true_piped(void) {
  execl("/bin/true", "true", (char*)NULL);
  _exit(127);
}

static void run_true(void) {
  close(STDIN_FILENO);
  run_true_piped();
}

static void fork_and_exit(void) { in_child(NULL); }
static void fork_and_exec(void) { in_child(run_true); }
static void fork_and_exec_piped(void) { in_child(run_true_piped); }
static void signal_self(void) { kill(getpid(), SIGUSR1); }

// Each differs from the last, so each is news that wakes the agent; and they are too few to be rationed.
static void signal_other(void) {
  static unsigned sent;
  if (kill((pid_t)strtol(argument, NULL, 10), sent++ % 2 ? SIGUSR1 : SIGUSR2) != 0) err(1, "kill");
  usleep(6000);
}

static void make_and_remove_pod(void) {
  static unsigned serial;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/pod%08x-0000-4000-8000-000000000000", argument, ++serial);
  if (mkdir(path, 0755) != 0 || rmdir(path) != 0) err(1, "%s", path);
}

// Listens on loopback, or at the argument's "ADDRESS NETWORK_NAMESPACE_FILE".
static int start_listening(struct sockaddr_in* address) {
  char text[INET_ADDRSTRLEN] = "127.0.0.1";
  char path[256] = "/proc/self/ns/net";
  const int own = open(path, O_RDONLY);
  if (argument && sscanf(argument, "%15s %255s", text, path) != 2) errx(2, "bad argument");
  if (setns(open(path, O_RDONLY), CLONE_NEWNET)) err(1, "%s", path);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {inet_addr(text)}};
  socklen_t size = sizeof *address;
  if (bind(listener, (struct sockaddr*)address, size) || listen(listener, 8) ||
      getsockname(listener, (struct sockaddr*)address, &size) || setns(own, CLONE_NEWNET))
    err(1, "listen");
  return listener;
}

// Returns both ends of the connection.
static void open_connection(int ends[2]) {
  static int listener;
  static struct sockaddr_in address;
  const socklen_t size = sizeof address;
  if (!listener) listener = start_listening(&address);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  ends[1] = connect(ends[0], (struct sockaddr*)&address, size) ? -1 : accept(listener, NULL, NULL);
  if (ends[1] < 0) err(1, "connect");
}

// The server closes first, so that no port of a client stays in TIME_WAIT.
static void connect_and_close(void) {
  int ends[2];
  open_connection(ends);
  close(ends[1]);
  close(ends[0]);
}

static void send_mebibyte(void) {
  static int ends[2];
  static char chunk[32 * 1024];
  if (!ends[0]) open_connection(ends);
  for (int i = 0; i < 32; i++) {
    if (send(ends[0], chunk, sizeof chunk, 0) < 0 || recv(ends[1], chunk, sizeof chunk, MSG_WAITALL) < 0)
      err(1, "send");
  }
}

static const struct Action {
  const char* name;
  void (*once)(void);
} kActions[] = {
    {"exit", fork_and_exit},        {"exec", fork_and_exec}, {"piped", fork_and_exec_piped},
    {"signal", signal_self},        {"stop", signal_other},  {"churn", make_and_remove_pod},
    {"connect", connect_and_close}, {"send", send_mebibyte},
};

static const struct Action* action_named(const char* name) {
  for (size_t i = 0; name && i < sizeof kActions / sizeof *kActions; i++) {
    if (strcmp(name, kActions[i].name) == 0) return &kActions[i];
  }
  errx(2, "no such action");
}

static long long clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long cpu_ns(void) {
  struct rusage children;
  getrusage(RUSAGE_CHILDREN, &children);
  return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
         (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000LL +
         (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000LL;
}

static void on_signal(int number) { (void)number; }

int main(void) {
  const struct sigaction handled = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  sigaction(SIGUSR1, &handled, NULL);
  sigaction(SIGUSR2, &handled, NULL);
  for (char line[PATH_MAX]; fgets(line, sizeof line, stdin);) {
    const struct Action* action = action_named(strtok(line, " \n"));
    const char* count = strtok(NULL, " \n");
    argument = strtok(NULL, "\n");
    const long long began = clock_ns(CLOCK_MONOTONIC);
    const long long used = cpu_ns();
    for (long left = count ? strtol(count, NULL, 10) : 0; left > 0; left--) action->once();
    dprintf(STDOUT_FILENO, "%lld %lld\n", clock_ns(CLOCK_MONOTONIC) - began, cpu_ns() - used);
  }
  return 0;
}
