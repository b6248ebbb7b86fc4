// What every role shares: the state of a worker, its measured window, and its accounts.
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

// A signalled operation in flight. Its completion retires all before `end`.
struct signal { uint64_t end, due, posted; };
// What was drawn for an operation in flight.
struct drawn { uint32_t op, bytes; };

struct qp {
    struct rl_queue_pair *shared;
    uint64_t posted, retired;        // Operations so far.
    uint64_t signalled, completed;   // Signals so far.
    uint64_t unsignalled, period;    // Operations since the last signal, and how many there may be.
    uint64_t window, quota;
    uint64_t mask;                   // Of both rings.
    struct signal *signals;
    struct drawn *drawn;
    struct rl_cell *cells;
    uint32_t index, flow;
    bool dead, queued;

    uint64_t messages, atomics, atomics_checked;  // What `validate` numbers its payloads by.
    uint64_t arrivals, answered;
    uint64_t arrived_at, completed_at;
};

struct worker {
    struct rl_config config;
    struct rl_status *status;
    struct qp *qps;
    struct qp **by_number;  // Sorted by qp_num.
    struct tcp *tcp;
    void *state;  // The role's own, freed with the worker.
    // Lockstep roles: called for each message that arrives. It must not post.
    void (*on_arrival)(struct worker *, struct qp *, const struct ibv_wc *);
    int stop;
    uint64_t random;

    uint64_t now, start, window_start, window_end, posting_end, timeout;
    uint64_t next_tick, next_watch;
    uint64_t counting_since, counted_at, active_at, idle;
    uint64_t iterations;
    bool counting;
    bool watching_memory;  // What it waits for raises no completion, so an empty poll is no reason to sleep.
    struct rl_amount *second;  // The current row of config.seconds.

    uint64_t next_due;
    double due_offset, gap;  // In ticks.

    uint64_t next_cq, empty_polls;
    bool armed;  // The CQ will raise an event.
    uint64_t taken[POLL_BATCH], taken_count;  // Receives to post again.
};

static inline void request_stop(struct worker *w) { __atomic_store_n(&w->stop, 1, __ATOMIC_RELAXED); }

static inline bool stopped(struct worker *w) { return __atomic_load_n(&w->stop, __ATOMIC_RELAXED); }

static inline bool reliable(const struct worker *w) {
    return w->config.connection == RL_RC || w->config.connection == RL_TCP;
}

static inline uint64_t slot_offset(const struct worker *w, uint64_t number) {
    return (number & (w->config.slots - 1)) * w->config.stride;
}
