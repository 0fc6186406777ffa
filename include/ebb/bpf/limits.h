// Holds the limits of the BPF programs that a diagnosis must allow for.
#pragma once

// After a stop signal, this many signals between a container's own processes are reported.
enum { EBB_MAX_FORWARDS = 64 };

// The exit of a descendant with an error is reported for this long after the first of those signals.
enum { EBB_GIVES_UP_WITHIN_MS = 2000 };

// Returns whether a signal is SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV or SIGSYS. Later, the exit of
// a main process's descendant is reported only after one of these, or after SIGKILL.
static inline __attribute__((always_inline)) int ebb_is_fault(int signal) {
  return (signal >= 4 && signal <= 8) || signal == 11 || signal == 31;
}
