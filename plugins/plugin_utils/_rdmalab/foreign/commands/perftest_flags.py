"""Every flag of perftest, by what becomes of it. Where its help and its parser spell one differently, both count."""

from __future__ import annotations

from .options import flags

# These become keys of the benchmark.
_TRANSLATED = """
    s|size= a|all n|iters= D|duration= f|margin= t|tx-depth= r|rx-depth= q|qp= l|post_list= Q|cq-mod=
    I|inline_size= o|outs= c|connection= A|atomic_type= b|bidirectional e|events m|mtu= x|gid-index= S|sl=
    u|qp-timeout= R|rdma_cm T|tos= w|limit_bw= y|limit_msgrate= tclass= flow_label= retry_count= pkey_index= ipv6
    reversed use-srq mr_per_qp use_hugepages disable_pcie_relaxed disable_numa write_with_imm send_with_imm
    rate_limit= rate_units= rate_limit_type= burst_size= recv_post_list= perform_warm_up data_validation
    use_cuda=? use_cuda_bus_id= use_cuda_dmabuf use_rocm=? use_rocm_dmabuf
"""
# These say where one test runs, and we run one on every rail. Each gets a warning.
_PLACES = "d|ib-dev= i|ib-port= pin_cores= numa_node="
_PRINTING = """
    report_gbits F|CPU-freq N|noPeak C|report-cycles H|report-histogram|report-histogrm U|report-unsorted
    W|report-counters= report-both report-per-port output= cpu_util out_json out_json_file= data_validation_debug
"""
# How perftest's two ends find each other and part, and a way of posting that is ours already.
_WITHOUT_EFFECT = """
    p|port= z|comm_rdma_cm|com_rdma_cm ipv6-addr bind_source_ip= j|source_ip= dont_xchg_versions wait_destroy=
    use_old_post_send
"""
_RAW_ETHERNET = """
    B|source_mac= E|dest_mac= J|dest_ip= K|dest_port= k|source_port= Y|ethertype= Z|server P|client v|mac_fwd
    G|use_rss L|hop_limit= remote_mac= local_mac= remote_ip= local_ip= remote_port= local_port= tcp raw_ipv6
    promiscuous sniffer raw_mcast flows= flows_burst= reply_every= vlan_en vlan_pcp= typical_pkt_size=
"""
_OTHER_MEMORY = """
    use_cuda_pcie_mapping use_data_direct cuda_mem_type= use_musa= use_musa_bus_id= use_musa_dmabuf
    use_musa_pcie_mapping use_neuron= use_neuron_dmabuf use_hl= use_mlu= use_mlu_dmabuf use_opencl=
    opencl_platform_id= use_ib_dm_dmabuf= gpu_touch= mmap= mmap-offset= odp use-null-mr
"""
_DEVICE_FEATURES = """
    aes_xts encrypt_on_tx sig_before aes_block_size= kek_path= credentials_path= data_enc_keys_number=
    data_enc_key_app_path= sig_offload log_dci_streams= log_active_dci_streams= use_ooo no_enhanced_reorder
    congest_type= unsolicited_write tph_mem= cpu_id= ph= no_lock X|vector= inline_recv=
"""

# A variable or a placeholder does no harm as the value of these.
VALUE_NOT_USED = frozenset(
    flag.names[0]
    for flag in flags(f"{_PLACES} {_PRINTING} {_WITHOUT_EFFECT} use_cuda use_cuda_bus_id use_rocm")
)
FLAGS = (
    *flags(_TRANSLATED + _PLACES + _PRINTING + _WITHOUT_EFFECT),
    *flags(_RAW_ETHERNET, "it is for raw Ethernet tests. Remove it"),
    *flags(_OTHER_MEMORY, "buffers are in pinned host memory, or in plain CUDA or ROCm memory. Remove it"),
    *flags(_DEVICE_FEATURES, "that feature of the device is not supported. Remove it"),
    *flags("g|mcg M|MGID= connectionless", "only the pattern `broadcast` uses multicast. Remove it"),
    *flags("O|dualport", "every port is a rail with a flow of its own. Remove it, and both ports are tested"),
    *flags("run_infinitely", "a run must end to have a result. Give a time with -D in its place"),
    *flags("latency_gap=", "a ping-pong has no pauses. Remove it"),
    *flags("cqe_poll= disable_dynamic_polling", "the engine chooses how it polls. Remove it"),
    *flags("payload_file_path=", "the engine fills its own buffers. Remove it"),
    *flags("dlid= force-link=", "addresses come from the ports themselves. Remove it"),
    *flags("h|help V|version", "it runs no test"),
)
