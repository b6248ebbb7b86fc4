// Time in ticks: the cycle counter where it is invariant, and the monotonic clock elsewhere.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NEVER (UINT64_MAX / 2)
#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

extern bool clock_counts_cycles;
extern uint64_t clock_ns_per_tick;  // Times 2^32.

static inline uint64_t monotonic_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

// For the start of an interval. The CPU may read it a little early, which never shortens a latency.
static inline uint64_t ticks_before(void) {
    if (!clock_counts_cycles) return monotonic_ns();
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    __builtin_unreachable();
#endif
}

// For the end of an interval: read only once all earlier instructions are done.
static inline uint64_t ticks_after(void) {
#if defined(__x86_64__)
    __builtin_ia32_lfence();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory");
#endif
    return ticks_before();
}

static inline uint64_t ns_between(uint64_t from, uint64_t to) {
    return to > from ? (uint64_t)((unsigned __int128)(to - from) * clock_ns_per_tick >> 32) : 0;
}

static inline uint64_t ticks_of(uint64_t ns) { return (uint64_t)(((unsigned __int128)ns << 32) / clock_ns_per_tick); }

// Measures the length of a tick against the monotonic clock.
void calibrate_clock(void);
uint64_t ticks_at(uint64_t when_monotonic_ns);
void sleep_ns(uint64_t ns);
