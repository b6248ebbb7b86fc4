// Ping-pong. A plain WRITE raises no completion where it lands, so there each side watches the last byte.
#include "roles/pingpong.h"

#include <errno.h>
#include <sched.h>

#include "core/counters.h"
#include "core/lockstep.h"
#include "core/payload.h"

static uint64_t size_of(const struct worker *w) { return w->config.ops->max_bytes; }

static uint8_t marker_of(uint64_t round) { return (uint8_t)(round % 255 + 1); }

static void check_payload(struct worker *w, struct qp *qp, const struct ibv_wc *wc) {
    bool written = wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM;
    uint64_t offset = written ? w->config.incoming_offset : received_offset(w, wc);
    if (!take_payload(w, written ? qp : holder_of(w, wc), offset, size_of(w), payload_of(qp, qp->arrivals - 1)))
        report_error(w, qp, RL_CORRUPT_DATA);
}

// Whether the peer's message for that round has arrived. Rounds are numbered from 0.
static inline bool has_message(struct worker *w, struct qp *qp, uint64_t round) {
    if (w->watching_memory && qp->arrivals == round) {
        uint8_t *last = pointer_to(qp, w->config.incoming_offset + size_of(w) - 1);
        if (__atomic_load_n(last, __ATOMIC_ACQUIRE) == marker_of(round)) {
            read_clock(w);
            qp->arrivals++;
            qp->arrived_at = w->active_at = w->now;
        } else if (w->config.crowded) {
            sched_yield();
        }
    }
    return qp->arrivals > round;
}

static void prepare_message(struct worker *w, struct qp *qp, uint64_t round) {
    if (w->config.validate) fill_payload(w, qp, 0, size_of(w), payload_of(qp, round));
    if (w->watching_memory) *pointer_to(qp, size_of(w) - 1) = marker_of(round);
}

static bool post_message(struct worker *w, struct qp *qp) {
    struct request request = {w->config.ops->opcode, size_of(w), 0, w->config.incoming_offset, 0};
    return post_one(w, qp, request, false);
}

bool prepare_pingpong(struct worker *w) {
    w->watching_memory = w->config.ops->opcode == RL_WRITE;
    if (w->config.validate) w->on_arrival = check_payload;
    errno = ENOTSUP;
    return is_host_memory(w) || !w->watching_memory;
}

static bool time_round_trip(struct worker *w, struct qp *qp) {
    uint64_t round = qp->answered++, corrupt = qp->shared->errors[RL_CORRUPT_DATA];
    prepare_message(w, qp, round);
    // Wait for room in the send queue first, so that this wait is not part of the latency.
    if (!AWAIT(w, qp, qp->posted - qp->retired < qp->window)) return false;
    uint64_t began = ticks_before();
    if (!post_message(w, qp) || !AWAIT(w, qp, has_message(w, qp, round))) return false;
    if (qp->shared->errors[RL_CORRUPT_DATA] != corrupt) return true;
    count_ops(w, qp, 0, 1, size_of(w));
    if (began < timing_cutoff(w)) record_latency(&qp->cells->latency, ns_between(began, qp->arrived_at) / 2);
    return true;
}

void run_pinger(struct worker *w) {
    uint64_t alive = w->config.queue_pair_count, turn = 0;
    while (alive && next_iteration(w)) {
        struct qp *qp;
        uint64_t tries = w->config.queue_pair_count;
        do qp = &w->qps[turn++ % w->config.queue_pair_count];
        while (qp->dead && --tries);
        if (time_round_trip(w, qp)) continue;
        alive = 0;
        for (qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) alive += !qp->dead;
    }
}

void answer_pings(struct worker *w) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (!has_message(w, qp, qp->answered)) continue;
        prepare_message(w, qp, qp->answered++);
        post_message(w, qp);
    }
}
