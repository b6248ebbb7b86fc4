// The state of a collective. Blocks travel as WRITEs with immediate data, or by multicast.
#pragma once
#include "core/lockstep.h"

// Immediate data: one of these in the top three bits, and its value in the rest.
enum message { BLOCK, GO, DONE, STOP, SENT, MISSING, REPAIR, PROBE_HEARD };
enum { MESSAGE_SHIFT = 29 };
#define MESSAGE(kind, value) ((uint32_t)(kind) << MESSAGE_SHIFT | (uint32_t)(value))

enum { MAX_REPAIRS = 16 };  // How many lost packets one member may be asking for at a time.

struct peer {
    struct qp *qp;
    uint64_t blocks, done_count;  // How many BLOCK and DONE messages it has sent us.
    uint64_t blocks_taken;        // How many BLOCK messages our steps have waited for.
    bool heard_probe;
    uint32_t missing[MAX_REPAIRS], missing_count;
};

struct collective {
    uint64_t iteration;
    uint64_t go_count, done_count, slowest_ns;
    bool finished;  // The root has sent STOP.

    // Multicast.
    uint64_t packets, received_count, repairs_awaited, fastest_ticks;
    bool probed, all_sent;
    uint8_t *received;  // A flag for each packet of the current block.

    struct peer peers[];  // By rank.
};

static inline uint64_t block_bytes(const struct worker *w) { return w->config.ops->max_bytes; }

static inline struct peer *peer_of(struct worker *w, const struct qp *qp) {
    return &((struct collective *)w->state)->peers[qp->shared->peer];
}

// AWAIT, for something that comes only when other members have got through an iteration. Each of its rounds may
// take a timeout's length.
#define AWAIT_ITERATION(w, qp, condition) \
    AWAIT_FROM(w, qp, (w)->now + ((w)->config.rounds - 1) * (w)->timeout, condition)

static inline bool is_multicast_qp(const struct qp *qp) { return qp->shared->ah; }
