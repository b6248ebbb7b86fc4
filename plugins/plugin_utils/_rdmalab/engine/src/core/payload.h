// The only code that reads or writes what an area holds. Where the configuration has copy callbacks, it works on a
// staging buffer in host memory, and never touches the area itself. Offsets are from the start of `qp`'s area.
//
// A copy that fails stops the worker with an error of its own. The checks then answer "intact", because a failed
// copy says nothing about what the network delivered.
#pragma once
#include "core/worker.h"

static inline bool is_host_memory(const struct worker *w) { return !w->config.copy_in; }

// Host memory only.
static inline uint8_t *pointer_to(const struct qp *qp, uint64_t offset) { return (uint8_t *)(qp->pointer + offset); }

// Allocates the staging buffer, if one is needed. False if out of memory.
bool prepare_staging(struct worker *w);

// The payload that `seed` and `number` stand for.
void fill_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t number);
bool is_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t number);
// Checks a payload and then clears it, so that stale bytes cannot pass for the next one.
bool take_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t number);

bool holds_word(struct worker *w, struct qp *qp, uint64_t offset, uint64_t word);
void clear_bytes(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes);
// The two ranges must not overlap.
void copy_bytes(struct worker *w, struct qp *qp, uint64_t to, uint64_t from, uint64_t bytes);
