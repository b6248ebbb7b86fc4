// The state of a worker and of its queue pairs. Times are in ticks (base/clock.h) unless a name ends in _ns.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/requests.h"
#include "engine.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { POLL_BATCH = 64, GRH_BYTES = 40 };

// A send's wr_id is its queue pair's index. A receive's also has this bit, and its slot in bits 32 to 62.
#define RECEIVE_ID (UINT64_C(1) << 63)

// A signalled operation in flight: when it was due, and when it was posted. Its completion also confirms the
// unsignalled operations before it, which are all those numbered below `end`.
struct signal { uint64_t end, due, posted; };
// The random choices for an operation in flight: its index in config.ops, and its size.
struct drawn { uint32_t op, bytes; };

struct qp {
    struct rl_queue_pair *shared;
    uint64_t posted, retired;        // Operations posted so far, and those known to be complete.
    uint64_t signalled, completed;   // Signalled operations posted so far, and their completions.
    uint64_t unsignalled, period;    // Operations since the last signal, and how many there may be.
    uint64_t window, quota;          // How many operations may be in flight, and how many are left to post.
    uint64_t mask;                   // `signals` and `drawn` are rings, indexed by a counter & mask.
    struct signal *signals;
    struct drawn *drawn;
    struct rl_cell *cells;
    uint32_t index, flow;
    bool dead, queued;               // `queued`: it is in the sender's `ready` ring.

    uint64_t messages, atomics, atomics_checked;  // Sequence numbers, from which `validate` knows what to expect.
    uint64_t arrivals, answered;
    uint64_t arrived_at, completed_at;
    uint64_t pointer;  // Its area, for core/payload.h.
};

struct worker {
    struct rl_config config;
    struct rl_status *status;
    struct qp *qps;
    struct qp **by_number;  // Sorted by qp_num.
    struct tcp *tcp;
    void *state;  // The role's own, freed with the worker.
    // A role may set this, and `progress` then calls it for each message that arrives. It must not post.
    void (*on_arrival)(struct worker *, struct qp *, const struct ibv_wc *);
    // Likewise for each signalled request that completes, before the queue pair's `completed_at` moves.
    void (*on_completion)(struct worker *, struct qp *, const struct signal *);
    int stop;
    uint64_t random;

    uint64_t now, start, window_start, window_end, posting_end, timeout;
    uint64_t next_boundary, next_timeout_check;
    uint64_t counting_since, counted_at, active_at, idle;
    uint64_t iterations;
    bool counting;         // Whether completions are being measured now.
    bool watching_memory;  // It waits for a plain WRITE, which raises no completion, so it must not sleep.
    struct rl_amount *second;  // The current row of config.seconds.

    uint64_t next_due;
    double due_offset, gap;  // In ticks.

    uint64_t next_cq, empty_polls;
    bool armed;  // The CQ will raise an event.
    uint64_t used_receives[POLL_BATCH], used_count;  // Receives to post again.

    uint8_t *staging;  // Host memory through which payloads are copied, if the CPU must not touch the areas.
    bool copy_failed;
};

static inline void request_stop(struct worker *w) { __atomic_store_n(&w->stop, 1, __ATOMIC_RELAXED); }

static inline bool stopped(struct worker *w) { return __atomic_load_n(&w->stop, __ATOMIC_RELAXED); }

static inline bool reliable(const struct worker *w) {
    return w->config.connection == RL_RC || w->config.connection == RL_TCP;
}

static inline uint64_t slot_offset(const struct worker *w, uint64_t number) {
    return (number & (w->config.slots - 1)) * w->config.stride;
}
