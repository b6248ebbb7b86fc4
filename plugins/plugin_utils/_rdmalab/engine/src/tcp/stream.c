#include "tcp/stream.h"

void add_completion(struct tcp *tcp, struct stream *stream, struct ibv_wc wc) {
    wc.qp_num = (uint32_t)stream->shared->qp_num;
    tcp->completions[tcp->completions_added++ & tcp->completion_mask] = wc;
}

void break_stream(struct tcp *tcp, struct stream *stream, enum ibv_wc_status status, int error) {
    stream->broken = true;
    stream->stalled = false;
    tcp->sockets[stream->index].fd = -1;
    add_completion(tcp, stream, (struct ibv_wc){.status = status, .vendor_err = (uint32_t)error});
}
