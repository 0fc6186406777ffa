// Holds the limits of the BPF programs that a diagnosis must allow for.
#pragma once

// After a stop signal, this many signals between a container's own processes are reported.
enum { EBB_MAX_FORWARDS = 64 };
