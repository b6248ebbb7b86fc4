// The role that keeps a window of operations in flight: every pattern that need not wait for its peer.
#pragma once
#include "core/worker.h"

struct sender {
    struct ibv_send_wr *wrs;    // Each linked to the next; or if prebuilt, in chains of `batch`.
    struct ibv_send_wr *chain;  // The next prebuilt one.
    struct ibv_sge *sges;
    uint64_t wr_count;
    bool uniform;   // One kind and size of operation, with nothing to check.
    bool prebuilt;  // Also one destination, so a request never changes.
    bool open_loop;
    // It waits for a full queue pair, since passing it over would favour the fast ones and hide a stall.
    bool insists;
    double total_weight;

    uint64_t least;  // The shortest chain that is worth posting while a completion is on its way.
    uint64_t room, remaining, awaited;
    uint64_t alive;
    // Queue pairs with room, in turn. Or, if it insists, those that are alive.
    struct qp **ready;
    uint64_t ready_mask, ready_head, ready_tail;
    struct qp *picked;
};

static inline uint64_t room_of(const struct qp *qp) { return MIN(qp->window - (qp->posted - qp->retired), qp->quota); }

static inline void enqueue_if_ready(struct sender *s, struct qp *qp) {
    uint64_t room = room_of(qp);
    if (qp->queued || !room || s->insists) return;
    if (room < MIN(s->least, MIN(qp->window, qp->quota)) && qp->signalled != qp->completed) return;
    qp->queued = true;
    s->ready[s->ready_head++ & s->ready_mask] = qp;
}

// Takes a dead queue pair out of use: frees its share of the window, and forgets what it had in flight.
void bury(struct worker *w, struct sender *s, struct qp *qp);
