// What a sender posts, and where.
#include "roles/posting.h"

#include <stdlib.h>

#include "core/payload.h"
#include "core/transport.h"
#include "core/window.h"
#include "roles/direct.h"

// Small messages rotate through this many prebuilt requests, so that they do not all hit one cache line.
enum { PREBUILT = 64 };
enum { OPEN_LOOP_CHAINS = 4, CLOSED_LOOP_CHAINS = 128 };  // The most chains to post between two polls.

static struct qp *pick(struct worker *w, struct sender *s) {
    for (uint64_t tried = 0; tried < s->alive; tried++) {
        struct qp *qp =
            s->ready[w->config.pick_at_random ? draw_below(&w->random, s->alive) : s->ready_tail++ % s->alive];
        if (qp->quota) return qp;
    }
    return NULL;
}

static inline struct qp *next_qp(struct worker *w, struct sender *s) {
    if (UNLIKELY(s->waits_for_full_qp)) {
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

static struct request request_for(const struct worker *w, struct drawn drawn, uint64_t number) {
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
    struct request request = request_for(w, drawn, number);
    if (!s->uniform) qp->drawn[number & qp->mask] = drawn;
    build_request(w, qp, wr, request, number);
    if (request.opcode >= RL_FETCH_ADD) qp->atomics++;
    if (!w->config.validate || request.opcode == RL_READ || request.opcode >= RL_FETCH_ADD) return wr;

    // Where messages can be lost, the receiver cannot count them, so all carry the same payload.
    bool writes = request.opcode == RL_WRITE || request.opcode == RL_WRITE_IMM;
    uint64_t payload = !reliable(w) ? 0 : writes ? number : qp->messages++;
    fill_payload(w, qp, request.local_offset, request.bytes, payload_of(qp, payload));
    if (!writes || !reliable(w)) return wr;
    struct request read_back = {RL_READ, request.bytes, request.remote_offset, request.remote_offset, 0};
    build_request(w, qp, wr + 1, read_back, number);
    return wr + 1;
}

static inline void signal_op(struct qp *qp, struct ibv_send_wr *wr, uint64_t end, uint64_t due) {
    wr->send_flags |= IBV_SEND_SIGNALED;
    wr->wr_id = qp->index;
    qp->signals[qp->signalled++ & qp->mask] = (struct signal){.end = end, .due = due};
    qp->unsignalled = 0;
}

static inline void note_posted(struct sender *s, struct qp *qp, uint64_t ops, uint64_t since) {
    qp->posted += ops;
    qp->quota -= ops;
    s->room -= ops;
    s->remaining -= ops;
    s->pending_signals += qp->signalled - since;
}

static void fail_post(struct worker *w, struct sender *s, struct qp *qp, int error) {
    fail_qp(w, qp, RL_OTHER, 0, (uint64_t)error);
    retire_failed_qp(w, s, qp);
}

// Posts the first `ops` requests of a prebuilt chain, signalling those that need it, and then restores the chain.
// `done` is how many operations the caller has posted but not yet added to qp->posted.
static inline int post_with_signals(struct worker *w, struct qp *qp, struct ibv_send_wr *first, uint64_t ops,
                                    uint64_t done) {
    struct ibv_send_wr *last = first + ops - 1, *after = last->next;
    uint64_t since = qp->signalled, base = qp->posted + done, marked = 0;
    while (ops - marked >= qp->period - qp->unsignalled) {
        marked += qp->period - qp->unsignalled;
        signal_op(qp, first + marked - 1, base + marked, 0);
    }
    qp->unsignalled += ops - marked;
    if (UNLIKELY(done + ops == qp->quota) && qp->unsignalled) signal_op(qp, last, base + ops, 0);
    last->next = NULL;
    uint64_t now = ticks_before();
    int error = post_requests(w, qp, first);
    last->next = after;
    for (; since != qp->signalled; since++) {
        struct signal *signal = &qp->signals[since & qp->mask];
        signal->posted = now;
        first[signal->end - base - 1].send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
    }
    return error;
}

// A chain with no signal is posted untouched. Returns 0 or an errno.
static inline int post_prebuilt(struct worker *w, struct sender *s, struct qp *qp, uint64_t ops) {
    const struct poster poster = poster_of(w, qp);
    const uint64_t batch = w->config.batch;
    struct ibv_send_wr *const chains = s->wrs, *const end = chains + s->wr_count, *chain = s->chain, *bad;
    uint64_t done = 0;
    int error = 0;
    // The default case: only the last request of each chain is signalled.
    if (qp->period == batch && !qp->unsignalled) {
        struct signal *const signals = qp->signals;
        uint64_t signalled = qp->signalled, base = qp->posted, mask = qp->mask;
        for (; ops - done >= batch && !error; done += batch) {
            struct ibv_send_wr *last = chain + batch - 1;
            last->send_flags |= IBV_SEND_SIGNALED;
            last->wr_id = qp->index;
            signals[signalled++ & mask] = (struct signal){.end = base + done + batch, .posted = ticks_before()};
            error = poster.post(poster.qp, chain, &bad);
            last->send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
            if ((chain += batch) == end) chain = chains;
        }
        qp->signalled = signalled;
    }
    while (done < ops && !error) {
        uint64_t plain = MIN(MIN(ops, qp->quota - 1) - done, qp->period - qp->unsignalled - 1), left = plain;
        for (; left >= batch && !error; left -= batch) {
            error = poster.post(poster.qp, chain, &bad);
            if ((chain += batch) == end) chain = chains;
        }
        done += plain - left;
        qp->unsignalled += plain - left;
        if (done == ops || error) break;
        uint64_t length = MIN(batch, ops - done);
        error = post_with_signals(w, qp, chain, length, done);
        if ((chain += batch) == end) chain = chains;
        done += length;
    }
    s->chain = chain;
    return error;
}

// The fast path: `ops` operations on one queue pair, in chains.
static inline void post_uniform(struct worker *w, struct sender *s, struct qp *qp, uint64_t ops) {
    const uint64_t since = qp->signalled;
    int error = s->direct ? post_directly(w, qp, ops) : post_prebuilt(w, s, qp, ops);
    note_posted(s, qp, ops, since);
    if (UNLIKELY(error)) fail_post(w, s, qp, error);
}

static void post_built(struct worker *w, struct sender *s, struct qp *qp, uint64_t most) {
    struct ibv_send_wr *last = s->wrs - 1;
    uint64_t since = qp->signalled, ops = 0;
    for (bool more = true; more;) {
        uint64_t due = w->next_due;
        last = build_op(w, s, qp, last + 1, qp->posted + ops++);
        if (s->open_loop) schedule_next_op(w);
        more = ops < most && (!s->open_loop || w->next_due <= w->now);
        // A queue pair picked at random may never be picked again, so it is left with nothing unsignalled.
        if (++qp->unsignalled == qp->period || ops == qp->quota || (!more && w->config.pick_at_random))
            signal_op(qp, last, qp->posted + ops, due);
    }
    note_posted(s, qp, ops, since);
    uint64_t now = since != qp->signalled ? ticks_before() : 0;
    for (; since != qp->signalled; since++) qp->signals[since & qp->mask].posted = now;
    last->next = NULL;
    int error = post_requests(w, qp, s->wrs);
    last->next = last + 1;
    if (UNLIKELY(error)) fail_post(w, s, qp, error);
}

// The number of chains is limited, because a completion that waits to be polled gets a longer latency.
bool post_available(struct worker *w, struct sender *s) {
    const uint64_t batch = w->config.batch, room = s->room;
    uint64_t chains = s->open_loop ? OPEN_LOOP_CHAINS : CLOSED_LOOP_CHAINS;
    while (s->room && s->remaining && chains && (!s->open_loop || w->next_due <= w->now)) {
        struct qp *qp = next_qp(w, s);
        if (!qp) break;
        uint64_t ops = MIN(room_of(qp), MIN(s->room, s->remaining));
        if (s->direct || s->prebuilt) {
            uint64_t whole = MIN(batch == 1 ? ops : ops / batch, chains);
            post_uniform(w, s, qp, whole ? whole * batch : ops);
            chains -= MAX(whole, 1);
        } else {
            post_built(w, s, qp, MIN(ops, batch));
            chains--;
        }
        enqueue_if_ready(s, qp);
    }
    return s->room != room;
}

void post_last(struct worker *w, struct sender *s, struct qp *qp) {
    qp->quota = s->remaining = 1;
    if (s->direct || s->prebuilt)
        post_uniform(w, s, qp, 1);
    else
        post_built(w, s, qp, 1);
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
    uint64_t wr_count = c->batch * MAX(2, PREBUILT / c->batch), ready_count = 1;
    while (ready_count < c->queue_pair_count) ready_count *= 2;
    struct sender *s = w->state =
        calloc(1, sizeof *s + wr_count * (sizeof *s->wrs + sizeof *s->sges) + ready_count * sizeof *s->ready);
    if (!s) return false;
    s->wrs = s->chain = (struct ibv_send_wr *)(s + 1);
    s->sges = (struct ibv_sge *)(s->wrs + wr_count);
    s->ready = (struct qp **)(s->sges + wr_count);
    s->wr_count = wr_count;
    s->ready_mask = ready_count - 1;
    s->open_loop = c->gap_ns > 0;
    s->uniform = c->op_count == 1 && c->ops->min_bytes == c->ops->max_bytes && !c->validate;
    bool repeats = s->uniform && !s->open_loop && !c->pick_at_random && c->ops->opcode < RL_FETCH_ADD;
    s->direct = repeats && can_post_directly(w);
    s->prebuilt = repeats && !s->direct && has_one_destination(w);
    s->waits_for_full_qp = s->open_loop || c->pick_at_random;
    s->min_chain = c->batch;
    s->room = c->window;
    s->alive = c->queue_pair_count;
    for (uint64_t op = 0; op < c->op_count; op++) s->total_weight += c->ops[op].weight;
    for (uint64_t at = 0; s->waits_for_full_qp && at < s->alive; at++) s->ready[at] = &w->qps[at];
    for (uint64_t at = 0; at < wr_count; at++) {
        s->wrs[at] = (struct ibv_send_wr){.next = &s->wrs[at + 1], .sg_list = &s->sges[at]};
        if (!s->prebuilt) continue;
        build_op(w, s, w->qps, &s->wrs[at], at);
        if ((at + 1) % c->batch == 0) s->wrs[at].next = NULL;
    }
    return true;
}
