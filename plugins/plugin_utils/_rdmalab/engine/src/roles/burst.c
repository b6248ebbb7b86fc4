// Incast in synchronised bursts. The sink starts and times each one: it posts the READs, or tells the
// sources to WRITE. Several sinks pass a token round, so that their bursts never overlap.
//
// A sink's queue pairs are each source's in turn, then one to the next sink and one from the previous.
#include "roles/burst.h"

#include "core/counters.h"
#include "core/lockstep.h"

// What the first sink decided about a round of bursts.
enum round { WARM, COUNTED, OVER };

static uint64_t data_qps(const struct worker *w) { return w->config.queue_pair_count - (w->config.members > 1 ? 2 : 0); }

static bool pulls(const struct worker *w) { return w->config.ops->opcode == RL_READ; }

// The sources take turns to be among the `degree`, and each one's queue pairs take turns too.
static struct qp *source_qp(struct worker *w, uint64_t burst, uint64_t nth) {
    uint64_t per_source = data_qps(w) / w->config.sources, turn = burst * w->config.degree + nth;
    return &w->qps[turn % w->config.sources * per_source + turn / w->config.sources % per_source];
}

static bool deliver(struct worker *w, struct qp *qp) {
    const struct rl_config *c = &w->config;
    for (uint64_t op = 0; op < c->burst_ops; op++) {
        bool last = op + 1 == c->burst_ops;
        uint64_t incoming = c->incoming_offset + slot_offset(w, op);
        struct request read = {RL_READ, c->ops->max_bytes, incoming, 0, 0};
        struct request write = {last ? RL_WRITE_IMM : RL_WRITE, c->ops->max_bytes, 0, incoming, 0};
        if (!post_one(w, qp, pulls(w) ? read : write, last && pulls(w))) return false;
    }
    return true;
}

static bool is_intact(struct worker *w, struct qp *qp) {
    bool intact = true;
    for (uint64_t op = 0; w->config.validate && op < w->config.burst_ops; op++) {
        uint64_t incoming = qp->shared->local + w->config.incoming_offset + slot_offset(w, op);
        intact &= take_payload(incoming, w->config.ops->max_bytes, qp->shared->seed, 0);
    }
    if (!intact) report(w, qp, RL_CORRUPT_DATA);
    return intact;
}

static bool run_burst(struct worker *w, uint64_t burst) {
    const struct rl_config *c = &w->config;
    uint64_t began = ticks_before();
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        // Whoever is told last waits longest, so that takes turns too.
        struct qp *qp = source_qp(w, burst, (nth + burst) % c->degree);
        qp->answered++;
        if (!(pulls(w) ? deliver(w, qp) : tell(w, qp, 0))) return false;
    }
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        struct qp *qp = source_qp(w, burst, nth);
        if (!AWAIT(w, qp, pulls(w) ? qp->retired == qp->posted : qp->arrivals == qp->answered)) return false;
    }
    uint64_t ended = w->now;
    bool whole = true;
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        struct qp *qp = source_qp(w, burst, nth);
        if (!is_intact(w, qp)) {
            whole = false;
        } else if (began < timed_before(w)) {
            credit(w, qp, 0, c->burst_ops, c->burst_ops * c->ops->max_bytes);
            record(&qp->cells->latency, ns_between(began, pulls(w) ? qp->completed_at : qp->arrived_at));
        }
    }
    if (whole && began < timed_before(w)) record(c->completion, ns_between(began, ended));
    sleep_until(w, ended + ticks_of(c->rest_ns));
    // The last rest belongs to the window too, or a short count would overstate the rate.
    if (w->counting) w->counted_at = w->now;
    return true;
}

static void keep_token(struct worker *w, struct qp *qp, const struct ibv_wc *wc) {
    if (qp->index > data_qps(w)) qp->messages = wc->imm_data;
}

static enum round await_token(struct worker *w) {
    struct qp *previous = &w->qps[data_qps(w) + 1];
    // The others each have their bursts and their rests first.
    uint64_t since = w->now + w->config.members * (w->timeout + ticks_of(w->config.rest_ns));
    while (previous->arrivals == previous->answered)
        if (!keep_waiting(w, previous, since)) return OVER;
    previous->answered++;
    return (enum round)previous->messages;
}

void run_sink(struct worker *w) {
    const struct rl_config *c = &w->config;
    bool first = c->rank == 0, several = c->members > 1;
    enum round round = WARM;
    for (uint64_t burst = 0; round != OVER; burst++) {
        round = !first ? await_token(w) : !next_iteration(w) ? OVER : w->counting ? COUNTED : WARM;
        if (c->counted && round == COUNTED && !w->counting) begin_count(w, w->window_start);
        if (round != OVER && !run_burst(w, burst)) round = OVER;
        if (several && !tell(w, &w->qps[data_qps(w)], round)) return;
        if (several && first && round != OVER) round = await_token(w);
        // A sink's window includes its wait for the others. The last one ends when OVER reaches it.
        if (w->counting) w->counted_at = w->now;
    }
}

void answer_sinks(struct worker *w) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++)
        for (; qp->answered < qp->arrivals; qp->answered++) deliver(w, qp);
}

void prepare_sink(struct worker *w) { w->on_arrival = keep_token; }
