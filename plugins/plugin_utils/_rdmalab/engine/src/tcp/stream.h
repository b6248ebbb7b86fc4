// One tcp connection's state, and the frames that cross it.
#pragma once
#include <poll.h>
#include <stdbool.h>

#include "base/requests.h"
#include "engine.h"

enum frame_kind { FRAME_WRITE, FRAME_WRITE_IMM, FRAME_SEND, FRAME_SEND_IMM, FRAME_READ, FRAME_ACK, FRAME_DATA };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "hosts must be 64-bit little-endian");

// A payload follows all but READ and ACK.
struct frame {
    uint16_t kind, wants_ack;
    uint32_t length;
    uint32_t immediate;
    uint32_t handled;  // ACK and DATA: how many of the peer's requests are done, modulo 2^32.
    uint64_t offset;   // WRITE and READ: within the area.
};

struct outgoing {
    struct frame frame;
    uint64_t address, wr_id;
};

struct buffer { uint64_t address, length, wr_id; };

// A ring. The counters only grow, and an item's index is its counter & mask.
struct queue {
    struct outgoing *items;
    uint32_t mask, added, written;
};

enum { STAGING_BYTES = 16384, REPLIES = 256 };

struct stream {
    struct tcp *tcp;
    const struct rl_queue_pair *shared;
    uint32_t index;
    bool broken, stalled;  // `stalled`: the next frame must wait for a receive buffer, or for room to reply.

    struct queue requests, replies;
    uint32_t acknowledged;    // Requests of ours that the peer has handled.
    struct queue *writing;    // The queue whose first frame is partly written, if any.
    uint64_t written_bytes;

    struct buffer *buffers;
    uint32_t buffer_mask, buffers_posted, buffers_taken;

    uint32_t handled;  // Requests of the peer's that we have handled.
    struct frame frame;
    bool in_payload;
    uint64_t payload_at, payload_left;
    uint32_t staged_from, staged_to;
    uint8_t staging[STAGING_BYTES];
};

struct tcp {
    uint64_t area_bytes;
    bool peer_may_write, peer_may_read;
    uint32_t count;
    struct stream *streams;
    struct pollfd *sockets;
    struct ibv_wc *completions;
    uint32_t completion_mask, completions_added, completions_taken;
};

static inline uint64_t payload_bytes(const struct frame *frame) {
    return frame->kind == FRAME_READ || frame->kind == FRAME_ACK ? 0 : frame->length;
}

void add_completion(struct tcp *tcp, struct stream *stream, struct ibv_wc wc);
void break_stream(struct tcp *tcp, struct stream *stream, enum ibv_wc_status status, int error);
