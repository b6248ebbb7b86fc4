// The loop that paces, posts, polls and records: every pattern that need not wait for its peer.
#include <stdlib.h>

#include "transport.h"

// Small messages rotate through this many prebuilt requests, so that they do not all hit one cache line.
enum { PREBUILT = 64 };

struct sender {
    struct ibv_send_wr *wrs;  // Each linked to the next.
    struct ibv_sge *sges;
    uint64_t wr_count, cursor;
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

static uint64_t room_of(const struct qp *qp) { return MIN(qp->window - (qp->posted - qp->retired), qp->quota); }

static inline void enqueue_if_ready(struct sender *s, struct qp *qp) {
    uint64_t room = room_of(qp);
    if (qp->queued || !room || s->insists) return;
    if (room < MIN(s->least, MIN(qp->window, qp->quota)) && qp->signalled != qp->completed) return;
    qp->queued = true;
    s->ready[s->ready_head++ & s->ready_mask] = qp;
}

static struct qp *pick(struct worker *w, struct sender *s) {
    for (uint64_t tried = 0; tried < s->alive; tried++) {
        struct qp *qp = s->ready[w->config.pick_at_random ? draw_below(&w->random, s->alive) : s->ready_tail++ % s->alive];
        if (qp->quota) return qp;
    }
    return NULL;
}

static inline struct qp *next_qp(struct worker *w, struct sender *s) {
    if (UNLIKELY(s->insists)) {
        if (!s->picked) s->picked = pick(w, s);
        struct qp *qp = s->picked;
        if (!qp || !room_of(qp)) return NULL;
        s->picked = NULL;
        return qp;
    }
    while (s->ready_tail != s->ready_head) {
        struct qp *qp = s->ready[s->ready_tail++ & s->ready_mask];
        qp->queued = false;
        if (qp->quota) return qp;
    }
    return NULL;
}

// Gives a dead queue pair's share of the window back, and forgets what it had in flight.
static void bury(struct worker *w, struct sender *s, struct qp *qp) {
    if (!qp->window) return;
    s->room += qp->posted - qp->retired;
    s->awaited -= qp->signalled - qp->completed;
    if (w->config.counted && w->counting && !w->config.pick_at_random) s->remaining -= qp->quota;
    qp->retired = qp->posted;
    qp->completed = qp->signalled;
    qp->window = qp->quota = qp->unsignalled = 0;
    s->alive--;
    if (s->picked == qp) s->picked = NULL;
    for (uint64_t at = 0; s->insists && at < s->alive; at++)
        if (s->ready[at] == qp) s->ready[at] = s->ready[s->alive];
}

static struct drawn draw_op(struct worker *w, const struct sender *s) {
    uint32_t op = 0;
    if (w->config.op_count > 1) {
        double left = draw_fraction(&w->random) * s->total_weight;
        for (uint32_t at = 0; at < w->config.op_count && left >= 0; left -= w->config.ops[at++].weight)
            if (w->config.ops[at].weight > 0) op = at;
    }
    const struct rl_op *kind = &w->config.ops[op];
    uint64_t spread = kind->max_bytes - kind->min_bytes;
    return (struct drawn){op, (uint32_t)(kind->min_bytes + (spread ? draw_below(&w->random, spread + 1) : 0))};
}

static struct request describe(const struct worker *w, struct drawn drawn, uint64_t number) {
    const struct rl_config *c = &w->config;
    uint64_t opcode = c->ops[drawn.op].opcode, slot = slot_offset(w, number), incoming = c->incoming_offset + slot;
    // The immediate data tells the receiver which op this is, and where a WRITE landed.
    uint64_t immediate = (uint64_t)drawn.op << 20 | (number & (c->slots - 1));
    if (opcode >= RL_FETCH_ADD) return (struct request){opcode, drawn.bytes, incoming, c->atomic_offset, 0};
    if (opcode == RL_READ) return (struct request){opcode, drawn.bytes, incoming, c->validate ? 0 : slot, 0};
    return (struct request){opcode, drawn.bytes, slot, incoming, immediate};
}

// Builds one operation, which is two requests where a WRITE is read back. Returns the last.
static struct ibv_send_wr *build_op(struct worker *w, struct sender *s, struct qp *qp, struct ibv_send_wr *wr,
                                    uint64_t number) {
    struct drawn drawn = draw_op(w, s);
    struct request request = describe(w, drawn, number);
    if (!s->uniform) qp->drawn[number & qp->mask] = drawn;
    build_request(w, qp, wr, request, number);
    if (request.opcode >= RL_FETCH_ADD) qp->atomics++;
    if (!w->config.validate || request.opcode == RL_READ || request.opcode >= RL_FETCH_ADD) return wr;

    // Where messages can be lost, the receiver cannot count them, so all carry the same payload.
    bool writes = request.opcode == RL_WRITE || request.opcode == RL_WRITE_IMM;
    uint64_t payload = !reliable(w) ? 0 : writes ? number : qp->messages++;
    fill_payload(qp->shared->local + request.local_offset, request.bytes, qp->shared->seed, payload);
    if (!writes || !reliable(w)) return wr;
    build_request(w, qp, wr + 1, (struct request){RL_READ, request.bytes, request.remote_offset, request.remote_offset, 0}, number);
    return wr + 1;
}

static inline void signal_op(struct qp *qp, struct ibv_send_wr *wr, uint64_t end, uint64_t due) {
    wr->send_flags |= IBV_SEND_SIGNALED;
    wr->wr_id = qp->index;
    qp->signals[qp->signalled++ & qp->mask] = (struct signal){.end = end, .due = due};
    qp->unsignalled = 0;
}

// Posts from `first` to `last`, having stamped the signals from `since` on.
static inline void post_chain(struct worker *w, struct sender *s, struct qp *qp, struct ibv_send_wr *first,
                              struct ibv_send_wr *last, uint64_t ops, uint64_t since) {
    qp->posted += ops;
    qp->quota -= ops;
    s->room -= ops;
    s->remaining -= ops;
    s->awaited += qp->signalled - since;
    last->next = NULL;
    if (since != qp->signalled) {
        uint64_t now = ticks_before();
        for (; since != qp->signalled; since++) qp->signals[since & qp->mask].posted = now;
    }
    int error = post_requests(w, qp, first);
    last->next = last + 1;
    if (UNLIKELY(error)) {
        fail(w, qp, RL_OTHER, 0, (uint64_t)error);
        bury(w, s, qp);
    }
}

// The fast path: it touches only the requests that are signalled.
static inline void post_prebuilt(struct worker *w, struct sender *s, struct qp *qp, uint64_t ops) {
    if (s->cursor + ops > s->wr_count) s->cursor = 0;
    struct ibv_send_wr *first = &s->wrs[s->cursor], *last = first + ops - 1;
    uint64_t since = qp->signalled, base = qp->posted, done = 0;
    s->cursor += ops;
    while (ops - done >= qp->period - qp->unsignalled) {
        done += qp->period - qp->unsignalled;
        signal_op(qp, first + done - 1, base + done, 0);
    }
    qp->unsignalled += ops - done;
    if (UNLIKELY(ops == qp->quota) && qp->unsignalled) signal_op(qp, last, base + ops, 0);
    post_chain(w, s, qp, first, last, ops, since);
    for (; since != qp->signalled; since++)
        first[qp->signals[since & qp->mask].end - base - 1].send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
}

static void post_built(struct worker *w, struct sender *s, struct qp *qp, uint64_t most) {
    struct ibv_send_wr *last = s->wrs - 1;
    uint64_t since = qp->signalled, ops = 0;
    for (bool more = true; more;) {
        uint64_t due = w->next_due;
        last = build_op(w, s, qp, last + 1, qp->posted + ops++);
        if (s->open_loop) pace(w);
        more = ops < most && (!s->open_loop || w->next_due <= w->now);
        // A queue pair picked at random may never be picked again, so it is left with nothing unsignalled.
        if (++qp->unsignalled == qp->period || ops == qp->quota || (!more && w->config.pick_at_random))
            signal_op(qp, last, qp->posted + ops, due);
    }
    post_chain(w, s, qp, s->wrs, last, ops, since);
}

static inline bool fill(struct worker *w, struct sender *s) {
    // An open loop gets back to polling between chains. A long catch-up would otherwise add to latencies.
    uint64_t chains = 0, most_chains = s->open_loop ? 4 : 2 * POLL_BATCH;
    while (s->room && s->remaining && chains < most_chains && (!s->open_loop || w->next_due <= w->now)) {
        struct qp *qp = next_qp(w, s);
        if (!qp) break;
        uint64_t ops = MIN(MIN(w->config.batch, room_of(qp)), MIN(s->room, s->remaining));
        if (s->prebuilt)
            post_prebuilt(w, s, qp, ops);
        else
            post_built(w, s, qp, ops);
        enqueue_if_ready(s, qp);
        chains++;
    }
    return chains > 0;
}

static bool is_intact(struct worker *w, struct qp *qp, struct drawn drawn, uint64_t number) {
    uint64_t opcode = w->config.ops[drawn.op].opcode;
    uint64_t incoming = qp->shared->local + w->config.incoming_offset + slot_offset(w, number);
    if (opcode >= RL_FETCH_ADD) return *(volatile uint64_t *)incoming == qp->atomics_checked++;
    if (opcode == RL_SEND || opcode == RL_SEND_IMM || !reliable(w)) return true;  // The receiver checks these.
    return take_payload(incoming, drawn.bytes, qp->shared->seed, opcode == RL_READ ? 0 : number);
}

// Credits the operations before `end`. Returns whether the last one succeeded, and which op it was.
static bool retire_each(struct worker *w, struct qp *qp, uint64_t end, uint32_t *op) {
    bool intact = true;
    for (uint64_t number = qp->retired; number < end; number++) {
        struct drawn drawn = qp->drawn[number & qp->mask];
        *op = drawn.op;
        intact = !w->config.validate || is_intact(w, qp, drawn, number);
        if (!intact)
            report(w, qp, RL_CORRUPT_DATA);
        else if (reliable(w))
            credit(w, qp, drawn.op, 1, drawn.bytes);
    }
    return intact;
}

static inline void retire(struct worker *w, struct sender *s, struct qp *qp) {
    const struct signal *signal = &qp->signals[qp->completed & qp->mask];
    if (UNLIKELY(w->now > signal->posted + w->timeout)) {
        fail(w, qp, RL_TIMEOUT, 0, 0);
        bury(w, s, qp);
        return;
    }
    uint64_t ops = signal->end - qp->retired, began = s->open_loop ? signal->due : signal->posted;
    uint32_t op = 0;
    bool intact = true;
    if (!s->uniform)
        intact = retire_each(w, qp, signal->end, &op);
    else if (reliable(w))
        credit(w, qp, 0, ops, ops * w->config.ops->min_bytes);
    // What the end of the window overtook is timed too, or a stall there would go unseen.
    if (intact && (w->counting || (w->now >= w->window_end && began < w->window_end))) {
        record(&qp->cells[op].latency, ns_between(began, w->now));
        if (s->open_loop) record(&qp->cells[op].post_latency, ns_between(signal->posted, w->now));
    }
    if (w->counting) w->counted_at = w->now;
    qp->shared->sent += ops;
    qp->retired = signal->end;
    qp->completed++;
    s->room += ops;
    s->awaited--;
    enqueue_if_ready(s, qp);
}

static void watch_for_timeouts(struct worker *w, struct sender *s) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (qp->signalled != qp->completed && w->now > qp->signals[qp->completed & qp->mask].posted + w->timeout)
            fail(w, qp, RL_TIMEOUT, 0, 0);
        if (qp->dead) bury(w, s, qp);
    }
    w->next_watch = w->now + MIN(w->timeout / 4, ticks_of(100 * MILLISECOND_NS));
}

static inline bool reap(struct worker *w, struct sender *s) {
    struct ibv_wc wc[POLL_BATCH];
    int count = poll_completions(w, wc);
    read_clock(w);
    for (int at = 0; at < count; at++) {
        if (UNLIKELY(wc[at].status != IBV_WC_SUCCESS))
            bury(w, s, fail_completion(w, &wc[at]));
        else if (w->qps[wc[at].wr_id].window)
            retire(w, s, &w->qps[wc[at].wr_id]);
    }
    if (UNLIKELY(w->now >= w->next_watch) && count < POLL_BATCH) watch_for_timeouts(w, s);
    return count > 0;
}

// Posts until `end` or until the count is used up, and then waits for what is in flight.
static void drive(struct worker *w, struct sender *s, uint64_t end) {
    uint64_t waiting_since = 0;
    while (!stopped(w)) {
        bool posting = w->now < end && s->remaining && s->alive;
        if (!posting && !s->awaited) break;
        uint64_t before = w->now;
        bool posted = posting && fill(w, s);
        if (reap(w, s) || posted) {
            if (waiting_since && w->counting) w->idle += before - waiting_since;
            waiting_since = 0;
            continue;
        }
        if (!waiting_since) waiting_since = before;
        bool paced = posting && s->open_loop && w->next_due > w->now;
        if (paced && !s->awaited)
            sleep_until(w, MIN(w->next_due, end));
        else
            idle(w, paced ? w->next_due : NEVER);
    }
    if (waiting_since && w->counting) w->idle += w->now - waiting_since;
}

// Unsignalled operations at the end are unconfirmed. One more, signalled, settles them.
static void settle(struct worker *w, struct sender *s) {
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count && !stopped(w); qp++) {
        if (!qp->unsignalled) continue;
        qp->quota = s->remaining = 1;
        if (s->prebuilt)
            post_prebuilt(w, s, qp, 1);
        else
            post_built(w, s, qp, 1);
    }
    drive(w, s, 0);
}

static void run_phase(struct worker *w, struct sender *s, uint64_t end, bool counted) {
    s->picked = NULL;
    s->remaining = counted && w->config.pick_at_random ? w->config.count : counted ? 0 : NEVER;
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++) {
        if (qp->dead) continue;
        qp->quota = counted && !w->config.pick_at_random ? qp->shared->quota : NEVER;
        if (qp->quota != NEVER) s->remaining += qp->quota;
        enqueue_if_ready(s, qp);
    }
    if (s->open_loop) begin_pacing(w);
    drive(w, s, end);
    uint64_t last_due = MIN(MIN(end, w->window_end), w->now);
    if (s->open_loop && s->remaining && w->next_due < last_due)
        w->status->unsent_ops = (uint64_t)((double)(last_due - MAX(w->next_due, MIN(w->window_start, last_due))) / w->gap);
    settle(w, s);
}

void run_sender(struct worker *w) {
    struct sender *s = w->state;
    if (w->config.counted) {
        // The warm-up drains first, so that the count is exact.
        if (w->config.warmup_ns) run_phase(w, s, w->window_start, false);
        begin_count(w);
    }
    run_phase(w, s, w->posting_end, w->config.counted);
}

static bool has_one_destination(const struct worker *w) {
    const struct rl_queue_pair *first = w->config.queue_pairs;
    for (const struct rl_queue_pair *qp = first; qp < first + w->config.queue_pair_count; qp++)
        if (qp->local != first->local || qp->remote != first->remote || *qp->lkeys != *first->lkeys ||
            *qp->rkeys != *first->rkeys || qp->ah != first->ah || (qp->ah && qp != first))
            return false;
    return w->config.key_count == 1;
}

bool prepare_sender(struct worker *w) {
    const struct rl_config *c = &w->config;
    uint64_t wr_count = MAX(2 * c->batch, PREBUILT), ready_count = 1;
    while (ready_count < c->queue_pair_count) ready_count *= 2;
    struct sender *s = w->state =
        calloc(1, sizeof *s + wr_count * (sizeof *s->wrs + sizeof *s->sges) + ready_count * sizeof *s->ready);
    if (!s) return false;
    s->wrs = (struct ibv_send_wr *)(s + 1);
    s->sges = (struct ibv_sge *)(s->wrs + wr_count);
    s->ready = (struct qp **)(s->sges + wr_count);
    s->wr_count = wr_count;
    s->ready_mask = ready_count - 1;
    s->open_loop = c->gap_ns > 0;
    s->uniform = c->op_count == 1 && c->ops->min_bytes == c->ops->max_bytes && !c->validate;
    s->prebuilt = s->uniform && !s->open_loop && !c->pick_at_random && c->ops->opcode < RL_FETCH_ADD &&
                  has_one_destination(w);
    s->insists = s->open_loop || c->pick_at_random;
    s->least = c->batch;
    s->room = c->window;
    s->alive = c->queue_pair_count;
    for (uint64_t op = 0; op < c->op_count; op++) s->total_weight += c->ops[op].weight;
    for (uint64_t at = 0; s->insists && at < s->alive; at++) s->ready[at] = &w->qps[at];
    for (uint64_t at = 0; at < wr_count; at++) {
        s->wrs[at] = (struct ibv_send_wr){.next = &s->wrs[at + 1], .sg_list = &s->sges[at]};
        if (s->prebuilt) build_op(w, s, w->qps, &s->wrs[at], at);
    }
    return true;
}
