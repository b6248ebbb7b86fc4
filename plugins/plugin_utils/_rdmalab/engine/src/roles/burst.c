// Incast in synchronised bursts. The sink starts and times each one: it posts the READs, or tells the
// sources to WRITE. Several sinks pass a token round, so that their bursts never overlap.
//
// A sink's queue pairs are in this order: all those to the first source, all those to the second, and so on.
// With several sinks, two more carry the token: one to the next sink, and one from the previous sink.
#include "roles/burst.h"

#include "core/counters.h"
#include "core/lockstep.h"
#include "core/payload.h"

// The token's value. The first sink decides it for each round, in which every sink has one burst.
enum round { WARM_UP, COUNTED, OVER };

static uint64_t data_qps(const struct worker *w) {
    return w->config.queue_pair_count - (w->config.members > 1 ? 2 : 0);
}

static bool uses_read(const struct worker *w) { return w->config.ops->opcode == RL_READ; }

// A burst uses `degree` of the sources. Successive bursts rotate through the sources and their queue pairs.
static struct qp *source_qp(struct worker *w, uint64_t burst, uint64_t nth) {
    uint64_t per_source = data_qps(w) / w->config.sources, turn = burst * w->config.degree + nth;
    return &w->qps[turn % w->config.sources * per_source + turn / w->config.sources % per_source];
}

static bool post_burst(struct worker *w, struct qp *qp) {
    const struct rl_config *c = &w->config;
    for (uint64_t op = 0; op < c->burst_ops; op++) {
        bool last = op + 1 == c->burst_ops;
        uint64_t incoming = c->incoming_offset + slot_offset(w, op);
        struct request read = {RL_READ, c->ops->max_bytes, incoming, 0, 0};
        struct request write = {last ? RL_WRITE_IMM : RL_WRITE, c->ops->max_bytes, 0, incoming, 0};
        if (!post_one(w, qp, uses_read(w) ? read : write, last && uses_read(w))) return false;
    }
    return true;
}

static bool is_intact(struct worker *w, struct qp *qp) {
    bool intact = true;
    for (uint64_t op = 0; w->config.validate && op < w->config.burst_ops; op++) {
        uint64_t incoming = w->config.incoming_offset + slot_offset(w, op);
        intact &= take_payload(w, qp, incoming, w->config.ops->max_bytes, payload_of(qp, 0));
    }
    if (!intact) report_error(w, qp, RL_CORRUPT_DATA);
    return intact;
}

static bool run_burst(struct worker *w, uint64_t burst) {
    const struct rl_config *c = &w->config;
    uint64_t began = ticks_before();
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        // The source that is started last has the longest latency, so the order rotates too.
        struct qp *qp = source_qp(w, burst, (nth + burst) % c->degree);
        qp->answered++;
        if (!(uses_read(w) ? post_burst(w, qp) : send_notice(w, qp, 0))) return false;
    }
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        struct qp *qp = source_qp(w, burst, nth);
        if (!AWAIT(w, qp, uses_read(w) ? qp->retired == qp->posted : qp->arrivals == qp->answered)) return false;
    }
    uint64_t ended = w->now;
    bool all_intact = true;
    for (uint64_t nth = 0; nth < c->degree; nth++) {
        struct qp *qp = source_qp(w, burst, nth);
        if (!is_intact(w, qp)) {
            all_intact = false;
        } else if (began < timing_cutoff(w)) {
            count_ops(w, qp, 0, c->burst_ops, c->burst_ops * c->ops->max_bytes);
            record_latency(&qp->cells->latency, ns_between(began, uses_read(w) ? qp->completed_at : qp->arrived_at));
        }
    }
    if (all_intact && began < timing_cutoff(w)) record_latency(c->completion, ns_between(began, ended));
    sleep_until(w, ended + ticks_of(c->rest_ns));
    // The last rest belongs to the window too, or a short count would overstate the rate.
    if (w->counting) w->counted_at = w->now;
    return true;
}

static void note_token(struct worker *w, struct qp *qp, const struct ibv_wc *wc) {
    if (qp->index > data_qps(w)) qp->messages = wc->imm_data;
}

static enum round await_token(struct worker *w) {
    struct qp *previous = &w->qps[data_qps(w) + 1];
    // The timeout starts only after every sink has had time for its burst and its rest.
    uint64_t since = w->now + w->config.members * (w->timeout + ticks_of(w->config.rest_ns));
    while (previous->arrivals == previous->answered)
        if (!keep_waiting(w, previous, since)) return OVER;
    previous->answered++;
    return (enum round)previous->messages;
}

void run_sink(struct worker *w) {
    const struct rl_config *c = &w->config;
    bool first = c->rank == 0, several = c->members > 1;
    enum round round = WARM_UP;
    for (uint64_t burst = 0; round != OVER; burst++) {
        round = !first ? await_token(w) : !next_iteration(w) ? OVER : w->counting ? COUNTED : WARM_UP;
        if (c->counted && round == COUNTED && !w->counting) begin_count(w, w->window_start);
        if (round != OVER && !run_burst(w, burst)) round = OVER;
        if (several && !send_notice(w, &w->qps[data_qps(w)], round)) return;
        if (several && first && round != OVER) round = await_token(w);
        // A sink's window includes its wait for the others. The last one ends when OVER reaches it.
        if (w->counting) w->counted_at = w->now;
    }
}

void answer_sinks(struct worker *w) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++)
        for (; qp->answered < qp->arrivals; qp->answered++) post_burst(w, qp);
}

void prepare_sink(struct worker *w) { w->on_arrival = note_token; }
