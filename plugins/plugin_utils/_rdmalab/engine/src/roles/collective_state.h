// The state of a collective. Rank 0 is the root: it starts each iteration, waits for DONE from every member,
// and does all the counting. Blocks travel as WRITEs with immediate data, or by multicast.
#pragma once
#include "core/worker.h"

// Immediate data: one of these in the top three bits, and its value in the rest.
enum message { BLOCK, GO, DONE, STOP, SENT, MISSING, REPAIR };
enum { MESSAGE_SHIFT = 29 };
#define MESSAGE(kind, value) ((uint32_t)(kind) << MESSAGE_SHIFT | (uint32_t)(value))

enum { MAX_REPAIRS = 16 };  // How many lost packets one member may be asking for at a time.

struct peer {
    struct qp *qp;
    uint64_t blocks, done_count;  // How many BLOCK and DONE messages it has sent us.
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

// Blocks land in two slots in turn, so that one can be checked while the next is arriving.
static inline uint64_t block_offset(const struct worker *w, uint64_t iteration) {
    return w->config.incoming_offset + slot_offset(w, iteration);
}

static inline bool is_multicast_qp(const struct qp *qp) { return qp->shared->ah; }
