// A sender's loop, and its completions.
#include "roles/sender.h"

#include "core/counters.h"
#include "core/payload.h"
#include "core/transport.h"
#include "core/window.h"
#include "roles/posting.h"

static bool is_intact(struct worker *w, struct qp *qp, struct drawn drawn, uint64_t number) {
    uint64_t opcode = w->config.ops[drawn.op].opcode;
    uint64_t incoming = w->config.incoming_offset + slot_offset(w, number);
    if (opcode >= RL_FETCH_ADD) return holds_word(w, qp, incoming, qp->atomics_checked++);
    if (opcode == RL_SEND || opcode == RL_SEND_IMM || !reliable(w)) return true;  // The receiver checks these.
    return take_payload(w, qp, incoming, drawn.bytes, payload_of(qp, opcode == RL_READ ? 0 : number));
}

// Checks and counts the operations before `end`. Returns whether the last was intact, and its kind in `op`.
static bool retire_each(struct worker *w, struct qp *qp, uint64_t end, uint32_t *op) {
    bool intact = true;
    for (uint64_t number = qp->retired; number < end; number++) {
        struct drawn drawn = qp->drawn[number & qp->mask];
        *op = drawn.op;
        intact = !w->config.validate || is_intact(w, qp, drawn, number);
        if (!intact)
            report_error(w, qp, RL_CORRUPT_DATA);
        else if (reliable(w))
            count_ops(w, qp, drawn.op, 1, drawn.bytes);
    }
    return intact;
}

// Records the latencies of a queue pair's signals from `first` to `end`, counted from when each was due or posted.
static inline void record_signals(struct rl_histogram *histogram, const struct qp *qp, uint64_t first, uint64_t end,
                                  uint64_t now, const bool from_due) {
    const struct signal *const signals = qp->signals;
    const uint64_t mask = qp->mask;
    uint64_t min_ns = UINT64_MAX, max_ns = 0, sum_ns = 0;
    for (uint64_t at = first; at < end; at++) {
        uint64_t ns = ns_between(from_due ? signals[at & mask].due : signals[at & mask].posted, now);
        histogram->buckets[bucket_of(ns)]++;
        min_ns = MIN(min_ns, ns), max_ns = MAX(max_ns, ns), sum_ns += ns;
    }
    note_latencies(histogram, min_ns, max_ns, sum_ns);
}

static inline void time_signals(struct worker *w, const struct sender *s, struct qp *qp, uint32_t op, uint64_t count) {
    const uint64_t began_before = timing_cutoff(w), first = qp->completed;
    uint64_t end = began_before ? first + count : first;
    for (; end > first; end--) {
        const struct signal *last = &qp->signals[(end - 1) & qp->mask];
        if ((s->open_loop ? last->due : last->posted) < began_before) break;
    }
    struct rl_cell *cell = &qp->cells[op];
    if (s->open_loop) record_signals(&cell->latency, qp, first, end, w->now, true);
    record_signals(s->open_loop ? &cell->post_latency : &cell->latency, qp, first, end, w->now, false);
}

// Handles a queue pair's next `count` completions. `count` is 1 unless the sender is uniform.
static inline void retire(struct worker *w, struct sender *s, struct qp *qp, uint64_t count) {
    if (UNLIKELY(w->now > qp->signals[qp->completed & qp->mask].posted + w->timeout)) {
        fail_qp(w, qp, RL_TIMEOUT, 0, 0);
        retire_failed_qp(w, s, qp);
        return;
    }
    uint64_t end = qp->signals[(qp->completed + count - 1) & qp->mask].end, ops = end - qp->retired;
    uint32_t op = 0;
    if (s->uniform && reliable(w)) count_ops(w, qp, 0, ops, ops * w->config.ops->min_bytes);
    if (s->uniform || retire_each(w, qp, end, &op)) time_signals(w, s, qp, op, count);
    if (w->counting) w->counted_at = w->now;
    qp->shared->sent += ops;
    qp->retired = end;
    qp->completed += count;
    s->room += ops;
    s->pending_signals -= count;
    enqueue_if_ready(s, qp);
}

static void check_timeouts(struct worker *w, struct sender *s) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (qp->signalled != qp->completed && w->now > qp->signals[qp->completed & qp->mask].posted + w->timeout)
            fail_qp(w, qp, RL_TIMEOUT, 0, 0);
        if (qp->dead) retire_failed_qp(w, s, qp);
    }
    w->next_timeout_check = w->now + MIN(w->timeout / 4, ticks_of(100 * MILLISECOND_NS));
}

static inline bool take_completions(struct worker *w, struct sender *s) {
    struct ibv_wc wc[POLL_BATCH];
    int count = poll_completions(w, wc);
    if (s->open_loop)
        read_clock(w);
    else
        note_poll(w, count);
    for (int at = 0, end; at < count; at = end) {
        end = at + 1;
        if (UNLIKELY(wc[at].status != IBV_WC_SUCCESS)) {
            retire_failed_qp(w, s, fail_completion(w, &wc[at]));
            continue;
        }
        while (s->uniform && end < count && wc[end].wr_id == wc[at].wr_id && wc[end].status == IBV_WC_SUCCESS) end++;
        if (w->qps[wc[at].wr_id].window) retire(w, s, &w->qps[wc[at].wr_id], (uint64_t)(end - at));
    }
    if (UNLIKELY(w->now >= w->next_timeout_check) && count < POLL_BATCH) check_timeouts(w, s);
    return count > 0;
}

// Posts until `end` or until the count is used up, and then waits for what is in flight.
static void post_and_poll(struct worker *w, struct sender *s, uint64_t end) {
    uint64_t waiting_since = 0;
    while (!stopped(w)) {
        bool posting = w->now < end && s->remaining && s->alive;
        if (!posting && !s->pending_signals) break;
        bool posted = posting && post_available(w, s);
        if (take_completions(w, s) || posted) {
            if (waiting_since) note_wait(w, waiting_since);
            waiting_since = 0;
            continue;
        }
        if (!waiting_since) waiting_since = w->now;
        bool paced = posting && s->open_loop && w->next_due > w->now;
        if (paced && !s->pending_signals)
            sleep_until(w, MIN(w->next_due, end));
        else
            idle(w, paced ? w->next_due : NEVER);
    }
    if (waiting_since) note_wait(w, waiting_since);
}

// Nothing shows that the last unsignalled operations completed. One more operation, signalled, confirms them.
static void confirm_unsignalled(struct worker *w, struct sender *s) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count && !stopped(w); qp++) {
        if (qp->unsignalled) post_last(w, s, qp);
    }
    post_and_poll(w, s, 0);
}

static void run_phase(struct worker *w, struct sender *s, uint64_t end, bool counted) {
    s->picked = NULL;
    s->remaining = counted && w->config.pick_at_random ? w->config.count : counted ? 0 : NEVER;
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (qp->dead) continue;
        qp->quota = counted && !w->config.pick_at_random ? qp->shared->quota : NEVER;
        if (qp->quota != NEVER) s->remaining += qp->quota;
        enqueue_if_ready(s, qp);
    }
    if (s->open_loop) begin_pacing(w);
    post_and_poll(w, s, end);
    uint64_t last_due = MIN(MIN(end, w->window_end), w->now);
    if (s->open_loop && s->remaining && w->next_due < last_due)
        w->status->unsent_ops =
            (uint64_t)((double)(last_due - MAX(w->next_due, MIN(w->window_start, last_due))) / w->gap);
    confirm_unsignalled(w, s);
}

void run_sender(struct worker *w) {
    struct sender *s = w->state;
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (!qp->shared->unresolved) continue;
        fail_qp(w, qp, RL_CONNECTION, 0, 0);
        retire_failed_qp(w, s, qp);
    }
    if (w->config.counted) {
        // The warm-up drains first, so that the count is exact.
        if (w->config.warmup_ns) run_phase(w, s, w->window_start, false);
        begin_count(w, w->now);
    }
    run_phase(w, s, w->posting_end, w->config.counted);
}
