// Adding to the counters and histograms that Python reads.
#pragma once
#include "core/worker.h"

static inline uint64_t bucket_of(uint64_t ns) {
    // The bit that is set makes the shift 0 for small values, which have a bucket each.
    int shift = 63 - RL_SUB_BUCKET_BITS - __builtin_clzll(ns | 1 << RL_SUB_BUCKET_BITS);
    return MIN(((uint64_t)shift << RL_SUB_BUCKET_BITS) + (ns >> shift), RL_BUCKETS - 1);
}

// For latencies whose buckets have been counted.
static inline void note_latencies(struct rl_histogram *histogram, uint64_t min_ns, uint64_t max_ns, uint64_t sum_ns) {
    histogram->sum_ns += sum_ns;
    if (UNLIKELY(max_ns > histogram->max_ns)) histogram->max_ns = max_ns;
    if (UNLIKELY(~min_ns > histogram->inverse_min_ns)) histogram->inverse_min_ns = ~min_ns;
}

static inline void record_latency(struct rl_histogram *histogram, uint64_t ns) {
    histogram->buckets[bucket_of(ns)]++;
    note_latencies(histogram, ns, ns, ns);
}

static inline void add_amount(struct rl_amount *amount, uint64_t ops, uint64_t bytes) {
    amount->ops += ops;
    amount->bytes += bytes;
}

static inline void count_ops(struct worker *w, struct qp *qp, uint64_t op, uint64_t ops, uint64_t bytes) {
    if (!w->counting) return;
    add_amount(&qp->cells[op].amount, ops, bytes);
    add_amount(&qp->shared->amount, ops, bytes);
    add_amount(&w->second[qp->flow], ops, bytes);
    w->counted_at = w->now;
}
