// Work requests and completions, which both transports use.
// Without verbs.h, this declares the few that tcp needs.
#pragma once
#ifdef RL_VERBS
#include <infiniband/verbs.h>
#else
#include <stdint.h>

enum ibv_wr_opcode {
    IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_READ,
    IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD,
};
enum { IBV_SEND_SIGNALED = 2, IBV_SEND_INLINE = 8, IBV_WC_WITH_IMM = 2 };
enum ibv_wc_status {
    IBV_WC_SUCCESS, IBV_WC_WR_FLUSH_ERR = 5, IBV_WC_REM_INV_REQ_ERR = 9, IBV_WC_REM_ACCESS_ERR,
    IBV_WC_RETRY_EXC_ERR = 12, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_FATAL_ERR = 19,
};
enum ibv_wc_opcode { IBV_WC_SEND, IBV_WC_RECV = 128, IBV_WC_RECV_RDMA_WITH_IMM };

struct ibv_qp;
struct ibv_sge { uint64_t addr; uint32_t length, lkey; };

struct ibv_send_wr {
    uint64_t wr_id;
    struct ibv_send_wr *next;
    struct ibv_sge *sg_list;
    int num_sge;
    enum ibv_wr_opcode opcode;
    unsigned send_flags;
    uint32_t imm_data;
    union {
        struct { uint64_t remote_addr; uint32_t rkey; } rdma;
        struct { uint64_t remote_addr, compare_add, swap; uint32_t rkey; } atomic;
        struct { void *ah; uint32_t remote_qpn, remote_qkey; } ud;
    } wr;
};

struct ibv_recv_wr { uint64_t wr_id; struct ibv_recv_wr *next; struct ibv_sge *sg_list; int num_sge; };

struct ibv_wc {
    uint64_t wr_id;
    enum ibv_wc_status status;
    enum ibv_wc_opcode opcode;
    uint32_t vendor_err, byte_len, imm_data, qp_num, wc_flags;
};
#endif
