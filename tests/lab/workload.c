// A process that stops well or badly in one chosen way. `workload` alone lists the ways.
//
// It prints "ready" once SIGTERM would meet the behaviour asked for. If $WORKLOAD_LOG names a file, it
// appends a line "EVENT NANOSECONDS" (CLOCK_BOOTTIME) for each of ready, term, exit, hook-start and hook-end.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kMebibyte = 1 << 20, kPageSize = 4096 };

static volatile sig_atomic_t term_seen;

static void note(const char* event) {
  const char* path = getenv("WORKLOAD_LOG");
  if (!path) return;
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  const int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (log < 0) err(1, "%s", path);
  dprintf(log, "%s %lld\n", event, now.tv_sec * 1000000000LL + now.tv_nsec);
  close(log);
}

static void ready(void) {
  note("ready");
  dprintf(STDOUT_FILENO, "ready\n");
}

// An argument that was left out counts as zero.
static long number(const char* text) {
  if (!text) return 0;
  char* end = NULL;
  const long value = strtol(text, &end, 10);
  if (end == text || *end || value < 0) errx(2, "not a number: %s", text);
  return value;
}

static void sleep_ms(long ms) {
  struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
  while (ms > 0 && nanosleep(&left, &left) != 0) continue;
}

static _Noreturn void idle(void) {
  for (;;) pause();
}

static _Noreturn void shut_down(long delay_ms) {
  note("term");
  sleep_ms(delay_ms);
  note("exit");
  _exit(0);
}

static sigset_t block(int signal_number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal_number);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  return set;
}

static void on_term(int signal_number) { term_seen = signal_number; }

static void handle(int signal_number, void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  sigaction(signal_number, &action, NULL);
}

// SIGTERM is unblocked only inside sigsuspend, so it cannot slip in between the test and the wait.
static void await_term(void) {
  sigset_t none;
  sigemptyset(&none);
  block(SIGTERM);
  handle(SIGTERM, on_term);
  ready();
  while (!term_seen) sigsuspend(&none);
}

static _Noreturn void repeat_until_term(void (*step)(void)) {
  handle(SIGTERM, on_term);
  ready();
  while (!term_seen) step();
  shut_down(0);
}

static void* idle_thread(void* unused) {
  (void)unused;
  idle();
}

// They inherit a blocked SIGTERM, which leaves it to the leader.
static void start_threads(int count) {
  block(SIGTERM);
  for (int i = 0; i < count; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle_thread, NULL) != 0) errx(1, "cannot start a thread");
  }
}

// Huge pages would be freed too quickly to measure.
static void touch_memory(long mebibytes) {
  const size_t size = (size_t)mebibytes * kMebibyte;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) err(1, "mmap");
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (size_t offset = 0; offset < size; offset += kPageSize) memory[offset] = 1;
}

static pid_t fork_or_die(void) {
  const pid_t child = fork();
  if (child < 0) err(1, "fork");
  return child;
}

static void run_slow(char** args) {
  const long delay_ms = number(args[0]);
  await_term();
  shut_down(delay_ms);
}

static void run_hook(char** args) {
  note("hook-start");
  sleep_ms(number(args[0]));
  note("hook-end");
}

static void run_no_handler(char** args) {
  (void)args;
  ready();
  idle();
}

static void run_ignore(char** args) {
  handle(SIGTERM, SIG_IGN);
  run_no_handler(args);
}

static void run_blocked(char** args) {
  block(SIGTERM);
  run_no_handler(args);
}

static void run_never_exit(char** args) {
  (void)args;
  await_term();
  note("term");
  const sigset_t term = block(SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &term, NULL);
  idle();
}

static void run_sigwait(char** args) {
  const sigset_t term = block(SIGTERM);
  ready();
  while (sigwaitinfo(&term, NULL) < 0) continue;
  shut_down(number(args[0]));
}

static void run_signalfd(char** args) {
  const sigset_t term = block(SIGTERM);
  const int signals = signalfd(-1, &term, SFD_CLOEXEC);
  if (signals < 0) err(1, "signalfd");
  ready();
  struct signalfd_siginfo info;
  if (read(signals, &info, sizeof info) < 0) err(1, "read");
  shut_down(number(args[0]));
}

// Like tini. Saying "ready" is left to the command, which is the last to be so.
static void run_init(char** args) {
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &original);
  const pid_t child = fork_or_die();
  if (child == 0) {
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    execvp(args[0], args);
    err(127, "%s", args[0]);
  }
  for (;;) {
    const int signal_number = sigwaitinfo(&all, NULL);
    if (signal_number > 0 && signal_number != SIGCHLD) kill(child, signal_number);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
}

static void run_threads(char** args) {
  start_threads(3);
  run_slow(args);
}

// Both ends of each connection belong to this process.
static void run_crowded(char** args) {
  const long connections = number(args[1]);
  const rlim_t descriptors = (rlim_t)(2 * connections + 16);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors, descriptors}) ||
      bind(listener, (struct sockaddr*)&address, size) || listen(listener, 8) ||
      getsockname(listener, (struct sockaddr*)&address, &size))
    err(1, "listen");
  for (long i = 0; i < connections; i++) {
    if (connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr*)&address, size) ||
        accept(listener, NULL, NULL) < 0)
      err(1, "connect");
  }
  start_threads((int)number(args[0]) - 1);
  await_term();
  note("term");
  close(listener);
  for (;;) poll(NULL, 0, -1);
}

static void run_leader_exit(char** args) {
  (void)args;
  start_threads(2);
  await_term();
  note("term");
  pthread_exit(NULL);
}

static void run_memory(char** args) {
  touch_memory(number(args[0]));
  run_slow(args + 1);
}

static void run_oom(char** args) {
  (void)args;
  await_term();
  note("term");
  for (;;) touch_memory(1);
}

static int written_file;

static void write_once(void) {
  if (pwrite(written_file, "x", 1, 0) < 0) err(1, "pwrite");
  sleep_ms(10);
}

static void run_writer(char** args) {
  written_file = open(args[0], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  if (written_file < 0) err(1, "%s", args[0]);
  repeat_until_term(write_once);
}

static void spin(void) {}

static void run_burn(char** args) {
  (void)args;
  repeat_until_term(spin);
}

static void fork_once(void) {
  if (fork_or_die() == 0) _exit(0);
  wait(NULL);
}

static void exec_once(void) {
  if (fork_or_die() == 0) {
    execle("/proc/self/exe", "workload", "hook", "0", (char*)NULL, (char*[]){NULL});
    err(127, "exec");
  }
  wait(NULL);
}

static void on_storm_signal(int signal_number) { (void)signal_number; }

static void signal_once(void) { kill(getpid(), SIGUSR1); }

static void run_storm(char** args) {
  handle(SIGUSR1, on_storm_signal);
  if (strcmp(args[0], "fork") == 0) repeat_until_term(fork_once);
  if (strcmp(args[0], "exec") == 0) repeat_until_term(exec_once);
  if (strcmp(args[0], "signal") == 0) repeat_until_term(signal_once);
  errx(2, "no such storm: %s", args[0]);
}

// With shareProcessNamespace the sandbox inherits the pod's orphans; ignoring SIGCHLD reaps them.
static void run_sandbox(char** args) {
  handle(SIGCHLD, SIG_IGN);
  run_slow(args);
}

static const struct Mode {
  const char* name;
  const char* arguments;
  void (*run)(char** args);
  const char* summary;
} kModes[] = {
    {"clean", "", run_slow, "exits on SIGTERM"},
    {"slow", "MS", run_slow, "exits MS after SIGTERM"},
    {"hook", "MS", run_hook, "exits after MS; for preStop"},
    {"no-handler", "", run_no_handler, "leaves SIGTERM at its default"},
    {"ignore", "", run_ignore, "sets SIGTERM to SIG_IGN"},
    {"never-exit", "", run_never_exit, "handles SIGTERM and carries on"},
    {"blocked", "", run_blocked, "blocks SIGTERM and never takes it"},
    {"sigwait", "[MS]", run_sigwait, "takes SIGTERM with sigwait and exits after MS"},
    {"signalfd", "[MS]", run_signalfd, "takes SIGTERM from a signalfd and exits after MS"},
    {"init", "COMMAND...", run_init, "runs COMMAND and forwards signals to it"},
    {"threads", "", run_threads, "has four threads and exits on SIGTERM"},
    {"crowded", "THREADS CONNECTIONS", run_crowded,
     "has that many, and waits for the connections on SIGTERM"},
    {"leader-exit", "", run_leader_exit, "ends only its first thread on SIGTERM"},
    {"memory", "MIB [MS]", run_memory, "holds MIB and exits MS after SIGTERM"},
    {"oom", "", run_oom, "allocates without end on SIGTERM"},
    {"writer", "FILE", run_writer, "writes to FILE every 10 ms until SIGTERM"},
    {"burn", "", run_burn, "spins until SIGTERM"},
    {"storm", "fork|exec|signal", run_storm, "does that as fast as it can until SIGTERM"},
    {"sandbox", "", run_sandbox, "is a pod's pause process"},
};

int main(int argc, char** argv) {
  const struct Mode* const end = kModes + sizeof kModes / sizeof *kModes;
  for (const struct Mode* mode = kModes; argc > 1 && mode != end; mode++) {
    const int needs_argument = mode->arguments[0] != '\0' && mode->arguments[0] != '[';
    if (strcmp(argv[1], mode->name) == 0 && argc >= 2 + needs_argument) {
      mode->run(argv + 2);
      return 0;
    }
  }
  for (const struct Mode* mode = kModes; mode != end; mode++) {
    dprintf(STDERR_FILENO, "workload %-11s %-19s  %s\n", mode->name, mode->arguments, mode->summary);
  }
  return 2;
}
