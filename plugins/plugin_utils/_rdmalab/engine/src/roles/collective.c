#include "roles/collective.h"

#include <stdlib.h>

#include "core/counters.h"
#include "core/lockstep.h"
#include "core/payload.h"
#include "roles/multicast.h"

// Fits a time into a message's 29 bits, as 24 significant bits and a 5-bit shift.
static uint32_t pack_ns(uint64_t ns) {
    uint32_t shift = 0;
    while (ns >> shift >= 1 << 24) shift++;
    return shift << 24 | (uint32_t)(ns >> shift);
}

static uint64_t unpack_ns(uint32_t packed) { return (uint64_t)(packed & 0xffffff) << (packed >> 24); }

static void take_message(struct worker *w, struct qp *qp, const struct ibv_wc *wc) {
    struct collective *c = w->state;
    if (is_multicast_qp(qp)) return take_packet(w, wc);
    struct peer *peer = &c->peers[qp->shared->peer];
    enum message kind = wc->imm_data >> MESSAGE_SHIFT;
    uint32_t value = wc->imm_data & ((1u << MESSAGE_SHIFT) - 1);
    switch (kind) {
    case BLOCK: peer->blocks++; break;
    case GO: c->go_count++; break;
    case STOP: c->finished = true; break;
    case DONE:
        peer->done_count++;
        c->done_count++;
        c->slowest_ns = MAX(c->slowest_ns, unpack_ns(value));
        break;
    default: take_multicast_message(w, peer, kind, value);
    }
}

static bool write_block(struct worker *w, struct peer *peer, uint64_t from, bool signalled) {
    struct collective *c = w->state;
    struct request request = {RL_WRITE_IMM, block_bytes(w), from, block_offset(w, c->iteration), MESSAGE(BLOCK, 0)};
    return post_one(w, peer->qp, request, signalled);
}

static bool notify_members(struct worker *w, enum message kind) {
    struct collective *c = w->state;
    bool sent = true;
    for (uint64_t rank = 1; rank < w->config.members; rank++)
        sent &= send_notice(w, c->peers[rank].qp, MESSAGE(kind, 0));
    return sent;
}

static bool await_members(struct worker *w) {
    struct collective *c = w->state;
    for (struct peer *peer = c->peers + 1; peer < c->peers + w->config.members; peer++)
        if (!AWAIT(w, peer->qp, peer->done_count > c->iteration)) return false;
    return true;
}

static bool await_step(struct worker *w, uint64_t step) {
    struct collective *c = w->state;
    uint64_t members = w->config.members;
    struct peer *from = &c->peers[(w->config.rank + members - step) % members];
    struct qp *to = c->peers[(w->config.rank + step) % members].qp;
    return AWAIT(w, from->qp, from->blocks > c->iteration) && AWAIT(w, to, to->completed == to->signalled);
}

// Each member times itself, from its start until it has all its blocks and its own have been delivered.
static bool exchange_blocks(struct worker *w, uint64_t *elapsed_ns) {
    struct collective *c = w->state;
    const struct rl_config *config = &w->config;
    bool pairwise = config->algorithm == RL_PAIRWISE;
    uint64_t began = ticks_before();
    for (uint64_t step = 1; step < config->members; step++) {
        if (!write_block(w, &c->peers[(config->rank + step) % config->members], 0, true)) return false;
        if (pairwise && !await_step(w, step)) return false;
    }
    for (uint64_t step = 1; !pairwise && step < config->members; step++)
        if (!await_step(w, step)) return false;
    *elapsed_ns = ns_between(began, w->now);
    return true;
}

// A block's payload depends on the link, its direction and the iteration.
static void fill_blocks(struct worker *w, uint64_t iteration) {
    for (struct qp *qp = w->qps; w->config.validate && qp < w->qps + w->config.queue_pair_count; qp++)
        fill_payload(w, qp, 0, block_bytes(w), qp->shared->seed + w->config.rank, iteration);
}

static void check_block(struct worker *w, struct qp *qp, uint64_t seed, uint64_t iteration) {
    if (w->config.validate && !take_payload(w, qp, block_offset(w, iteration), block_bytes(w), seed, iteration))
        report_error(w, qp, RL_CORRUPT_DATA);
}

static bool run_alltoall(struct worker *w, uint64_t *elapsed_ns) {
    struct collective *c = w->state;
    struct qp *root = c->peers[0].qp;
    if (!(root ? AWAIT(w, root, c->finished || c->go_count > c->iteration) && !c->finished : notify_members(w, GO)))
        return false;
    if (!exchange_blocks(w, elapsed_ns)) return false;
    for (struct qp *qp = w->qps; qp < w->qps + w->config.queue_pair_count; qp++)
        check_block(w, qp, qp->shared->seed + qp->shared->peer, c->iteration);
    fill_blocks(w, c->iteration + 1);
    if (!(root ? send_notice(w, root, MESSAGE(DONE, pack_ns(*elapsed_ns))) : await_members(w))) return false;
    *elapsed_ns = MAX(*elapsed_ns, c->slowest_ns);
    c->slowest_ns = 0;
    c->iteration++;
    return true;
}

// In the binomial tree a rank's parent is that rank without its highest bit. The largest subtree goes first.
static bool pass_down_tree(struct worker *w, uint64_t from) {
    struct collective *c = w->state;
    uint64_t rank = w->config.rank;
    for (uint64_t bit = 1; rank + bit < w->config.members; bit *= 2)
        if (bit > rank && !write_block(w, &c->peers[rank + bit], from, true)) return false;
    return true;
}

static bool receive_from_tree(struct worker *w) {
    struct collective *c = w->state;
    uint64_t rank = w->config.rank;
    struct peer *parent = &c->peers[rank ^ UINT64_C(1) << (63 - __builtin_clzll(rank))];
    return AWAIT(w, parent->qp, c->finished || parent->blocks > c->iteration) && !c->finished &&
           pass_down_tree(w, block_offset(w, c->iteration));
}

// The root times a broadcast on its own clock, from the first send until the last member's DONE arrives.
static bool lead_broadcast(struct worker *w, uint64_t *elapsed_ns) {
    struct collective *c = w->state;
    if (w->config.validate) fill_payload(w, w->qps, 0, block_bytes(w), w->config.seed, c->iteration);
    uint64_t began = ticks_before();
    if (!(w->config.algorithm == RL_TREE ? pass_down_tree(w, 0) : send_multicast(w)) || !await_members(w)) return false;
    *elapsed_ns = ns_between(began, w->now);
    c->iteration++;
    return true;
}

static bool follow_broadcast(struct worker *w) {
    struct collective *c = w->state;
    struct qp *root = c->peers[0].qp;
    if (!(w->config.algorithm == RL_TREE ? receive_from_tree(w) : receive_multicast(w))) return false;
    // Advance the iteration first, since the next block may arrive as soon as the root has our DONE.
    uint64_t iteration = c->iteration++;
    if (!send_notice(w, root, MESSAGE(DONE, 0))) return false;
    // Checking clears the block, which the children may still be receiving.
    for (struct qp *qp = w->qps; w->config.validate && qp < w->qps + w->config.queue_pair_count; qp++)
        if (!AWAIT(w, qp, qp->completed == qp->signalled)) return false;
    check_block(w, root, w->config.seed, iteration);
    return true;
}

static bool is_alltoall(const struct worker *w) {
    return w->config.algorithm == RL_PAIRWISE || w->config.algorithm == RL_ALL_AT_ONCE;
}

void run_collective(struct worker *w) {
    uint64_t elapsed_ns;
    if (w->config.rank > 0) {
        while (is_alltoall(w) ? run_alltoall(w, &elapsed_ns) : follow_broadcast(w)) continue;
        return;
    }
    while (next_iteration(w)) {
        uint64_t began = w->now;
        if (!(is_alltoall(w) ? run_alltoall(w, &elapsed_ns) : lead_broadcast(w, &elapsed_ns))) break;
        count_ops(w, w->qps, 0, 1, block_bytes(w));
        if (began < timing_cutoff(w)) record_latency(w->config.completion, elapsed_ns);
    }
    if (!stopped(w)) notify_members(w, STOP);
}

bool prepare_collective(struct worker *w) {
    const struct rl_config *config = &w->config;
    uint64_t packets =
        config->packet_bytes ? MAX(1, (block_bytes(w) + config->packet_bytes - 1) / config->packet_bytes) : 0;
    struct collective *c = w->state = calloc(1, sizeof *c + config->members * sizeof *c->peers + packets);
    if (!c) return false;
    c->packets = packets;
    c->received = (uint8_t *)(c->peers + config->members);
    for (struct qp *qp = w->qps; qp < w->qps + config->queue_pair_count; qp++)
        if (!is_multicast_qp(qp)) c->peers[qp->shared->peer].qp = qp;
    if (is_alltoall(w)) fill_blocks(w, 0);
    w->on_arrival = take_message;
    return true;
}
