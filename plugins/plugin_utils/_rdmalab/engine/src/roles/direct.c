#include "roles/direct.h"

#include <errno.h>

bool can_post_directly(const struct worker *w) {
    const struct rl_config *c = &w->config;
    for (uint64_t at = 0; at < c->queue_pair_count; at++)
        if (!c->queue_pairs[at].qp_ex) return false;
    return (c->ops->opcode == RL_WRITE || c->ops->opcode == RL_READ) && c->key_count == 1;
}

#ifdef RL_VERBS
enum { WINDOW_PER_SHARED_POST = 32, MOST_POSTS_PER_READING = 4 };

// What all of one queue pair's requests have in common.
struct requests {
    struct ibv_qp_ex *qp;
    void (*begin)(struct ibv_qp_ex *, uint32_t rkey, uint64_t remote_address);
    uint64_t local, remote, slot_mask, stride;
    uint32_t lkey, rkey, bytes;
    uint64_t last;  // The number of a count's last operation, which is always signalled.
};

// Soft-RoCE ignores inline data unless the request also has the flag.
static inline unsigned flags_for(bool inlined) { return inlined ? IBV_SEND_INLINE : 0; }

static inline struct requests begin_requests(const struct rl_config *c, const struct qp *qp, bool inlined) {
    const struct rl_queue_pair *shared = qp->shared;
    struct ibv_qp_ex *ex = shared->qp_ex;
    const bool reads = c->ops->opcode == RL_READ;
    ex->wr_id = qp->index;
    ex->wr_flags = flags_for(inlined);
    return (struct requests){
        .qp = ex, .begin = reads ? ex->wr_rdma_read : ex->wr_rdma_write,
        .local = shared->local + (reads ? c->incoming_offset : 0),
        .remote = shared->remote + (reads ? 0 : c->incoming_offset),
        .slot_mask = c->slots - 1, .stride = c->stride, .last = qp->posted + qp->quota - 1,
        .lkey = *shared->lkeys, .rkey = *shared->rkeys, .bytes = (uint32_t)c->ops->min_bytes};
}

static inline void add_request(const struct requests *r, uint64_t number, const bool inlined) {
    const uint64_t offset = (number & r->slot_mask) * r->stride;
    r->begin(r->qp, r->rkey, r->remote + offset);
    if (inlined)
        ibv_wr_set_inline_data(r->qp, (void *)(uintptr_t)(r->local + offset), r->bytes);
    else
        ibv_wr_set_sge(r->qp, r->lkey, r->local + offset, r->bytes);
}

// Adds operation `number` as a signalled one. Returns the number of the next that must be.
static inline uint64_t add_signalled(const struct requests *r, struct qp *qp, uint64_t number, uint64_t now,
                                     const bool inlined) {
    r->qp->wr_flags = flags_for(inlined) | IBV_SEND_SIGNALED;
    add_request(r, number, inlined);
    r->qp->wr_flags = flags_for(inlined);
    struct signal *signal = &qp->signals[qp->signalled++ & qp->mask];
    signal->end = number + 1;
    signal->posted = now;
    return number == r->last ? NEVER : MIN(number + qp->period, r->last);
}

// This and post_each are always inlined with a constant for `inlined`, so that their loops do not test it.
static inline __attribute__((always_inline)) int post_chains(const struct worker *w, struct qp *qp, uint64_t end,
                                                             uint64_t to_signal, const bool inlined) {
    const struct requests r = begin_requests(&w->config, qp, inlined);
    int error = 0;
    for (uint64_t number = qp->posted; number < end && !error;) {
        const uint64_t chain_end = MIN(number + w->config.batch, end), now = to_signal < chain_end ? ticks_before() : 0;
        ibv_wr_start(r.qp);
        while (number < chain_end) {
            for (uint64_t plain_end = MIN(to_signal, chain_end); number < plain_end;) add_request(&r, number++, inlined);
            if (number < chain_end) to_signal = add_signalled(&r, qp, number++, now, inlined);
        }
        error = ibv_wr_complete(r.qp);
    }
    return error;
}

// Reading the clock costs about a quarter of a post. So in a deep window, one reading serves a few posts that follow
// each other at once, as it serves a whole chain. That can only lengthen a latency, by under 1/32 of the time that
// it takes to post the window.
static inline __attribute__((always_inline)) int post_each(const struct worker *w, struct qp *qp, uint64_t end,
                                                           uint64_t to_signal, const bool inlined) {
    const struct requests r = begin_requests(&w->config, qp, inlined);
    const uint64_t posts_per_reading = MIN(qp->window / WINDOW_PER_SHARED_POST, MOST_POSTS_PER_READING);
    uint64_t now = 0, stale_at = 0;
    int error = 0;
    for (uint64_t number = qp->posted; number < end && !error; number++) {
        if (number != to_signal) {
            ibv_wr_start(r.qp);
            add_request(&r, number, inlined);
        } else {
            if (number >= stale_at) now = ticks_before(), stale_at = number + posts_per_reading;
            ibv_wr_start(r.qp);
            to_signal = add_signalled(&r, qp, number, now, inlined);
        }
        error = ibv_wr_complete(r.qp);
    }
    return error;
}

int post_directly(const struct worker *w, struct qp *qp, uint64_t ops) {
    const struct rl_config *c = &w->config;
    const bool inlined = c->ops->opcode == RL_WRITE && c->ops->min_bytes <= c->inline_bytes;
    const uint64_t end = qp->posted + ops, signalled = qp->signalled;
    const uint64_t to_signal = qp->posted + MIN(qp->period - qp->unsignalled, qp->quota) - 1;
    int error;
    if (c->batch > 1)
        error = inlined ? post_chains(w, qp, end, to_signal, true) : post_chains(w, qp, end, to_signal, false);
    else
        error = inlined ? post_each(w, qp, end, to_signal, true) : post_each(w, qp, end, to_signal, false);
    qp->unsignalled =
        qp->signalled == signalled ? qp->unsignalled + ops : end - qp->signals[(qp->signalled - 1) & qp->mask].end;
    return error;
}
#else
int post_directly(const struct worker *w, struct qp *qp, uint64_t ops) {
    (void)w, (void)qp, (void)ops;
    return ENOTSUP;
}
#endif
