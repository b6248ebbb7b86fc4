#include "roles/receiver.h"

#include "core/counters.h"
#include "core/payload.h"
#include "core/transport.h"
#include "core/window.h"

// Finds a message's index in config.ops. A plain SEND is recognised by its size, and where sizes overlap,
// planning has added immediate data.
static uint64_t op_of(const struct worker *w, const struct ibv_wc *wc, uint64_t bytes) {
    const struct rl_config *c = &w->config;
    if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM || wc->wc_flags & IBV_WC_WITH_IMM) return wc->imm_data >> 20;
    uint64_t op = 0;
    while (op < c->op_count &&
           (c->ops[op].opcode != RL_SEND || bytes < c->ops[op].min_bytes || bytes > c->ops[op].max_bytes))
        op++;
    return op;
}

static bool is_intact(struct worker *w, struct qp *qp, const struct ibv_wc *wc, uint64_t bytes) {
    if (wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM)
        return take_payload(w, holder_of(w, wc), received_offset(w, wc), bytes,
                            payload_of(qp, reliable(w) ? qp->messages++ : 0));
    // The sender checks a reliable WRITE by reading it back. An unreliable one is checked here, but not cleared,
    // since the next WRITE may already be arriving in the same slot.
    uint64_t incoming = w->config.incoming_offset + slot_offset(w, wc->imm_data & 0xfffff);
    return reliable(w) || is_payload(w, qp, incoming, bytes, payload_of(qp, 0));
}

static void take_message(struct worker *w, struct qp *qp, const struct ibv_wc *wc) {
    const struct rl_config *c = &w->config;
    if (reliable(w) && !c->validate) return;
    uint64_t bytes = wc->byte_len - (qp->shared->ah ? GRH_BYTES : 0), op = op_of(w, wc, bytes);
    // The sender times a counted run. The receiver's own timing only shows whether the arrivals took longer.
    if (c->counted && !w->counting) begin_count(w, w->now);
    qp->shared->arrived++;
    bool expected = op < c->op_count && bytes >= c->ops[op].min_bytes && bytes <= c->ops[op].max_bytes;
    if (!expected) qp->messages += wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM;
    if (!expected || (c->validate && !is_intact(w, qp, wc, bytes)))
        report_error(w, qp, RL_CORRUPT_DATA);
    else if (!reliable(w))
        count_ops(w, qp, op, 1, bytes);
}

void prepare_receiver(struct worker *w) { w->on_arrival = take_message; }
