"""Count messages by the bytes that cross the cables of the lab."""

from contextlib import contextmanager

SIZE = 4096


@contextmanager
def messages_received(lab, ports):
    """Fills a dict with how many messages of SIZE bytes each port took in. Headers and ACKs add under a tenth."""
    received = {}
    before = {port: lab.link_counters(*port)["rx_bytes"] for port in ports}
    yield received
    received.update({port: (lab.link_counters(*port)["rx_bytes"] - before[port]) / SIZE for port in ports})


def assert_about(received, expected):
    for (port, count), wanted in zip(received.items(), expected, strict=True):
        assert wanted <= count < wanted * 1.1 + 12, (port, received)
