// Compiles all of ebbtrace's BPF programs into one object, so that they share their maps.
#include "cgroups.bpf.h"
#include "connections.bpf.h"
#include "drops.bpf.h"
#include "plugins.bpf.h"
#include "processes.bpf.h"
#include "signals.bpf.h"
#include "threads.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
