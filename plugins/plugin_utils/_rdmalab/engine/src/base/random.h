// Seeded randomness, and the payloads that `validate` checks.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

static inline void fill_payload(uint64_t address, uint64_t bytes, uint64_t seed, uint64_t number) {
    uint64_t state = payload_state(seed, number);
    for (uint64_t at = 0; at < bytes; at += 8) {
        uint64_t word = payload_word(&state);
        memcpy((void *)(address + at), &word, bytes - at < 8 ? bytes - at : 8);
    }
}

static inline bool is_payload(uint64_t address, uint64_t bytes, uint64_t seed, uint64_t number) {
    uint64_t state = payload_state(seed, number);
    for (uint64_t at = 0; at < bytes; at += 8) {
        uint64_t word = payload_word(&state);
        if (memcmp((void *)(address + at), &word, bytes - at < 8 ? bytes - at : 8)) return false;
    }
    return true;
}

// Checks a payload and then clears it, so that stale bytes cannot pass for the next one.
static inline bool take_payload(uint64_t address, uint64_t bytes, uint64_t seed, uint64_t number) {
    bool intact = is_payload(address, bytes, seed, number);
    memset((void *)address, 0, bytes);
    return intact;
}
