// The tcp transport's queues and its output.
#include "tcp/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

#include "tcp/input.h"

enum { FRAMES_AT_ONCE = 64, BYTES_AT_ONCE = 256 * 1024 };

static uint32_t mask_for(uint64_t count) {
    uint32_t size = 1;
    while (size < count) size *= 2;
    return size - 1;
}

struct tcp *tcp_create(const struct rl_config *config) {
    struct tcp *tcp = calloc(1, sizeof *tcp);
    if (!tcp) return NULL;
    tcp->area_bytes = config->area_bytes;
    tcp->peer_may_write = config->peer_may_write;
    tcp->peer_may_read = config->peer_may_read;
    tcp->streams = calloc(config->queue_pair_count, sizeof *tcp->streams);
    tcp->sockets = calloc(config->queue_pair_count, sizeof *tcp->sockets);
    bool allocated = tcp->streams && tcp->sockets;
    uint64_t completions = 0;
    for (; allocated && tcp->count < config->queue_pair_count; tcp->count++) {
        const struct rl_queue_pair *shared = &config->queue_pairs[tcp->count];
        struct stream *stream = &tcp->streams[tcp->count];
        stream->tcp = tcp;
        stream->shared = shared;
        stream->index = tcp->count;
        stream->requests.mask = mask_for(2 * shared->window);  // A validated WRITE takes two requests.
        stream->replies.mask = REPLIES - 1;
        stream->buffer_mask = mask_for(shared->receives);
        stream->requests.items = malloc((stream->requests.mask + 1) * sizeof(struct outgoing));
        stream->replies.items = malloc(REPLIES * sizeof(struct outgoing));
        stream->buffers = malloc((stream->buffer_mask + 1) * sizeof(struct buffer));
        allocated = stream->requests.items && stream->replies.items && stream->buffers;
        tcp->sockets[tcp->count].fd = (int)shared->socket;
        completions += stream->requests.mask + stream->buffer_mask + 3;
    }
    tcp->completion_mask = mask_for(completions);
    if (allocated && (tcp->completions = malloc((tcp->completion_mask + 1) * sizeof *tcp->completions))) return tcp;
    tcp_destroy(tcp);
    return NULL;
}

void tcp_destroy(struct tcp *tcp) {
    if (!tcp) return;
    for (uint32_t index = 0; index < tcp->count; index++) {
        free(tcp->streams[index].requests.items);
        free(tcp->streams[index].replies.items);
        free(tcp->streams[index].buffers);
    }
    free(tcp->streams);
    free(tcp->sockets);
    free(tcp->completions);
    free(tcp);
}

static bool has_output(const struct stream *stream) {
    return stream->requests.written != stream->requests.added || stream->replies.written != stream->replies.added;
}

// Writes a queue's frames from where it left off. Returns whether the socket took all that it was offered.
static bool write_frames(struct tcp *tcp, struct stream *stream, struct queue *queue) {
    struct iovec pieces[2 * FRAMES_AT_ONCE];
    uint64_t count = 0, offered = 0, skip = stream->written_bytes;
    for (uint32_t at = queue->written;
         at != queue->added && count + 2 <= 2 * FRAMES_AT_ONCE && offered < BYTES_AT_ONCE; at++) {
        struct outgoing *item = &queue->items[at & queue->mask];
        struct iovec parts[] = {{&item->frame, sizeof item->frame},
                                {(void *)item->address, payload_bytes(&item->frame)}};
        for (struct iovec *part = parts; part < parts + 2; part++) {
            uint64_t skipped = skip < part->iov_len ? skip : part->iov_len;
            skip -= skipped;
            if (skipped == part->iov_len) continue;
            pieces[count++] = (struct iovec){(char *)part->iov_base + skipped, part->iov_len - skipped};
            offered += part->iov_len - skipped;
        }
    }
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    ssize_t sent = sendmsg((int)stream->shared->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
        if (errno != EAGAIN && errno != EINTR) break_stream(tcp, stream, IBV_WC_FATAL_ERR, errno);
        return false;
    }
    stream->written_bytes += (uint64_t)sent;
    while (queue->written != queue->added) {
        uint64_t size = sizeof(struct frame) + payload_bytes(&queue->items[queue->written & queue->mask].frame);
        if (stream->written_bytes < size) break;
        stream->written_bytes -= size;
        queue->written++;
    }
    stream->writing = stream->written_bytes ? queue : NULL;
    return (uint64_t)sent == offered;
}

// One write of each queue at most, so that the caller gets back to its completions and its clock.
static void write_stream(struct tcp *tcp, struct stream *stream) {
    struct queue *first = stream->writing ? stream->writing : &stream->replies;
    struct queue *second = first == &stream->replies ? &stream->requests : &stream->replies;
    if (stream->broken || (first->written != first->added && !write_frames(tcp, stream, first))) return;
    if (second->written != second->added) write_frames(tcp, stream, second);
}

struct ibv_qp *tcp_queue_pair(struct tcp *tcp, uint32_t index) { return (struct ibv_qp *)&tcp->streams[index]; }

int tcp_post_send(struct ibv_qp *handle, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    static const enum frame_kind kinds[] = {
        [IBV_WR_RDMA_WRITE] = FRAME_WRITE, [IBV_WR_RDMA_WRITE_WITH_IMM] = FRAME_WRITE_IMM, [IBV_WR_SEND] = FRAME_SEND,
        [IBV_WR_SEND_WITH_IMM] = FRAME_SEND_IMM, [IBV_WR_RDMA_READ] = FRAME_READ};
    struct stream *stream = (struct stream *)handle;
    struct queue *queue = &stream->requests;
    bool backed_up = has_output(stream);
    for (; (*bad = wr); wr = wr->next) {
        if (wr->opcode > IBV_WR_RDMA_READ) return EOPNOTSUPP;
        if (queue->added - stream->acknowledged > queue->mask) return ENOMEM;
        queue->items[queue->added++ & queue->mask] = (struct outgoing){
            .frame = {.kind = kinds[wr->opcode], .wants_ack = !!(wr->send_flags & IBV_SEND_SIGNALED),
                      .length = wr->sg_list->length, .immediate = wr->imm_data, .offset = wr->wr.rdma.remote_addr},
            .address = wr->sg_list->addr, .wr_id = wr->wr_id};
    }
    if (!backed_up) write_stream(stream->tcp, stream);
    return 0;
}

int tcp_post_receive(struct tcp *tcp, uint32_t index, const struct ibv_recv_wr *wr) {
    struct stream *stream = &tcp->streams[index];
    for (; wr; wr = wr->next) {
        if (stream->buffers_posted - stream->buffers_taken > stream->buffer_mask) return ENOMEM;
        stream->buffers[stream->buffers_posted++ & stream->buffer_mask] =
            (struct buffer){wr->sg_list->addr, wr->sg_list->length, wr->wr_id};
    }
    return 0;
}

static void watch_sockets(struct tcp *tcp, uint64_t ns) {
    for (uint32_t index = 0; index < tcp->count; index++) {
        const struct stream *stream = &tcp->streams[index];
        tcp->sockets[index].events = (short)((stream->stalled ? 0 : POLLIN) | (has_output(stream) ? POLLOUT : 0));
        // A stalled stream with no output needs a receive buffer. Only this thread can post one, so do not sleep.
        if (stream->stalled && !has_output(stream)) ns = 0;
    }
    ppoll(tcp->sockets, tcp->count, &(struct timespec){0, (long)ns}, NULL);
}

void tcp_wait(struct tcp *tcp, uint64_t ns) { watch_sockets(tcp, ns); }

// Calls ppoll first, because reading an idle socket takes the lock that the kernel needs to deliver data to it.
// A single socket with small messages is read directly: there the extra system call costs more than the lock.
static void service_sockets(struct tcp *tcp) {
    if (tcp->count == 1 && tcp->streams->frame.length < STAGING_BYTES && !has_output(tcp->streams))
        tcp->sockets->revents = POLLIN;
    else
        watch_sockets(tcp, 0);
    for (uint32_t index = 0; index < tcp->count; index++) {
        struct stream *stream = &tcp->streams[index];
        short events = tcp->sockets[index].revents;
        bool had_output = has_output(stream);
        if (!stream->broken && (stream->stalled || events & ~POLLOUT)) read_stream(tcp, stream);
        if (events & POLLOUT || !had_output) write_stream(tcp, stream);
    }
}

int tcp_poll(struct tcp *tcp, struct ibv_wc *wc, int most) {
    if (tcp->completions_taken == tcp->completions_added) service_sockets(tcp);
    int count = 0;
    while (count < most && tcp->completions_taken != tcp->completions_added)
        wc[count++] = tcp->completions[tcp->completions_taken++ & tcp->completion_mask];
    return count;
}
