// Adding to the counters and histograms that Python reads.
#pragma once
#include "core/worker.h"

static inline void record_latency(struct rl_histogram *histogram, uint64_t ns) {
    int shift = MAX(0, 63 - __builtin_clzll(ns | 1) - RL_SUB_BUCKET_BITS);
    uint64_t bucket = ((uint64_t)shift << RL_SUB_BUCKET_BITS) + (ns >> shift);
    histogram->buckets[MIN(bucket, RL_BUCKETS - 1)]++;
    histogram->sum_ns += ns;
    if (UNLIKELY(ns > histogram->max_ns)) histogram->max_ns = ns;
    if (UNLIKELY(~ns > histogram->inverse_min_ns)) histogram->inverse_min_ns = ~ns;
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
