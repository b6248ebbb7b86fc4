// The only code that reads or writes what an area holds. Where the configuration has copy callbacks, it works on a
// staging buffer in host memory, and never touches the area itself. Offsets are from the start of `qp`'s area.
//
// A copy that fails stops the worker with an error of its own. The checks then answer "intact", because a failed
// copy says nothing about what the network delivered.
#pragma once
#include "core/worker.h"

// The random words that follow from `state`, each multiplied by `factor`. The last word may be cut short.
struct payload { uint64_t state, factor; };

// What a queue pair carries in its message of that number.
static inline struct payload payload_of(const struct qp *qp, uint64_t number) {
    return (struct payload){payload_state(qp->shared->seed, number), 1};
}

static inline bool is_host_memory(const struct worker *w) { return !w->config.copy_in; }

// Host memory only.
static inline uint8_t *pointer_to(const struct qp *qp, uint64_t offset) { return (uint8_t *)(qp->pointer + offset); }

// Allocates the staging buffer, if one is needed. False if out of memory.
bool prepare_staging(struct worker *w);

void fill_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload);
bool is_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload);
// Checks a payload and then clears it, so that stale bytes cannot pass for the next one.
bool take_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload);

bool holds_word(struct worker *w, struct qp *qp, uint64_t offset, uint64_t word);
void clear_bytes(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes);
// In these two, the ranges must not overlap. Adding is by 64-bit words, of which the last may be cut short.
void copy_bytes(struct worker *w, struct qp *qp, uint64_t to, uint64_t from, uint64_t bytes);
void add_words(struct worker *w, struct qp *qp, uint64_t to, uint64_t from, uint64_t bytes);
