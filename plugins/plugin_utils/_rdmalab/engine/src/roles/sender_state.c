#include "roles/sender_state.h"

void retire_failed_qp(struct worker *w, struct sender *s, struct qp *qp) {
    if (!qp->window) return;
    s->room += qp->posted - qp->retired;
    s->pending_signals -= qp->signalled - qp->completed;
    if (w->config.counted && w->counting && !w->config.pick_at_random) s->remaining -= qp->quota;
    qp->retired = qp->posted;
    qp->completed = qp->signalled;
    qp->window = qp->quota = qp->unsignalled = 0;
    s->alive--;
    if (s->picked == qp) s->picked = NULL;
    for (uint64_t at = 0; s->waits_for_full_qp && at < s->alive; at++)
        if (s->ready[at] == qp) s->ready[at] = s->ready[s->alive];
}
