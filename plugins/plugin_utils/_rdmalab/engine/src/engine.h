// The engine's interface. binding.py mirrors these structures, so every field is 8 bytes wide.
// layout.c lists every field and constant, and Python checks its copy against that list.
//
// A worker is one thread's share of one traffic entry on one endpoint. Python owns its queue pairs, its
// buffers and the counters that it fills. An "area" is the memory that one end of a queue pair uses.
//
// Areas may lie in memory that the CPU must not touch, such as a GPU's. rl_config then has `copy_in` and `copy_out`.
// Only `validate` calls them. Three things cannot work on such memory, and planning must refuse or avoid them:
//   - a ping-pong of plain WRITEs, which polls the last byte of each message. rl_create fails with ENOTSUP.
//   - inline data, which the verbs library copies with the CPU. The engine ignores `inline_bytes`.
//   - tcp, which hands `local` to the kernel as a pointer.
#pragma once
#include <stdint.h>

#define RL_API __attribute__((visibility("default")))

// As in results/histogram.py.
enum { RL_SUB_BUCKET_BITS = 7, RL_BUCKETS = (42 - RL_SUB_BUCKET_BITS + 1) << RL_SUB_BUCKET_BITS };
enum { RL_MAX_EVENTS = 8 };

enum rl_role { RL_SENDER, RL_RECEIVER, RL_PINGER, RL_PONGER, RL_SINK, RL_SOURCE, RL_MEMBER };
enum rl_connection { RL_RC, RL_UC, RL_UD, RL_TCP };
enum rl_arrivals { RL_FIXED, RL_UNIFORM, RL_POISSON };
enum rl_action {
    RL_STEP_SEND, RL_STEP_RECEIVE, RL_STEP_CONFIRM, RL_STEP_ADD, RL_STEP_MULTICAST, RL_STEP_FILL, RL_STEP_CHECK
};
enum rl_opcode { RL_WRITE, RL_WRITE_IMM, RL_READ, RL_SEND, RL_SEND_IMM, RL_FETCH_ADD, RL_COMPARE_SWAP };
enum rl_error {
    RL_RETRY_EXCEEDED, RL_RNR, RL_REMOTE_ACCESS, RL_TIMEOUT, RL_CONNECTION, RL_CORRUPT_DATA, RL_OTHER, RL_ERRORS
};

struct rl_op {
    uint64_t opcode, min_bytes, max_bytes;
    double weight;
};

struct rl_histogram {
    uint64_t inverse_min_ns;  // ~min, so that zeroed memory is an empty histogram.
    uint64_t max_ns, sum_ns;
    uint64_t buckets[RL_BUCKETS];
};

struct rl_amount { uint64_t ops, bytes; };

// One flow's operations of one kind.
struct rl_cell {
    struct rl_amount amount;
    struct rl_histogram latency, post_latency;
};

// One step of a collective's iteration, as planning/schedules.py and steps.py describe it. All the queue pairs of
// a collective share one area, which is a row of slots that are each one block long.
struct rl_step {
    uint64_t action, queue_pair;
    uint64_t source, target, blocks;  // Slots, and how many.
    uint64_t block, factor;           // FILL and CHECK: what the slot `target` holds.
};

// The times from sending a collective's blocks on one queue pair until they were acknowledged.
struct rl_hop { uint64_t messages, sum_ns, min_ns, max_ns; };

struct rl_queue_pair {
    void *qp, *ah;
    void *qp_ex;                    // The same queue pair for the ibv_wr_* calls, or NULL if it lacks them.
    uint64_t qp_num, remote_qp_num, qkey;
    uint64_t socket;
    uint64_t flow;                  // The index of its flow among this worker's flows.
    uint64_t peer;                  // Collectives: the rank at its far end.
    uint64_t seed;                  // For payloads. Both ends have the same one.
    uint64_t local, remote;         // Each end's area, as work requests address it. Both have the same layout.
    uint64_t pointer;               // Our area, as the CPU or the copy callbacks address it. 0 means `local`.
    const uint32_t *lkeys, *rkeys;  // `key_count` of each.
    uint64_t window, quota;         // Its shares of rl_config's `window` and `count`.
    uint64_t receives, receive_bytes, receive_stride;
    uint64_t unresolved;            // It is unconnected, because the peer's address did not resolve.

    struct rl_amount amount;
    uint64_t sent, arrived, errors[RL_ERRORS];
    struct rl_hop hop;
};

struct rl_event {
    uint64_t queue_pair, error, at_ns;
    uint64_t status, vendor_error;  // From the completion, if there was one. On tcp, vendor_error is an errno.
    uint64_t had_worked;            // Whether the queue pair had completed or received anything before.
    uint64_t copy_error;            // What a copy callback returned, if that was the failure.
};

struct rl_config {
    uint64_t role, connection, seed;
    struct rl_op *ops;
    uint64_t op_count;
    struct rl_queue_pair *queue_pairs;
    uint64_t queue_pair_count;
    void **cqs;
    uint64_t cq_count;
    void *srq;  // A shared receive queue, or NULL. The first queue pair's `receives` are posted to it.
    // ibv_get_cq_event and ibv_ack_cq_events. They are not inline, and the engine does not link to libibverbs.
    void *get_cq_event, *ack_cq_events;

    // An area begins with the data to send. The offsets locate incoming WRITEs and READ results, the receive
    // buffers, and the word for atomics. Outgoing and incoming data each have `slots` slots of `stride` bytes.
    uint64_t incoming_offset, receive_offset, atomic_offset, area_bytes, slots, stride, key_count;
    uint64_t peer_may_write, peer_may_read;
    // Both are NULL for host memory, which must start zeroed. The engine clears other memory where that matters.
    // They are called from rl_create's thread and from the worker's. Each returns 0 once the bytes have arrived.
    int (*copy_in)(void *context, uint64_t device_address, const void *host_bytes, uint64_t length);
    int (*copy_out)(void *context, void *host_bytes, uint64_t device_address, uint64_t length);
    void *memory_context;

    uint64_t delay_ns, warmup_ns, duration_ns, cooldown_ns, timeout_ns;  // A duration of 0 is no limit.
    uint64_t counted, count;  // If `counted`, the run ends after `count` operations.
    double gap_ns;  // Open loop: the mean time between operations.
    uint64_t arrivals, window, batch, signal_every, inline_bytes, pick_at_random;
    // `events`: sleep on the CQ rather than spin. `crowded`: the worker shares its core, and must yield it.
    uint64_t validate, stop_on_error, events, crowded;
    uint64_t rejoins;  // It replaces a broken worker, and joins the timeline where that stands.

    uint64_t rank, members;  // Among the sinks of a burst, or the members of a collective.
    uint64_t sources, degree, burst_ops, rest_ns;
    const struct rl_step *steps;
    uint64_t step_count, packet_bytes;
    uint64_t rounds;      // How many messages of an iteration may have to wait for each other. At least 1.
    uint64_t root_times;  // The root's blocks start each iteration, so the root times it alone.

    struct rl_cell *cells;      // By flow, then by op.
    struct rl_amount *seconds;  // By second, then by flow.
    uint64_t flow_count, second_count;
    struct rl_histogram *completion;
};

// Python reads `done`, `failed` and `whole_seconds` while the worker runs, and the rest after it.
struct rl_status {
    uint64_t done, failed, whole_seconds;
    uint64_t began_ns;  // When the measured window began, counted from the agreed start.
    uint64_t measured_ns, late_ns, idle_ns, unsent_ops, retransmitted;
    uint64_t event_count;
    struct rl_event events[RL_MAX_EVENTS];
};

// One fact about this header, such as {"the offset of rl_op.weight", 24}.
struct rl_layout_entry { const char *name; uint64_t value; };

struct worker;

RL_API int rl_has_verbs(void);
RL_API const struct rl_layout_entry *rl_layout(void);  // The last entry's name is NULL.
RL_API void rl_calibrate(void);                        // Before each trial, with no worker running.

// ibv_alloc_td and ibv_dealloc_td, which are inline and which pyverbs lacks. NULL if the device of `pd` has none.
RL_API void *rl_create_thread_domain(void *pd);
RL_API void rl_destroy_thread_domain(void *domain);

// Fills the buffers and posts receives. NULL, with errno, if that fails. A failed copy is EIO.
RL_API struct worker *rl_create(const struct rl_config *config, struct rl_status *status);
// Rank 0 sends multicast probes, until every other member has answered one. Nonzero if it worked.
RL_API int rl_probe_multicast(struct worker *w, uint64_t patience_ns);
// Runs the traffic of a sender, pinger, sink or member, from `start_ns` on the monotonic clock.
RL_API void rl_run(struct worker *w, uint64_t start_ns);
// Answers the worker's peers until rl_stop. A receiver, ponger or source needs only this call, and no rl_run.
RL_API void rl_serve(struct worker *w, uint64_t start_ns);
RL_API void rl_stop(struct worker *w);  // From any thread.
RL_API void rl_destroy(struct worker *w);
