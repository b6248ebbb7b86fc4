// Feeds the tcp transport seeded frames, most of them nearly right, in pieces of any size.
// Each buffer is an allocation of its own, so the address sanitizer sees any access outside one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/random.h"
#include "tcp/stream.h"
#include "tcp/tcp.h"

enum { AREA = 40000, BUFFER = 300, READ_BYTES = 100, RECEIVES = 4, FRAMES = 40 };
static uint64_t state;
static long accepted, refused;

static uint64_t near(uint64_t limit) {
    uint64_t edges[] = {0, 1, limit - 1, limit, limit + 1, UINT32_MAX, UINT64_MAX, UINT64_MAX - limit, draw(&state)};
    return draw_below(&state, 12) ? draw_below(&state, limit / 2 + 1) : edges[draw_below(&state, 9)];
}

static struct frame make_frame(const struct stream *stream) {
    struct frame frame = {.kind = (uint16_t)draw_below(&state, draw_below(&state, 50) ? FRAME_DATA + 1 : 65536),
                          .wants_ack = (uint16_t)draw_below(&state, 2), .offset = near(AREA), .immediate = (uint32_t)draw(&state)};
    bool sends = frame.kind == FRAME_SEND || frame.kind == FRAME_SEND_IMM;
    frame.length = frame.kind == FRAME_DATA && draw_below(&state, 6) ? READ_BYTES : (uint32_t)near(sends ? BUFFER : AREA);
    frame.handled = stream->acknowledged + (uint32_t)(draw_below(&state, 8) ? frame.kind == FRAME_DATA : near(8));
    return frame;
}

static void post_receive(struct tcp *tcp, uint64_t buffer) {
    struct ibv_sge sge = {buffer, BUFFER, 0};
    tcp_post_receive(tcp, 0, &(struct ibv_recv_wr){.wr_id = 1, .sg_list = &sge});
}

static void pump(struct tcp *tcp, int peer, uint64_t buffer) {
    static char discarded[1 << 16];
    struct ibv_wc wc[8];
    for (int count; (count = tcp_poll(tcp, wc, 8));)
        for (int at = 0; at < count; at++) {
            *(wc[at].status ? &refused : &accepted) += 1;
            if (wc[at].wr_id == 1) post_receive(tcp, buffer);
        }
    while (recv(peer, discarded, sizeof discarded, MSG_DONTWAIT) > 0) continue;
}

static void run_connection(void) {
    static uint8_t bytes[sizeof(struct frame) + AREA + 1];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
    void *area = calloc(1, AREA), *buffer = malloc(BUFFER), *fetched = malloc(READ_BYTES);
    struct rl_queue_pair shared = {.socket = (uint64_t)ends[0], .local = (uint64_t)area, .window = 8, .receives = RECEIVES};
    struct rl_config config = {.queue_pairs = &shared, .queue_pair_count = 1, .area_bytes = AREA,
                               .peer_may_write = draw_below(&state, 8) > 0, .peer_may_read = true};
    struct tcp *tcp = tcp_create(&config);
    for (int at = 0; at < RECEIVES; at++) post_receive(tcp, (uint64_t)buffer);
    for (int frames = 0; frames < FRAMES && !tcp->streams->broken; frames++) {
        struct ibv_sge sge = {(uint64_t)fetched, READ_BYTES, 0};
        enum ibv_wr_opcode opcode = draw_below(&state, 8) ? IBV_WR_RDMA_READ : IBV_WR_SEND;
        struct ibv_send_wr wr = {.sg_list = &sge, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED}, *bad;
        tcp_post_send(tcp_queue_pair(tcp, 0), &wr, &bad);
        struct frame frame = make_frame(tcp->streams);
        uint64_t size = sizeof frame + (payload_bytes(&frame) > AREA ? AREA + 1 : payload_bytes(&frame));
        memset(bytes, 0xab, size);
        memcpy(bytes, &frame, sizeof frame);
        for (uint64_t at = 0, piece; at < size && !tcp->streams->broken; at += piece) {
            piece = draw_below(&state, 2) ? size - at : 1 + draw_below(&state, size - at);
            if (send(ends[1], bytes + at, piece, MSG_DONTWAIT) != (ssize_t)piece) abort();
            pump(tcp, ends[1], (uint64_t)buffer);
        }
    }
    if (!config.peer_may_write && memchr(area, 0xab, AREA)) abort();
    tcp_destroy(tcp);
    free(area), free(buffer), free(fetched);
    close(ends[0]), close(ends[1]);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    state = strtoull(arguments[1], NULL, 10);
    for (long connections = atol(arguments[2]); connections > 0; connections--) run_connection();
    printf("%ld %ld\n", accepted, refused);
    return 0;
}
