"""A simulated cluster on which the scan and its blame are scored.

It is written from how the hardware behaves. Only `scanning.py` calls the product, and the other files use
nothing of it but the values in `_rdmalab.model`.

    site = Site(Design(hosts=8, rails=2), seed=1)
    fault = slow_port(site, Endpoint("node0003", 1), loss=0.2, direction="send")
    result = scan(site, mode="quick")
    assert judge([fault], result.findings).is_right

It leaves out the spread of pause frames to other flows, the cost of messages smaller than a packet, and the
bandwidth that acknowledgements take between switches. All the bandwidth entries of a step
are taken to run at the same time.
"""
