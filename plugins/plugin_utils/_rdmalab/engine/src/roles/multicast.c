// Broadcast by UD multicast, made reliable.
//
// Each packet carries its iteration and sequence number. If a member is slow to answer, the root sends it SENT
// over RC. The member replies with MISSING for each packet that it lacks, and the root writes that packet
// straight into the member's block (REPAIR).
// The multicast queue pair is the worker's last.
#include "roles/multicast.h"

#include <string.h>

#include "core/lockstep.h"
#include "core/payload.h"

enum { ITERATION_SHIFT = 24 };
// Few enough probes are sent that they cannot use up the receives of a member that has stopped listening.
#define LONGEST_PROBE_GAP_NS (32 * MILLISECOND_NS)
#define PROBE UINT32_MAX

static struct qp *multicast_qp(struct worker *w) { return &w->qps[w->config.queue_pair_count - 1]; }

static uint32_t tag_of(const struct collective *c) { return c->iteration & 0x7f; }

static struct request packet(const struct worker *w, uint64_t opcode, uint64_t number, uint32_t immediate) {
    uint64_t offset = number * w->config.packet_bytes, bytes = MIN(w->config.packet_bytes, block_bytes(w) - offset);
    return (struct request){opcode, bytes, offset, offset, immediate};
}

static bool note_packet(struct collective *c, uint64_t number) {
    if (number >= c->packets || c->received[number]) return false;
    c->received[number] = 1;
    c->received_count++;
    return true;
}

void take_packet(struct worker *w, const struct ibv_wc *wc) {
    struct collective *c = w->state;
    uint64_t number = wc->imm_data & ((1u << ITERATION_SHIFT) - 1);
    if (wc->imm_data == PROBE) c->probed = true;
    if (wc->imm_data >> ITERATION_SHIFT != tag_of(c) || !note_packet(c, number)) return;
    struct request place = packet(w, RL_SEND_IMM, number, 0);
    // All the queue pairs of a broadcast share one area. On a GPU, a kernel would put the packets together.
    if (is_host_memory(w) || w->config.validate)
        copy_bytes(w, holder_of(w, wc), place.remote_offset, received_offset(w, wc), place.bytes);
}

void take_multicast_message(struct worker *w, struct peer *peer, enum message kind, uint32_t value) {
    struct collective *c = w->state;
    if (kind == PROBE_HEARD) peer->heard_probe = true;
    if (kind == SENT && value == tag_of(c)) c->all_sent = true;
    if (kind == MISSING && value < c->packets && peer->missing_count < MAX_REPAIRS)
        peer->missing[peer->missing_count++] = value;
    if (kind == REPAIR) {
        note_packet(c, value);
        c->repairs_awaited--;
    }
}

static bool repair(struct worker *w) {
    struct collective *c = w->state;
    for (struct peer *peer = c->peers + 1; peer < c->peers + w->config.members; peer++) {
        while (peer->missing_count) {
            uint32_t number = peer->missing[--peer->missing_count];
            if (!post_one(w, peer->qp, packet(w, RL_WRITE_IMM, number, MESSAGE(REPAIR, number)), false)) return false;
            w->status->retransmitted += w->counting;
        }
    }
    return true;
}

bool send_multicast(struct worker *w) {
    struct collective *c = w->state;
    struct qp *group = multicast_qp(w);
    uint64_t began = w->now, all_done = (c->iteration + 1) * (w->config.members - 1);
    for (uint64_t number = 0; number < c->packets; number++) {
        uint32_t immediate = tag_of(c) << ITERATION_SHIFT | (uint32_t)number;
        if (!post_one(w, group, packet(w, RL_SEND_IMM, number, immediate), number + 1 == c->packets)) return false;
    }
    // SENT goes only to members that are not done within twice the fastest broadcast so far. So without loss,
    // the root's work does not grow with the number of members.
    if (!AWAIT(w, group, group->retired == group->posted)) return false;
    while (c->done_count < all_done && w->now < began + 2 * c->fastest_ticks)
        if (!progress(w)) return false;
    for (struct peer *peer = c->peers + 1; peer < c->peers + w->config.members; peer++)
        if (peer->done_count <= c->iteration && !send_notice(w, peer->qp, MESSAGE(SENT, tag_of(c)))) return false;
    for (struct peer *peer = c->peers + 1; peer < c->peers + w->config.members; peer++)
        if (!AWAIT(w, peer->qp, !repair(w) || peer->done_count > c->iteration)) return false;
    if (!c->fastest_ticks || w->now - began < c->fastest_ticks) c->fastest_ticks = w->now - began;
    return true;
}

bool receive_multicast(struct worker *w) {
    struct collective *c = w->state;
    struct qp *root = c->peers[0].qp;
    if (!AWAIT(w, root, c->finished || c->all_sent || c->received_count == c->packets) || c->finished) return false;
    for (uint64_t number = 0; number < c->packets && c->received_count < c->packets; number++) {
        if (!AWAIT(w, root, c->repairs_awaited < MAX_REPAIRS)) return false;
        if (c->received[number]) continue;
        c->repairs_awaited++;
        if (!send_notice(w, root, MESSAGE(MISSING, number))) return false;
    }
    // Wait for every repair, even if the original packet came after all, or it could overwrite a later block.
    if (!AWAIT(w, root, !c->repairs_awaited)) return false;
    memset(c->received, 0, c->packets);
    c->received_count = 0;
    c->all_sent = false;
    return true;
}

static bool all_heard_probe(const struct worker *w) {
    const struct collective *c = w->state;
    for (uint64_t rank = 1; rank < w->config.members; rank++)
        if (!c->peers[rank].heard_probe) return false;
    return true;
}

// Polls for a moment, and then gives up the CPU: other workers and other hosts are still being set up.
static bool listen_briefly(struct worker *w) {
    sleep_ns(MILLISECOND_NS);
    read_clock(w);
    return progress(w);
}

// A switch may take a while to learn of a member, so the root goes on until each has answered. It does not fail
// for want of an answer. The member that heard nothing does, and so the failure names the right host.
static bool send_probes(struct worker *w, uint64_t deadline) {
    struct qp *group = multicast_qp(w);
    uint64_t due = w->now, gap_ns = MILLISECOND_NS;
    while (!all_heard_probe(w) && w->now < deadline) {
        if (w->now >= due) {
            if (!send_notice(w, group, PROBE)) return false;
            due = w->now + ticks_of(gap_ns);
            gap_ns = MIN(2 * gap_ns, LONGEST_PROBE_GAP_NS);
        }
        if (!listen_briefly(w)) return false;
    }
    return !group->dead;
}

bool probe_multicast(struct worker *w, uint64_t patience_ns) {
    struct collective *c = w->state;
    read_clock(w);
    uint64_t deadline = w->now + ticks_of(patience_ns);
    if (w->config.rank == 0) return send_probes(w, deadline);
    while (!c->probed && w->now < deadline && listen_briefly(w)) continue;
    return c->probed && !multicast_qp(w)->dead && send_notice(w, c->peers[0].qp, MESSAGE(PROBE_HEARD, 0));
}
