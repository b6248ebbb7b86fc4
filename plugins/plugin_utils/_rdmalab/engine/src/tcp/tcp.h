// SEND, WRITE and READ over sockets, behind the calls of a reliable queue pair.
// A request completes when the peer has acknowledged it, as on RC.
#pragma once
#include "base/requests.h"
#include "engine.h"

struct tcp;

struct tcp *tcp_create(const struct rl_config *config);
void tcp_destroy(struct tcp *tcp);  // The sockets stay open: they are Python's.

// A handle that only tcp_post_send understands.
struct ibv_qp *tcp_queue_pair(struct tcp *tcp, uint32_t index);

// Both return 0 or an errno.
int tcp_post_send(struct ibv_qp *handle, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int tcp_post_receive(struct tcp *tcp, uint32_t index, const struct ibv_recv_wr *wr);

int tcp_poll(struct tcp *tcp, struct ibv_wc *wc, int most);
// Sleeps until a socket can make progress, for at most that long.
void tcp_wait(struct tcp *tcp, uint64_t ns);
