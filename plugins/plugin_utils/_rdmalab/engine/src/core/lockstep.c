#include "core/lockstep.h"

static void take_arrival(struct worker *w, const struct ibv_wc *wc) {
    struct qp *qp = w->config.srq ? find_qp(w, wc->qp_num) : &w->qps[(uint32_t)wc->wr_id];
    w->used_receives[w->used_count++] = wc->wr_id;
    qp->arrivals++;
    qp->arrived_at = w->now;
    if (w->on_arrival) w->on_arrival(w, qp, wc);
}

bool progress(struct worker *w) {
    struct ibv_wc wc[POLL_BATCH];
    // The last poll's receive buffers are reposted only now, so that reposting did not delay the role's answer.
    repost_receives(w);
    uint64_t before = w->now, waited = w->empty_polls;
    int count = poll_completions(w, wc);
    note_poll(w, count);
    for (int at = 0; at < count; at++) {
        if (UNLIKELY(wc[at].status != IBV_WC_SUCCESS)) {
            fail_completion(w, &wc[at]);
        } else if (wc[at].wr_id & RECEIVE_ID) {
            take_arrival(w, &wc[at]);
        } else {
            struct qp *qp = &w->qps[wc[at].wr_id];
            const struct signal *signal = &qp->signals[qp->completed++ & qp->mask];
            if (w->on_completion) w->on_completion(w, qp, signal);
            qp->retired = signal->end;
            qp->completed_at = w->now;
        }
    }
    // Unless this poll and the last both found something, the time between them was spent waiting.
    if (!count || waited) note_wait(w, before);
    if (count)
        w->active_at = w->now;
    else if (!w->watching_memory)
        idle(w, NEVER);
    return !stopped(w);
}

bool keep_waiting(struct worker *w, struct qp *qp, uint64_t since) {
    if (w->now > since + w->timeout) fail_qp(w, qp, RL_TIMEOUT, 0, 0);
    return !qp->dead && progress(w);
}

bool await_completions(struct worker *w, struct qp *qp) {
    for (uint64_t seen = qp->completed; seen != qp->signalled; seen = qp->completed)
        if (!AWAIT(w, qp, qp->completed != seen)) return false;
    return true;
}

bool post_one(struct worker *w, struct qp *qp, struct request request, bool signalled) {
    if (qp->dead || !AWAIT(w, qp, qp->posted - qp->retired < qp->window)) return false;
    struct ibv_sge sge;
    struct ibv_send_wr wr = {.sg_list = &sge};
    build_request(w, qp, &wr, request, qp->posted++);
    if (++qp->unsignalled >= qp->period || signalled) {
        wr.send_flags |= IBV_SEND_SIGNALED;
        qp->signals[qp->signalled++ & qp->mask] = (struct signal){.end = qp->posted};
        qp->unsignalled = 0;
    }
    int error = post_requests(w, qp, &wr);
    if (error) fail_qp(w, qp, RL_OTHER, 0, (uint64_t)error);
    return !error;
}

bool send_notice(struct worker *w, struct qp *qp, uint32_t immediate) {
    return post_one(w, qp, (struct request){.opcode = RL_SEND_IMM, .immediate = immediate}, false);
}

bool next_iteration(struct worker *w) {
    read_clock(w);
    if (stopped(w) || w->now >= w->posting_end) return false;
    if (!w->config.counted || w->now < w->window_start) return true;
    if (!w->counting) begin_count(w, w->now);
    return w->iterations++ < w->config.count;
}
