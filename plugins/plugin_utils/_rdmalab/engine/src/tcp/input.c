// Parsing what a tcp peer sends. Nothing in a frame is trusted: one that would reach outside the area, a
// posted buffer or a pending READ breaks the connection.
#include "tcp/input.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { READS_AT_ONCE = 8 };
enum admission { ACCEPTED, NOT_YET, REFUSED };

static bool is_in_area(const struct tcp *tcp, const struct frame *frame) {
    return frame->offset <= tcp->area_bytes && frame->length <= tcp->area_bytes - frame->offset;
}

static struct outgoing *request_at(struct stream *stream, uint32_t number) {
    return &stream->requests.items[number & stream->requests.mask];
}

// Completes our requests before `end`. False if the peer acknowledges a request that we have not sent, or a
// READ whose data it has not returned.
static bool acknowledge(struct tcp *tcp, struct stream *stream, uint32_t end, bool last_has_data) {
    if (end - stream->acknowledged > stream->requests.written - stream->acknowledged) return false;
    for (; stream->acknowledged != end; stream->acknowledged++) {
        const struct outgoing *request = request_at(stream, stream->acknowledged);
        if (request->frame.kind == FRAME_READ && !(last_has_data && stream->acknowledged + 1 == end)) return false;
        if (request->frame.wants_ack) add_completion(tcp, stream, (struct ibv_wc){.wr_id = request->wr_id});
    }
    return true;
}

static enum admission admit_data(struct tcp *tcp, struct stream *stream) {
    const struct frame *frame = &stream->frame;
    if (!acknowledge(tcp, stream, frame->handled - 1, false) || stream->acknowledged == stream->requests.written)
        return REFUSED;
    const struct outgoing *read = request_at(stream, stream->acknowledged);
    stream->payload_at = read->address;
    return read->frame.kind == FRAME_READ && read->frame.length == frame->length ? ACCEPTED : REFUSED;
}

// Decides where the frame's payload goes.
static enum admission admit(struct tcp *tcp, struct stream *stream) {
    const struct frame *frame = &stream->frame;
    if (frame->kind == FRAME_ACK) return acknowledge(tcp, stream, frame->handled, false) ? ACCEPTED : REFUSED;
    if (frame->kind == FRAME_DATA) return admit_data(tcp, stream);
    if (frame->kind > FRAME_DATA) return REFUSED;

    bool takes_buffer = frame->kind != FRAME_WRITE && frame->kind != FRAME_READ;
    if (takes_buffer && !stream->shared->receives) return REFUSED;
    if (takes_buffer && stream->buffers_taken == stream->buffers_posted) return NOT_YET;
    if (stream->replies.added - stream->replies.written > stream->replies.mask) return NOT_YET;
    if (frame->kind == FRAME_SEND || frame->kind == FRAME_SEND_IMM) {
        const struct buffer *buffer = &stream->buffers[stream->buffers_taken & stream->buffer_mask];
        stream->payload_at = buffer->address;
        return frame->length <= buffer->length ? ACCEPTED : REFUSED;
    }
    stream->payload_at = stream->shared->local + frame->offset;
    bool allowed = frame->kind == FRAME_READ ? tcp->peer_may_read : tcp->peer_may_write;
    return allowed && is_in_area(tcp, frame) ? ACCEPTED : REFUSED;
}

static void reply(struct stream *stream, enum frame_kind kind) {
    struct queue *queue = &stream->replies;
    // Acknowledgements are cumulative, so this reply replaces an ACK that has not been sent yet.
    uint32_t waiting = queue->added - queue->written - (stream->writing == queue);
    if (waiting && queue->items[(queue->added - 1) & queue->mask].frame.kind == FRAME_ACK) queue->added--;
    queue->items[queue->added++ & queue->mask] = (struct outgoing){
        .frame = {.kind = kind, .length = stream->frame.length, .handled = stream->handled},
        .address = stream->payload_at};
}

// Acts on a frame whose payload is all here.
static void finish_frame(struct tcp *tcp, struct stream *stream) {
    const struct frame *frame = &stream->frame;
    stream->in_payload = false;
    if (frame->kind == FRAME_DATA) acknowledge(tcp, stream, frame->handled, true);
    if (frame->kind >= FRAME_ACK) return;
    stream->handled++;
    if (frame->kind == FRAME_READ) return reply(stream, FRAME_DATA);
    if (frame->wants_ack) reply(stream, FRAME_ACK);
    if (frame->kind == FRAME_WRITE) return;
    add_completion(tcp, stream, (struct ibv_wc){
        .wr_id = stream->buffers[stream->buffers_taken++ & stream->buffer_mask].wr_id,
        .opcode = frame->kind == FRAME_WRITE_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
        .wc_flags = frame->kind == FRAME_SEND ? 0 : IBV_WC_WITH_IMM,
        .byte_len = frame->length, .imm_data = frame->immediate});
}

static uint64_t take_payload_bytes(struct stream *stream, uint64_t available) {
    uint64_t taken = available < stream->payload_left ? available : stream->payload_left;
    stream->payload_at += taken;
    stream->payload_left -= taken;
    return taken;
}

// Uses up the staged bytes. Returns whether more can be read.
static bool parse(struct tcp *tcp, struct stream *stream) {
    stream->stalled = false;
    for (;;) {
        uint32_t staged = stream->staged_to - stream->staged_from;
        const uint8_t *next = stream->staging + stream->staged_from;
        if (stream->in_payload) {
            void *to = (void *)stream->payload_at;
            uint64_t taken = take_payload_bytes(stream, staged);
            if (taken) memcpy(to, next, taken);
            stream->staged_from += (uint32_t)taken;
            if (stream->payload_left) return true;
            finish_frame(tcp, stream);
            continue;
        }
        if (staged < sizeof stream->frame) return true;
        memcpy(&stream->frame, next, sizeof stream->frame);
        enum admission admission = admit(tcp, stream);
        if (admission == REFUSED) break_stream(tcp, stream, IBV_WC_REM_INV_REQ_ERR, EPROTO);
        stream->stalled = admission == NOT_YET;
        if (admission != ACCEPTED) return false;
        stream->staged_from += sizeof stream->frame;
        stream->payload_left = payload_bytes(&stream->frame);
        stream->in_payload = true;
    }
}

// A large payload is read straight to its place, and with it only the next header.
static bool receive(struct tcp *tcp, struct stream *stream) {
    uint32_t staged = stream->staged_to - stream->staged_from;
    memmove(stream->staging, stream->staging + stream->staged_from, staged);
    stream->staged_from = 0;
    stream->staged_to = staged;
    uint64_t room =
        stream->in_payload && stream->frame.length >= STAGING_BYTES ? sizeof stream->frame : STAGING_BYTES - staged;
    struct iovec pieces[] = {{(void *)stream->payload_at, stream->payload_left}, {stream->staging + staged, room}};
    struct msghdr message = {.msg_iov = pieces + !stream->in_payload, .msg_iovlen = 1 + stream->in_payload};
    uint64_t wanted = stream->payload_left + room;
    ssize_t count = recvmsg((int)stream->shared->socket, &message, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        break_stream(tcp, stream, IBV_WC_FATAL_ERR, count ? errno : ECONNRESET);
    if (count <= 0) return false;
    stream->staged_to += (uint32_t)((uint64_t)count - take_payload_bytes(stream, (uint64_t)count));
    return parse(tcp, stream) && (uint64_t)count == wanted;
}

void read_stream(struct tcp *tcp, struct stream *stream) {
    if (stream->stalled && !parse(tcp, stream)) return;
    for (int reads = 0; reads < READS_AT_ONCE && receive(tcp, stream); reads++) continue;
}
