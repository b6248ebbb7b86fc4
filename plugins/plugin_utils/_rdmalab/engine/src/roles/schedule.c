#include "roles/schedule.h"

#include "core/payload.h"
#include "roles/multicast.h"

#define EACH_STEP(w, step) \
    for (const struct rl_step *step = (w)->config.steps; step < (w)->config.steps + (w)->config.step_count; step++)

static uint64_t offset_of(const struct worker *w, uint64_t slot) { return slot * block_bytes(w); }

static struct payload content_of(const struct worker *w, const struct rl_step *step, uint64_t iteration) {
    return (struct payload){payload_state(payload_state(w->config.seed, step->block), ~iteration), step->factor};
}

void fill_inputs(struct worker *w, uint64_t iteration) {
    if (!w->config.validate) return;
    EACH_STEP(w, step) {
        if (step->action != RL_STEP_FILL) continue;
        fill_payload(w, w->qps, offset_of(w, step->target), block_bytes(w), content_of(w, step, iteration));
    }
}

void check_outputs(struct worker *w) {
    const struct collective *c = w->state;
    if (!w->config.validate) return;
    EACH_STEP(w, step) {
        if (step->action != RL_STEP_CHECK) continue;
        struct qp *qp = &w->qps[step->queue_pair];
        if (!is_payload(w, qp, offset_of(w, step->target), block_bytes(w), content_of(w, step, c->iteration)))
            report_error(w, qp, RL_CORRUPT_DATA);
    }
}

static bool send_blocks(struct worker *w, struct qp *qp, const struct rl_step *step) {
    const struct collective *c = w->state;
    struct request request = {RL_WRITE_IMM, step->blocks * block_bytes(w), offset_of(w, step->source),
                              offset_of(w, step->target), MESSAGE(BLOCK, 0)};
    uint64_t posted = ticks_before();
    if (!post_one(w, qp, request, true)) return false;
    // The first iteration is not timed, since the members do not start at quite the same moment.
    if (c->iteration && posted >= w->window_start) qp->signals[(qp->signalled - 1) & qp->mask].posted = posted;
    return true;
}

static bool receive_blocks(struct worker *w, struct qp *qp) {
    const struct collective *c = w->state;
    struct peer *peer = peer_of(w, qp);
    uint64_t taken = peer->blocks_taken++;
    if (!w->config.root_times) return AWAIT(w, qp, peer->blocks > taken);
    return AWAIT_ITERATION(w, qp, c->finished || peer->blocks > taken) && !c->finished;
}

static bool add_blocks(struct worker *w, struct qp *qp, const struct rl_step *step) {
    for (uint64_t at = 0; at < step->blocks; at++)
        add_words(w, qp, offset_of(w, step->target + at), offset_of(w, step->source + at), block_bytes(w));
    read_clock(w);
    return !stopped(w);
}

static bool take_step(struct worker *w, const struct rl_step *step) {
    struct qp *qp = &w->qps[step->queue_pair];
    switch (step->action) {
    case RL_STEP_SEND: return send_blocks(w, qp, step);
    case RL_STEP_RECEIVE: return receive_blocks(w, qp);
    case RL_STEP_CONFIRM: return await_completions(w, qp);
    case RL_STEP_ADD: return add_blocks(w, qp, step);
    case RL_STEP_MULTICAST: return w->config.rank ? receive_multicast(w) : send_multicast(w);
    default: return true;
    }
}

bool play_steps(struct worker *w) {
    EACH_STEP(w, step) {
        if (!take_step(w, step)) return false;
    }
    return true;
}

// A message that queued behind another on its queue pair is timed from that one's completion.
void time_hop(struct worker *w, struct qp *qp, const struct signal *signal) {
    if (!signal->posted) return;
    struct rl_hop *hop = &qp->shared->hop;
    uint64_t ns = ns_between(MAX(signal->posted, qp->completed_at), w->now);
    // The quickest is timed from its post, since a completion that was polled late would shorten the next time.
    uint64_t whole_ns = ns_between(signal->posted, w->now);
    if (!hop->messages || whole_ns < hop->min_ns) hop->min_ns = whole_ns;
    hop->max_ns = MAX(hop->max_ns, ns);
    hop->sum_ns += ns;
    hop->messages++;
}
