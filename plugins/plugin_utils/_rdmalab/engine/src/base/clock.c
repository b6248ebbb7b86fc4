#include "base/clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

bool clock_counts_cycles;
uint64_t clock_ns_per_tick = UINT64_C(1) << 32;

struct instant { uint64_t ticks, ns; };
static struct instant anchor;

static bool has_invariant_counter(void) {
#if defined(__x86_64__)
    unsigned a, b, c, d;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1u << 8);
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

// Keeps the quickest of several attempts, since the thread may be interrupted during any of them.
static struct instant read_both_clocks(void) {
    struct instant best = {0, 0};
    uint64_t best_spread = UINT64_MAX;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t before = ticks_after(), ns = monotonic_ns(), spread = ticks_after() - before;
        if (spread < best_spread) best_spread = spread, best = (struct instant){before + spread / 2, ns};
    }
    return best;
}

__attribute__((constructor)) static void choose_clock(void) {
    clock_counts_cycles = has_invariant_counter();
    anchor = read_both_clocks();
}

void calibrate_clock(void) {
    const uint64_t shortest_ns = 20 * MILLISECOND_NS;
    if (!clock_counts_cycles) return;
    // A follower that stays up between runs may have been suspended or migrated since its last trial.
    if (monotonic_ns() - anchor.ns > 60 * SECOND_NS) anchor = read_both_clocks();
    struct instant now;
    while ((now = read_both_clocks()).ns - anchor.ns < shortest_ns) sleep_ns(shortest_ns - (now.ns - anchor.ns));
    clock_ns_per_tick = (uint64_t)(((unsigned __int128)(now.ns - anchor.ns) << 32) / (now.ticks - anchor.ticks));
}

uint64_t ticks_at(uint64_t when_ns) {
    struct instant now = read_both_clocks();
    return when_ns > now.ns ? now.ticks + ticks_of(when_ns - now.ns) : now.ticks - ticks_of(now.ns - when_ns);
}

void sleep_ns(uint64_t ns) {
    nanosleep(&(struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)}, NULL);
}
