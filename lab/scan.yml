---
# The shipped `acceptance`, with little enough in flight that a link of 10 Mb/s still completes operations.
name: lab_scan
traffic:
  - name: scan
    pattern: scan
    size: 16KiB
    outstanding: 16
