// The iterations of a collective. What a member does within one is a schedule, which roles/schedule.c plays.
//
// Rank 0 is the root. It starts each iteration with GO, waits for DONE from every member, and does all the
// counting. Each member times itself, and its DONE carries that time. A broadcast needs no GO, since its members
// begin by waiting for the root's block. The root times it alone, until the last DONE.
#include "roles/collective.h"

#include <stdlib.h>

#include "core/counters.h"
#include "core/lockstep.h"
#include "roles/multicast.h"
#include "roles/schedule.h"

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
    struct peer *peer = peer_of(w, qp);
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
        if (!AWAIT_ITERATION(w, peer->qp, peer->done_count > c->iteration)) return false;
    return true;
}

static bool lead_iteration(struct worker *w, uint64_t *elapsed_ns) {
    struct collective *c = w->state;
    if (!w->config.root_times && !notify_members(w, GO)) return false;
    uint64_t began = ticks_before();
    if (!play_steps(w) || (w->config.root_times && !await_members(w))) return false;
    uint64_t own_ns = ns_between(began, w->now);
    check_outputs(w);
    fill_inputs(w, c->iteration + 1);
    if (!await_members(w)) return false;
    *elapsed_ns = MAX(own_ns, c->slowest_ns);
    c->slowest_ns = 0;
    c->iteration++;
    return true;
}

static bool follow_iteration(struct worker *w) {
    struct collective *c = w->state;
    struct qp *root = c->peers[0].qp;
    if (!w->config.root_times && !AWAIT_ITERATION(w, root, c->finished || c->go_count > c->iteration)) return false;
    uint64_t began = ticks_before();
    if (c->finished || !play_steps(w)) return false;
    uint64_t own_ns = w->config.root_times ? 0 : ns_between(began, w->now);
    // All this comes before DONE, since the next iteration's blocks may arrive as soon as the root has that.
    check_outputs(w);
    fill_inputs(w, ++c->iteration);
    return send_notice(w, root, MESSAGE(DONE, pack_ns(own_ns)));
}

void run_collective(struct worker *w) {
    uint64_t elapsed_ns;
    if (w->config.rank > 0) {
        while (follow_iteration(w)) continue;
        return;
    }
    while (next_iteration(w)) {
        uint64_t began = w->now;
        if (!lead_iteration(w, &elapsed_ns)) break;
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
        if (!is_multicast_qp(qp)) peer_of(w, qp)->qp = qp;
    fill_inputs(w, 0);
    w->on_arrival = take_message;
    w->on_completion = time_hop;
    return true;
}
