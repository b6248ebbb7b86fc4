// The state that a sender's loop (sender.c) and its posting (posting.c) share.
#pragma once
#include "core/worker.h"

struct sender {
    struct ibv_send_wr *wrs;    // Each linked to the next; or if prebuilt, in chains of `batch`.
    struct ibv_send_wr *chain;  // The next prebuilt chain to post.
    struct ibv_sge *sges;
    uint64_t wr_count;
    bool uniform;   // One kind and size of operation, with nothing to check.
    // A uniform closed loop has two fast ways to post, and takes the first that it can.
    bool direct;    // Through the ibv_wr_* calls: see direct.h.
    bool prebuilt;  // With one destination, the requests are built once and reused.
    bool open_loop;
    // Set for an open loop or a random pick. If the chosen queue pair is full, the sender waits for it, because
    // skipping it would favour the fast ones and hide a stall.
    bool waits_for_full_qp;
    double total_weight;

    uint64_t min_chain;  // The shortest chain that is worth posting while a completion is on its way.
    // Free places in the window, operations left to post, and completions still to come.
    uint64_t room, remaining, pending_signals;
    uint64_t alive;  // How many queue pairs have not failed.
    // A ring of the queue pairs that have room. With `waits_for_full_qp`, a list of all that are alive.
    struct qp **ready;
    uint64_t ready_mask, ready_head, ready_tail;
    struct qp *picked;  // The full queue pair that the sender is waiting for.
};

static inline uint64_t room_of(const struct qp *qp) { return MIN(qp->window - (qp->posted - qp->retired), qp->quota); }

static inline void enqueue_if_ready(struct sender *s, struct qp *qp) {
    uint64_t room = room_of(qp);
    if (qp->queued || !room || s->waits_for_full_qp) return;
    if (room < MIN(s->min_chain, MIN(qp->window, qp->quota)) && qp->signalled != qp->completed) return;
    qp->queued = true;
    s->ready[s->ready_head++ & s->ready_mask] = qp;
}

// Takes a dead queue pair out of use: frees its share of the window, and forgets what it had in flight.
void retire_failed_qp(struct worker *w, struct sender *s, struct qp *qp);
