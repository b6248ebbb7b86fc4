#include "core/errors.h"

static enum rl_error classify(enum ibv_wc_status status) {
    switch (status) {
    case IBV_WC_RETRY_EXC_ERR: return RL_RETRY_EXCEEDED;
    case IBV_WC_RNR_RETRY_EXC_ERR: return RL_RNR;
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR: return RL_REMOTE_ACCESS;
    case IBV_WC_WR_FLUSH_ERR:  // A flush counts only as a first error: something else broke the queue pair.
    case IBV_WC_FATAL_ERR: return RL_CONNECTION;
    default: return RL_OTHER;
    }
}

static void fail_worker(struct worker *w) {
    __atomic_store_n(&w->status->failed, 1, __ATOMIC_RELEASE);
    request_stop(w);
}

static void count_error(struct worker *w, struct qp *qp, enum rl_error error, uint64_t status, uint64_t vendor_error) {
    struct rl_status *s = w->status;
    // A burst or a collective stops when it loses a member, since the rest would measure a different workload.
    bool needs_all = w->config.role == RL_SINK || w->config.role == RL_MEMBER;
    qp->shared->errors[error]++;
    if (s->event_count < RL_MAX_EVENTS)
        s->events[s->event_count++] = (struct rl_event){
            .queue_pair = qp->index, .error = error, .at_ns = ns_between(w->start, ticks_after()),
            .status = status, .vendor_error = vendor_error, .had_worked = qp->completed || qp->arrivals};
    if (w->config.stop_on_error || (needs_all && error != RL_CORRUPT_DATA)) fail_worker(w);
}

void report_error(struct worker *w, struct qp *qp, enum rl_error error) { count_error(w, qp, error, 0, 0); }

void fail_copy(struct worker *w, struct qp *qp, int code) {
    struct rl_status *s = w->status;
    // This error stops the worker, so it takes the last event's place if there is no room.
    s->event_count = MIN(s->event_count, RL_MAX_EVENTS - 1);
    count_error(w, qp, RL_OTHER, 0, 0);
    s->events[s->event_count - 1].copy_error = (uint32_t)code;
    w->copy_failed = true;
    fail_worker(w);
}

void fail_qp(struct worker *w, struct qp *qp, enum rl_error error, uint64_t status, uint64_t vendor_error) {
    if (!qp->dead && !stopped(w)) count_error(w, qp, error, status, vendor_error);
    qp->dead = true;
}

struct qp *fail_completion(struct worker *w, const struct ibv_wc *wc) {
    struct qp *qp = find_qp(w, wc->qp_num);
    fail_qp(w, qp, classify(wc->status), wc->status, wc->vendor_err);
    return qp;
}

struct qp *find_qp(struct worker *w, uint32_t qp_num) {
    uint64_t low = 0, high = w->config.queue_pair_count - 1;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (w->by_number[middle]->shared->qp_num < qp_num)
            low = middle + 1;
        else
            high = middle;
    }
    return w->by_number[low];
}
