# shellcheck shell=bash disable=SC2034
# What every emulated machine is started with.

# A newer processor would have the kernel copy memory with `rep movsb`, which is emulated a byte at a time.
emulator=(qemu-system-x86_64 -accel tcg -cpu Westmere -nodefaults -display none -no-reboot)

# QEMU translates code anew at each address, so addresses must not be random. And on a busy host the kernel
# would distrust the TSC, and fall back on a clock that takes a system call to read.
kernel_options='console=ttyS0 panic=-1 norandmaps tsc=reliable mitigations=off init_on_alloc=0 cryptomgr.notests'
