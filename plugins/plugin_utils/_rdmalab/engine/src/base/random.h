// Seeded randomness, and the payloads that `validate` checks.
#pragma once
#include <stdint.h>

#define GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

// The SplitMix64 generator.
static inline uint64_t draw(uint64_t *state) {
    uint64_t x = *state += GOLDEN_STEP;
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static inline uint64_t draw_below(uint64_t *state, uint64_t limit) {
    return (uint64_t)((unsigned __int128)draw(state) * limit >> 64);
}

// In [0, 1).
static inline double draw_fraction(uint64_t *state) { return (double)(draw(state) >> 11) * 0x1p-53; }

// Every byte is odd, so that a cleared buffer can never pass for a payload.
static inline uint64_t payload_word(uint64_t *state) { return draw(state) | UINT64_C(0x0101010101010101); }

static inline uint64_t payload_state(uint64_t seed, uint64_t number) { return seed ^ draw(&number); }
