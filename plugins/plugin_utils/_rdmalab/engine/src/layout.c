// Describes engine.h as the compiler saw it, so that Python can check its own copy when it loads the library.
// A field or a constant that is added to engine.h needs an entry here.
#include <stddef.h>

#include "engine.h"

#define MEMBER(type, field) (((struct type *)0)->field)
#define STRUCT(type) {"the size of " #type, sizeof(struct type)}
#define FIELD(type, field)                                               \
    {"the offset of " #type "." #field, offsetof(struct type, field)},   \
    {"the size of " #type "." #field, sizeof MEMBER(type, field)},       \
    {"the floating-point flag of " #type "." #field, _Generic(MEMBER(type, field), double: 1, default: 0)}
#define CONSTANT(name) {"the value of " #name, name}

static const struct rl_layout_entry entries[] = {
    CONSTANT(RL_SUB_BUCKET_BITS), CONSTANT(RL_BUCKETS), CONSTANT(RL_MAX_EVENTS),
    CONSTANT(RL_SENDER), CONSTANT(RL_RECEIVER), CONSTANT(RL_PINGER), CONSTANT(RL_PONGER), CONSTANT(RL_SINK),
    CONSTANT(RL_SOURCE), CONSTANT(RL_MEMBER),
    CONSTANT(RL_RC), CONSTANT(RL_UC), CONSTANT(RL_UD), CONSTANT(RL_TCP),
    CONSTANT(RL_FIXED), CONSTANT(RL_UNIFORM), CONSTANT(RL_POISSON),
    CONSTANT(RL_STEP_SEND), CONSTANT(RL_STEP_RECEIVE), CONSTANT(RL_STEP_CONFIRM), CONSTANT(RL_STEP_ADD),
    CONSTANT(RL_STEP_MULTICAST), CONSTANT(RL_STEP_FILL), CONSTANT(RL_STEP_CHECK),
    CONSTANT(RL_WRITE), CONSTANT(RL_WRITE_IMM), CONSTANT(RL_READ), CONSTANT(RL_SEND), CONSTANT(RL_SEND_IMM),
    CONSTANT(RL_FETCH_ADD), CONSTANT(RL_COMPARE_SWAP),
    CONSTANT(RL_RETRY_EXCEEDED), CONSTANT(RL_RNR), CONSTANT(RL_REMOTE_ACCESS), CONSTANT(RL_TIMEOUT),
    CONSTANT(RL_CONNECTION), CONSTANT(RL_CORRUPT_DATA), CONSTANT(RL_OTHER), CONSTANT(RL_ERRORS),

    STRUCT(rl_op), FIELD(rl_op, opcode), FIELD(rl_op, min_bytes), FIELD(rl_op, max_bytes), FIELD(rl_op, weight),

    STRUCT(rl_histogram), FIELD(rl_histogram, inverse_min_ns), FIELD(rl_histogram, max_ns),
    FIELD(rl_histogram, sum_ns), FIELD(rl_histogram, buckets),

    STRUCT(rl_amount), FIELD(rl_amount, ops), FIELD(rl_amount, bytes),

    STRUCT(rl_cell), FIELD(rl_cell, amount), FIELD(rl_cell, latency), FIELD(rl_cell, post_latency),

    STRUCT(rl_step), FIELD(rl_step, action), FIELD(rl_step, queue_pair), FIELD(rl_step, source),
    FIELD(rl_step, target), FIELD(rl_step, blocks), FIELD(rl_step, block), FIELD(rl_step, factor),

    STRUCT(rl_hop), FIELD(rl_hop, messages), FIELD(rl_hop, sum_ns), FIELD(rl_hop, min_ns), FIELD(rl_hop, max_ns),

    STRUCT(rl_queue_pair), FIELD(rl_queue_pair, qp), FIELD(rl_queue_pair, ah), FIELD(rl_queue_pair, qp_num),
    FIELD(rl_queue_pair, remote_qp_num), FIELD(rl_queue_pair, qkey), FIELD(rl_queue_pair, socket),
    FIELD(rl_queue_pair, flow), FIELD(rl_queue_pair, peer), FIELD(rl_queue_pair, seed), FIELD(rl_queue_pair, local),
    FIELD(rl_queue_pair, remote), FIELD(rl_queue_pair, lkeys), FIELD(rl_queue_pair, rkeys),
    FIELD(rl_queue_pair, window), FIELD(rl_queue_pair, quota), FIELD(rl_queue_pair, receives),
    FIELD(rl_queue_pair, receive_bytes), FIELD(rl_queue_pair, receive_stride), FIELD(rl_queue_pair, unresolved),
    FIELD(rl_queue_pair, amount), FIELD(rl_queue_pair, sent), FIELD(rl_queue_pair, arrived),
    FIELD(rl_queue_pair, errors), FIELD(rl_queue_pair, pointer), FIELD(rl_queue_pair, qp_ex), FIELD(rl_queue_pair, hop),

    STRUCT(rl_event), FIELD(rl_event, queue_pair), FIELD(rl_event, error), FIELD(rl_event, at_ns),
    FIELD(rl_event, status), FIELD(rl_event, vendor_error), FIELD(rl_event, had_worked), FIELD(rl_event, copy_error),

    STRUCT(rl_config), FIELD(rl_config, role), FIELD(rl_config, connection), FIELD(rl_config, seed),
    FIELD(rl_config, ops), FIELD(rl_config, op_count), FIELD(rl_config, queue_pairs),
    FIELD(rl_config, queue_pair_count), FIELD(rl_config, cqs), FIELD(rl_config, cq_count), FIELD(rl_config, srq),
    FIELD(rl_config, get_cq_event), FIELD(rl_config, ack_cq_events), FIELD(rl_config, incoming_offset),
    FIELD(rl_config, receive_offset), FIELD(rl_config, atomic_offset), FIELD(rl_config, area_bytes),
    FIELD(rl_config, slots), FIELD(rl_config, stride), FIELD(rl_config, key_count),
    FIELD(rl_config, peer_may_write), FIELD(rl_config, peer_may_read), FIELD(rl_config, delay_ns),
    FIELD(rl_config, warmup_ns), FIELD(rl_config, duration_ns), FIELD(rl_config, cooldown_ns),
    FIELD(rl_config, timeout_ns), FIELD(rl_config, counted), FIELD(rl_config, count), FIELD(rl_config, gap_ns),
    FIELD(rl_config, arrivals), FIELD(rl_config, window), FIELD(rl_config, batch), FIELD(rl_config, signal_every),
    FIELD(rl_config, inline_bytes), FIELD(rl_config, pick_at_random), FIELD(rl_config, validate),
    FIELD(rl_config, stop_on_error), FIELD(rl_config, events), FIELD(rl_config, crowded),
    FIELD(rl_config, rejoins), FIELD(rl_config, rank),
    FIELD(rl_config, members), FIELD(rl_config, sources), FIELD(rl_config, degree), FIELD(rl_config, burst_ops),
    FIELD(rl_config, rest_ns), FIELD(rl_config, steps), FIELD(rl_config, packet_bytes), FIELD(rl_config, cells),
    FIELD(rl_config, seconds), FIELD(rl_config, flow_count), FIELD(rl_config, second_count),
    FIELD(rl_config, completion), FIELD(rl_config, copy_in), FIELD(rl_config, copy_out),
    FIELD(rl_config, memory_context), FIELD(rl_config, step_count), FIELD(rl_config, rounds),
    FIELD(rl_config, root_times),

    STRUCT(rl_status), FIELD(rl_status, done), FIELD(rl_status, failed), FIELD(rl_status, whole_seconds),
    FIELD(rl_status, began_ns), FIELD(rl_status, measured_ns), FIELD(rl_status, late_ns), FIELD(rl_status, idle_ns),
    FIELD(rl_status, unsent_ops), FIELD(rl_status, retransmitted), FIELD(rl_status, event_count),
    FIELD(rl_status, events),

    {NULL, 0},
};

const struct rl_layout_entry *rl_layout(void) { return entries; }
