// Receive queues, private CQs, and waiting.
#include "core/transport.h"

#include <poll.h>
#include <sched.h>

static uint64_t buffer_offset(const struct worker *w, uint64_t id) {
    return w->config.receive_offset + ((id & ~RECEIVE_ID) >> 32) * w->qps[(uint32_t)id].shared->receive_stride;
}

uint64_t received_offset(const struct worker *w, const struct ibv_wc *wc) {
    return buffer_offset(w, wc->wr_id) + (w->qps[(uint32_t)wc->wr_id].shared->ah ? GRH_BYTES : 0);
}

// All of `ids` must belong to one queue pair.
static int post_receives(struct worker *w, const uint64_t *ids, uint64_t count) {
    struct ibv_recv_wr wrs[POLL_BATCH];
    struct ibv_sge sges[POLL_BATCH];
    const struct qp *qp = &w->qps[(uint32_t)ids[0]];
    const struct rl_queue_pair *shared = qp->shared;
    uint64_t at = 0;
    do {
        uint64_t address = shared->local + buffer_offset(w, ids[at]);
        sges[at] = (struct ibv_sge){address, (uint32_t)shared->receive_bytes, shared->lkeys[0]};
        wrs[at] = (struct ibv_recv_wr){ids[at], at + 1 < count ? &wrs[at + 1] : NULL, &sges[at],
                                       shared->receive_bytes > 0};
    } while (++at < count);
#ifdef RL_VERBS
    struct ibv_recv_wr *bad;
    if (w->config.srq) return ibv_post_srq_recv(w->config.srq, wrs, &bad);
    if (!w->tcp) return ibv_post_recv(shared->qp, wrs, &bad);
#endif
    return tcp_post_receive(w->tcp, qp->index, wrs);
}

int post_all_receives(struct worker *w, struct qp *qp) {
    uint64_t ids[POLL_BATCH];
    for (uint64_t slot = 0; slot < qp->shared->receives;) {
        uint64_t count = 0;
        do ids[count++] = RECEIVE_ID | slot++ << 32 | qp->index;
        while (count < POLL_BATCH && slot < qp->shared->receives);
        int error = post_receives(w, ids, count);
        if (error) return error;
    }
    return 0;
}

void repost_receives(struct worker *w) {
    for (uint64_t first = 0, end; first < w->used_count; first = end) {
        uint32_t index = (uint32_t)w->used_receives[first];
        for (end = first + 1; end < w->used_count && (uint32_t)w->used_receives[end] == index;) end++;
        int error = post_receives(w, &w->used_receives[first], end - first);
        if (error) fail_qp(w, &w->qps[index], RL_OTHER, 0, (uint64_t)error);
    }
    w->used_count = 0;
}

#ifdef RL_VERBS
// Returns at the first CQ that has anything, so that its completions are timed promptly.
int poll_private_cqs(struct worker *w, struct ibv_wc *wc) {
    for (uint64_t tried = 0; tried < w->config.cq_count; tried++) {
        if (++w->next_cq >= w->config.cq_count) w->next_cq = 0;
        int count = ibv_poll_cq(w->config.cqs[w->next_cq], POLL_BATCH, wc);
        if (count) return count;
    }
    return 0;
}

// A completion may slip in before the CQ is armed. So this returns after arming, and sleeps on the next call.
static void await_event(struct worker *w, uint64_t ns) {
    int (*get_event)(struct ibv_comp_channel *, struct ibv_cq **, void **) = w->config.get_cq_event;
    void (*acknowledge)(struct ibv_cq *, unsigned) = w->config.ack_cq_events;
    struct ibv_cq *cq = w->config.cqs[0];
    if (!w->armed) {
        int error = ibv_req_notify_cq(cq, 0);
        if (error) fail_qp(w, w->qps, RL_OTHER, 0, (uint64_t)error);
        w->armed = true;
        return;
    }
    struct pollfd channel = {.fd = cq->channel->fd, .events = POLLIN};
    void *context;
    if (ppoll(&channel, 1, &(struct timespec){0, (long)ns}, NULL) > 0 && !get_event(cq->channel, &cq, &context)) {
        acknowledge(cq, 1);
        w->armed = false;
    }
}
#endif

void idle(struct worker *w, uint64_t until) {
    if (!w->config.events && !w->config.crowded) return;
    uint64_t ns = MIN(ns_between(w->now, MIN(until, w->next_boundary)), 2 * MILLISECOND_NS);
    if (w->tcp) tcp_wait(w->tcp, ns);
#ifdef RL_VERBS
    else if (w->config.events) await_event(w, ns);
#endif
    else sched_yield();
}
