// What gpu_driver.c and gpu_kernel.c agree on.
#pragma once
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// GPU pointers lie in a range of their own.
#define GPU_BASE 0x200000000000ull
#define GPU_BLOCK_SPAN (1ull << 32)
#define GPU_END (GPU_BASE + 256 * GPU_BLOCK_SPAN)

// The path lasts until this thread's next call.
static inline const char *in_folder(const char *name) {
    static __thread char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("GPU_STAND_IN") ?: "/nonexistent", name);
    return path;
}

static inline int planted(const char *name) { return !access(in_folder(name), F_OK); }

// A flag of a dma-buf's descriptor, by which the driver's stand-in tells the kernel's how it was exported.
#define MAPPED_FOR_PCIE O_NONBLOCK
