// Posting and polling, on either transport.
#pragma once
#include "core/errors.h"
#include "tcp/tcp.h"

// Offsets are from the start of the queue pair's area at each end.
struct request { uint64_t opcode, bytes, local_offset, remote_offset, immediate; };

// Fills in `wr` as an unsignalled request. The caller provides its `sg_list` and sets its `next`.
static inline void build_request(const struct worker *w, const struct qp *qp, struct ibv_send_wr *wr,
                                 struct request request, uint64_t number) {
    static const enum ibv_wr_opcode opcodes[] = {
        [RL_WRITE] = IBV_WR_RDMA_WRITE, [RL_WRITE_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM, [RL_READ] = IBV_WR_RDMA_READ,
        [RL_SEND] = IBV_WR_SEND, [RL_SEND_IMM] = IBV_WR_SEND_WITH_IMM,
        [RL_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD, [RL_COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP};
    const struct rl_queue_pair *shared = qp->shared;
    uint64_t key = w->config.key_count > 1 ? number % w->config.key_count : 0;
    bool atomic = request.opcode >= RL_FETCH_ADD, pushes = !atomic && request.opcode != RL_READ;

    *wr->sg_list = (struct ibv_sge){shared->local + request.local_offset, (uint32_t)request.bytes, shared->lkeys[key]};
    wr->wr_id = qp->index;
    wr->num_sge = request.bytes > 0;  // To some devices a length of 0 means 2 GiB.
    wr->opcode = opcodes[request.opcode];
    wr->send_flags = pushes && request.bytes && request.bytes <= w->config.inline_bytes ? IBV_SEND_INLINE : 0;
    wr->imm_data = (uint32_t)request.immediate;
    if (shared->ah) {
        wr->wr.ud.ah = shared->ah;
        wr->wr.ud.remote_qpn = (uint32_t)shared->remote_qp_num;
        wr->wr.ud.remote_qkey = (uint32_t)shared->qkey;
    } else if (atomic) {
        // Both kinds take the word from n to n + 1, so they mix and `validate` knows what each returns.
        wr->wr.atomic.remote_addr = shared->remote + request.remote_offset;
        wr->wr.atomic.compare_add = request.opcode == RL_FETCH_ADD ? 1 : qp->atomics;
        wr->wr.atomic.swap = qp->atomics + 1;
        wr->wr.atomic.rkey = shared->rkeys[key];
    } else {
        wr->wr.rdma.remote_addr = shared->remote + request.remote_offset;
        wr->wr.rdma.rkey = shared->rkeys[key];
    }
}

// How to post to one queue pair, looked up once for many posts. It returns 0 or an errno.
struct poster {
    int (*post)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
    struct ibv_qp *qp;
};

static inline struct poster poster_of(struct worker *w, struct qp *qp) {
#ifdef RL_VERBS
    // What ibv_post_send does.
    if (!w->tcp) return (struct poster){((struct ibv_qp *)qp->shared->qp)->context->ops.post_send, qp->shared->qp};
#endif
    return (struct poster){tcp_post_send, tcp_queue_pair(w->tcp, qp->index)};
}

static inline int post_requests(struct worker *w, struct qp *qp, struct ibv_send_wr *wr) {
    struct poster poster = poster_of(w, qp);
    struct ibv_send_wr *bad;
    return poster.post(poster.qp, wr, &bad);
}

int poll_private_cqs(struct worker *w, struct ibv_wc *wc);

// Fills up to POLL_BATCH completions.
static inline int poll_completions(struct worker *w, struct ibv_wc *wc) {
#ifdef RL_VERBS
    if (!w->tcp) {
        int count = w->config.cq_count == 1 ? ibv_poll_cq(w->config.cqs[0], POLL_BATCH, wc) : poll_private_cqs(w, wc);
        if (UNLIKELY(count < 0)) fail_qp(w, w->qps, RL_OTHER, 0, (uint64_t)-count);
        return MAX(count, 0);
    }
#endif
    return tcp_poll(w->tcp, wc, POLL_BATCH);
}

// The queue pair whose area holds a received message. With an SRQ, it need not be the one that received it.
static inline struct qp *holder_of(const struct worker *w, const struct ibv_wc *wc) {
    return &w->qps[(uint32_t)wc->wr_id];
}

// Where the message lies in that area, past the header that UD puts before it.
uint64_t received_offset(const struct worker *w, const struct ibv_wc *wc);
int post_all_receives(struct worker *w, struct qp *qp);
void repost_receives(struct worker *w);
// Called when a poll found nothing. A worker that uses events or shares its core gives up the CPU, at the
// latest until `until`. Any other returns at once.
void idle(struct worker *w, uint64_t until);
